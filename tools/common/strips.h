/* A timeline in characters: upper case for running, and lower case for waiting. */
#pragma once

#include "terminal.h"

#include "libsample/analysis/timeline/activity.h"
#include "libsample/base/text.h"

enum { TOTAL_WIDTH = 9 }; /* of the formatted amount beside a strip */

static inline size_t strip_label_width(size_t columns)
{
    enum { MAX_LABEL_WIDTH = 28 };
    return MIN(columns / 4, (size_t)MAX_LABEL_WIDTH);
}

char symbol_of_key(const struct activity *activity, uint32_t key);
char symbol_of_cell(const struct activity *activity, const struct strip *strip, size_t cell,
                    sp_metric metric);
enum style style_of_key(const struct activity *activity, uint32_t key);
/* Adds a time axis as wide as the strips. */
void add_axis(struct text *line, const struct activity *activity);
/* Adds the strip's label, in exactly `width` columns. */
void add_strip_label(struct text *line, const struct strip *strip, size_t width);
