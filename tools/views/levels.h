/* Charts of amounts through time, in characters: bars for the main one, and a line for each other.
 */
#pragma once

#include "report.h"

#define LEVELS_FIELD "levels" /* the name of the strips' column */

/* Starts a table with a label, a peak and `chart->width` cells in each row. */
void begin_level_chart(struct sheet *sheet);
/* How many cells fit. */
size_t level_chart_width(const struct report *report);
/* `cells` has NAN where nothing was recorded. The row is scaled to its own peak. */
void add_level_row(struct report *report, const struct row *function, const char *label,
                   const double *cells, const char *unit, int height);
void add_chart_line(struct report *report, const char *text);
void add_level_caption(struct sheet *sheet);
