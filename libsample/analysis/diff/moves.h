/*
 * Growth that is only old cost under a new name or a new caller, as after a function was renamed,
 * inlined or wrapped.
 */
#pragma once

#include "changes.h"

/* Sets `moved` for each real increase of which much has moved. */
MUST_USE sp_error *moves_find(const struct comparison *comparison, struct function_changes *result);
