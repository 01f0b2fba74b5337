/*
 * Explains slow calls by setting their samples against those of typical calls.
 *
 * Each set's running and waiting time is measured. Its samples divide that time: they are scaled
 * down if they exceed it, and never up, so the rest is [unsampled]. All amounts are per call.
 *
 * A sample's *cause* is the outermost function inside the call that typical calls hardly use, as
 * that is where the slow calls took another path. Without one, it is the function that they use
 * least: the innermost user function, or its caller if others share that one.
 */
#pragma once

#include "latency.h"

#include "libsample/analysis/select/ownership.h"
#include "libsample/analysis/timeline/lanes.h"

enum { TYPICAL, SLOW };

/* Of rounded own times, with both ends. */
struct class_range {
    int64_t from_ns, to_ns;
};

struct tail_cost {
    double time[2]; /* by TYPICAL and SLOW */
    double variance;
};

static inline double extra_time(const struct tail_cost *cost)
{
    return cost->time[SLOW] - cost->time[TYPICAL];
}

/* The 95% margin of extra_time(). */
double extra_time_error(const struct tail_cost *cost);

struct tail_site {
    const struct frame *frame; /* NULL for time without samples */
    const char *detail; /* a lock, a system call with its resource, or a library's function */
    struct tail_cost cost;
};

struct tail_cause {
    const struct row *row; /* NULL for time without samples */
    struct tail_cost cost;
    VEC(struct tail_site) sites;
};

struct tail {
    const struct stacks *stacks;
    const struct timed_function *function;
    struct class_range ranges[2];
    struct batch_sums sums[2];     /* no typical calls if none is faster than the slow ones */
    VEC(struct tail_cause) causes; /* the most extra time first, as are their sites */
    id_vec cause_of_sample;        /* a row, or NO_ID outside both sets */
    struct interner details;
};

/* `stacks` are of wall time, and `function` is theirs. */
MUST_USE sp_error *tail_explain(const struct stacks *stacks, const struct timed_function *function,
                                struct class_range slow, struct tail *tail);
void tail_free(struct tail *tail);

/* The rows of the calls, from a cause inwards, that have over half of its time in slow calls. */
MUST_USE sp_error *tail_main_path(const struct tail *tail, const struct row *cause, id_vec *path);
/* The cause of most of the samples in one slow call; NULL if they cover under half of it. */
MUST_USE sp_error *tail_cause_of_call(const struct tail *tail, const struct lanes *lanes,
                                      const struct call_batch *call, const struct row **cause);

/* The share of waits for a CPU in what the slowest `percent` by elapsed time take beyond the
 * median. The batches must be sorted by elapsed time. */
double share_of_preemption(const call_batch_vec *batches, double percent);
