/* The page's large tables as JSON members, each with a comma before it. data.js describes them. */
#pragma once

#include "layout.h"

/* `nodes`, `frames`, `samples`, `values`, `runs` and `moments`. */
MUST_USE sp_error *put_tables(const struct layout *layout, FILE *stream);
