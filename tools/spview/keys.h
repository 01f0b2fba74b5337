#pragma once

#include "browser.h"

/* Handles any key except `q` and the live view's keys, which session.c handles. */
MUST_USE sp_error *press(struct browser *browser, uint32_t key);
