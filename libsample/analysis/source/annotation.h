/* Each source line's cost, in the hottest functions or in those that match. */
#pragma once

#include "sources.h"

#include "libsample/analysis/report/totals.h"

enum { HOTTEST_LINES = 5 }; /* the minimum in `by_cost`, however few functions are listed */

struct annotation_request {
    const char *regex; /* NULL for the hottest functions */
    size_t limit;      /* of functions */
    bool is_overview;  /* without a pattern, omit minor functions */
};

struct annotated_function {
    uint32_t row;
    struct total total;
    const struct line_total *first, *end; /* its lines, by file and then by line */
};

struct annotation {
    VEC(struct annotated_function) functions; /* the costliest first */
    size_t unlisted;                          /* past the limit */
    /* Their lines. Without a pattern, also the hottest of all, where a function of the user's that
     * has no lines counts as one. */
    line_total_vec by_cost;
    line_total_vec lines;
};

MUST_USE sp_error *annotation_query(const struct stacks *stacks, struct annotation_request request,
                                    struct warnings *warnings, struct annotation *annotation);
void annotation_free(struct annotation *annotation);
