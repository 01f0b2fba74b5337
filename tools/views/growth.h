/* The timeline of a heap: its size through time, by the function that allocated. */
#pragma once

#include "report.h"

#include "libsample/analysis/timeline/growth.h"

/* The legend refers to the rows of *stacks. `order` lists the keys from the bottom of the chart up.
 */
MUST_USE sp_error *find_growth(struct report *report, size_t width, struct growth *growth,
                               uint32_t order[GROWTH_KEYS], const struct stacks **stacks);
MUST_USE sp_error *fill_growth(struct report *report);
