#pragma once

#include "browser.h"

/* Runs $EDITOR on the line under the cursor, or on the hottest line of the function there. */
MUST_USE sp_error *edit_line(struct browser *browser);
