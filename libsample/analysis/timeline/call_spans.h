/* A call span is a period in which all of a thread's samples are inside one call: the same
 * function, called from the same line, and so on up to the root. A sample elsewhere ends it, as
 * does a gap that could hide a wait in another call. */
#pragma once

#include "lanes.h"

struct call_span {
    uint32_t row;
    const struct lane *lane;
    const struct span *first, *last;
    int64_t start_us, end_us;
    int64_t covered_us;    /* the summed duration of its spans */
    double value, self;    /* inclusive and self value */
    double lane_value;     /* the function's inclusive value in the whole lane */
    uint32_t frame, depth; /* depth 0 is the root */
};

typedef VEC(struct call_span) call_span_vec;

/* Totals over all call spans of one function, however short. */
struct call_span_sum {
    double value;
    size_t count;
};

struct call_spans {
    call_span_vec list;
    VEC(struct call_span_sum) sums; /* by row */
};

/* Lists call spans of at least `min_us`. A nonzero `step_us` reads only one stack per step. */
MUST_USE sp_error *call_spans_find(const struct stacks *stacks, const struct lanes *lanes,
                                   int64_t min_us, int64_t step_us, struct call_spans *calls);
void call_spans_free(struct call_spans *calls);

static inline int64_t call_span_us(const struct call_span *call)
{
    return call->end_us - call->start_us;
}

/* Time spent waiting for a CPU is not the fault of the current call. */
bool is_runnable(const struct stacks *stacks, const struct span *span);
