/* Encodes the page's large tables, as data.js documents them. */
#pragma once

#include "layout.h"

#include <stdio.h>

/* Writes the JSON members `nodes` to `moments`, each preceded by a comma. */
MUST_USE sp_error *put_tables(const struct layout *layout, FILE *stream);
