/* A timeline as a picture: strips of cells, each with the function that filled most of it. */
#pragma once

#include "lanes.h"

struct cell {
    uint32_t key; /* a position in the legend; NO_ID for an empty cell */
    double value; /* of all in it */
};

/* One lane, or several of one name. */
struct strip {
    const struct lane *lane; /* the first */
    const char *label;
    size_t lane_count;
    bool is_mixed; /* of several names */
    double total;
    struct cell *cells;
};

struct legend_entry {
    uint32_t row;
    bool is_wait;
    double value;
};

struct activity {
    VEC(struct strip) strips;
    VEC(struct legend_entry) legend; /* the largest first */
    size_t width;
    int64_t start_us;
    double cell_us;
    struct arena arena;
};

#define SCOPED_ACTIVITY SCOPED(activity_free) struct activity

MUST_USE sp_error *activity_query(const struct stacks *stacks, const struct lanes *lanes,
                                  size_t width, size_t most_strips, struct activity *activity);
void activity_free(struct activity *activity);
/* "worker", or for a program's main thread that and the file that it works on, as "cc1 parse.c". */
const char *lane_label(struct arena *arena, const struct lane *lane);
