#pragma once

#include "browser.h"

/* Opens $EDITOR at the line under the cursor, or at the hottest line of the function there. */
MUST_USE sp_error *edit_line(struct browser *browser);
