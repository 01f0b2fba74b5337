#pragma once

#include "browser.h"

/* What a key does, but for those that end spview or steer a recording. */
MUST_USE sp_error *press(struct browser *browser, uint32_t key);
