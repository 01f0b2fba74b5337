/*
 * Reports on timed calls. specs/format.md describes how a profile keeps them.
 *
 * Each sample of the metric `calls` is a *batch*: calls from one place that took equally long, to
 * two digits. Their sums are exact, so a percentile is the mean of the batch that contains it.
 * This file lists and sums batches, and tail.h explains the slowest.
 */
#pragma once

#include "libsample/analysis/select/slowest.h"

struct batch_sums {
    int64_t calls, unseen, recursive; /* the latter two are among the first */
    int64_t running_ns, runnable_ns, waiting_ns;
    int64_t estimated; /* calls that their samples have timed */
};

struct call_batch {
    uint32_t sample;
    int64_t class_ns; /* the rounded own time */
    struct batch_sums sums;
};

typedef VEC(struct call_batch) call_batch_vec;

struct timed_function {
    const char *name;
    const struct row *row; /* NULL if it has no calls */
    call_batch_vec batches;
};

typedef VEC(struct timed_function) timed_function_vec;

/* The stacks may be of any metric. The result borrows from them. */
MUST_USE sp_error *timed_functions_find(const struct stacks *stacks, timed_function_vec *functions);
void timed_functions_free(timed_function_vec *functions);
/* NULL if there is none. */
struct timed_function *timed_function_named(const timed_function_vec *functions, const char *name);

/* The frame of the timed function, or with `of_caller` the one that called it. */
const struct frame *batch_frame(const struct stacks *stacks, const struct call_batch *batch,
                                bool of_caller);

enum call_measure { CALL_ELAPSED, CALL_OWN_TIME };

static inline int64_t timed_calls(const struct batch_sums *sums)
{
    return sums->calls - sums->unseen;
}

/* For one call; 0 if none was timed. */
double mean_time(const struct batch_sums *sums, enum call_measure measure);
void batch_sums_include(struct batch_sums *sums, const struct batch_sums *part);
/* Recursive calls are counted, but their time is already part of another call's. */
struct batch_sums sum_of_batches(const call_batch_vec *batches);

/* Puts the fastest first, and those with unseen ends last. */
void batches_sort(call_batch_vec *batches, enum call_measure measure);
/* By nearest rank. The batches must be sorted by the same measure. */
double batches_quantile(const call_batch_vec *batches, enum call_measure measure, double quantile);
/* Those of the timed calls that are not recursive, slowest first. */
MUST_USE sp_error *batches_list_classes(const call_batch_vec *batches, call_class_vec *classes);
