/* A timeline in characters: upper case for running, and lower case for waiting. */
#pragma once

#include "sheet.h"

#include "libsample/analysis/timeline/activity.h"
#include "libsample/base/text.h"

#include <math.h>

enum { TOTAL_WIDTH = 9 }; /* of the formatted amount beside a strip */

static inline size_t strip_label_width(size_t columns)
{
    enum { MAX_LABEL_WIDTH = 28 };
    return MIN(columns / 4, (size_t)MAX_LABEL_WIDTH);
}

struct strip_row {
    struct entry entry;
    const char *total, *symbols;
};

struct legend_row {
    struct entry entry;
    const char *key;
};

/* clang-format off */
#define KEY_COLUMN {"Key", COLUMN_WORD, AS_TEXT, .field = FIELD(legend_row, key)}
/* clang-format on */

static inline int64_t cell_start_ns(const struct activity *activity, size_t cell)
{
    return llround(((double)activity->start_us + (double)cell * activity->cell_us) * NS_PER_US);
}

static inline int64_t cells_length_ns(const struct activity *activity, size_t count)
{
    return llround((double)count * activity->cell_us * NS_PER_US);
}

void describe_chart(struct chart *chart, const struct stacks *stacks,
                    const struct activity *activity);
/* Adds nothing for a key that has no letter of its own. */
void add_legend_row(struct sheet *sheet, const struct stacks *stacks,
                    const struct activity *activity, uint32_t key);

char symbol_of_key(const struct activity *activity, uint32_t key);
char symbol_of_cell(const struct activity *activity, const struct strip *strip, size_t cell,
                    sp_metric metric);
enum style style_of_key(const struct activity *activity, uint32_t key);
/* Adds a time axis as wide as the strips. */
void add_axis(struct text *line, const struct activity *activity);
/* Adds the strip's label, in exactly `width` columns. */
void add_strip_label(struct text *line, const struct strip *strip, size_t width);
