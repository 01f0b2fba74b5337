/* The event loop: draws and handles keys until the user quits. */
#pragma once

#include "browser.h"
#include "live.h"

/* `live` is NULL for a profile from files. */
MUST_USE sp_error *browse(struct browser *browser, const sp_profile *profile, struct live *live,
                          struct view_request request);
