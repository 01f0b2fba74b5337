/*
 * A service's history, and when it changed. specs/history.md describes the methods.
 *
 *   history.c   reduces each interval to its functions' costs, so that a week fits in memory
 *   bins        puts the intervals of all recordings on one axis, as rates
 *   steps       finds the steps in a series of plain numbers
 *   changes     looks for steps in the total and in each function's share, and explains them
 *   builds      tells whether a binary was replaced at a change
 *   ramps       finds when a process's memory began to grow
 */
#pragma once

#include "libsample/analysis/select/stacks.h"
#include "libsample/analysis/select/time_range.h"

#include <pthread.h>

enum history_cost { SELF_COST, INCLUSIVE_COST, HISTORY_COSTS };

struct history_entry {
    uint32_t function;
    int32_t line; /* 0 for the whole function; a line has only a self cost */
    float costs[HISTORY_COSTS];
};

/* An interval, or a part of an ordinary run. */
struct slice {
    int64_t start_ns, end_ns;
    double total, raw_samples;
    double samples; /* of equal weight, that would be as precise; 0 if unknown */
    uint32_t run;   /* in `strings` */
    uint32_t entry_count, binary_count;
    const struct history_entry *entries;
    const uint32_t *binaries; /* in `strings`: "NAME BUILD-ID" */
};

/* Zero it. Adding is thread-safe. */
struct cost_history {
    struct clock_range range; /* slices whose middle lies outside are left out; all 0 for none */
    bool is_cut;              /* its slices are parts of one run */
    pthread_mutex_t lock;
    VEC(struct slice) slices;
    VEC(struct row) functions; /* one for each name, whatever the build */
    struct interner function_keys, strings;
    struct arena arena;
};

/* Fails if the stacks can have no history. */
MUST_USE sp_error *history_find_intervals(const struct stacks *stacks, struct intervals *intervals);
/* From a time filter on the axis of `profile`, or NULL. Also applies to earlier slices. */
MUST_USE sp_error *cost_history_set_range(struct cost_history *history, const sp_profile *profile,
                                          const char *time);
/* The stacks must have no time filter. With `may_cut`, a lone interval or run is cut into parts. */
MUST_USE sp_error *cost_history_add(struct cost_history *history, const struct stacks *stacks,
                                    bool may_cut);
void cost_history_free(struct cost_history *history);
