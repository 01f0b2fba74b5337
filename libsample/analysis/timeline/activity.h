/* A timeline rasterized into strips of cells, each showing the function that dominates it. */
#pragma once

#include "lanes.h"

struct cell {
    uint32_t key; /* legend index; NO_ID for an empty cell */
    double value; /* summed over all functions */
};

/* One lane, or several merged by thread name. */
struct strip {
    const struct lane *lane; /* the first lane */
    const char *label;
    size_t lane_count;
    bool is_mixed; /* the lanes have different names */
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
    VEC(struct legend_entry) legend; /* largest first */
    size_t width;
    int64_t start_us;
    double cell_us;
    struct arena arena;
};

MUST_USE sp_error *activity_query(const struct stacks *stacks, const struct lanes *lanes,
                                  size_t width, size_t max_strips, struct activity *activity);
void activity_free(struct activity *activity);
/* For qsort(): the largest value first. */
int compare_legend_entries(const void *left, const void *right);
/* The thread's name. A main thread also gets its input file, as in "cc1 parse.c". */
const char *lane_label(struct arena *arena, const struct lane *lane);
/* Whether a word of a command line is likely a file that it reads, as opposed to a build's output.
 */
bool is_input_file(const char *word);
