/*
 * A new thread's clock starts with a full period, so identical threads are all sampled at the same
 * few points. While many threads are starting, the inherited period is therefore redrawn
 * repeatedly. Each sample weighs its own thread's period; specs/sampling.md shows why that is
 * unbiased.
 */
#pragma once

#include "period_jitter.h"
#include "stream.h"

#include "libsample/base/keyed.h"

/* An attached thread, or our own. Its descendants inherit its counters. */
struct ancestor {
    size_t first_counter, counter_count;
    int guard; /* a non-inherited event stops the kernel from swapping ours with a child's */
    bool has_births, is_varied;
    /* Once its period varies, private counters sample it: */
    uint64_t own_since, first_own_id; /* event ids increase in order of opening */
};

enum { PERIOD_CHOICES = 64 };

struct periods {
    struct stream *clock;
    KEYED(struct ancestor) ancestors;
    struct int_map ancestor_of; /* by tid, for threads started since */
    struct int_map unsampled;   /* new processes, and the weight that each will add */
    struct jitter jitter;
    double phase;
    int64_t choices[PERIOD_CHOICES]; /* computed on first use */
    uint64_t births, thread_births, samples;
    /* Both are halved every second: */
    double similarity; /* evidence for many similar tasks */
    double recent_samples;
    int64_t decayed_at_ns;
    uint64_t births_in_draw;
    double shared_births; /* sum of the squares of births_in_draw */
};

/* `clock` must be open. Threads without a guard keep their period. */
MUST_USE sp_error *periods_start(struct periods *periods, struct stream *clock);
/* Gives the command's main thread a private clock, between its fork and its exec. */
MUST_USE sp_error *periods_add_command(struct periods *periods, uint32_t pid);
void periods_free(struct periods *periods);
MUST_USE sp_error *periods_observe(struct periods *periods, const struct event *event);
MUST_USE sp_error *periods_draw(struct periods *periods, int64_t now);
/* False for a sample that an ancestor's private counters have made redundant. */
bool periods_accept(const struct periods *periods, const struct event *sample);
/* Whether so many threads shared a period that the bias exceeds sampling error. */
bool periods_were_shared(const struct periods *periods);
/* The same, if periods_start() was never called. */
bool periods_needed_varying(const struct periods *periods);

/* The period at a quantile in [0, 1), as a multiple of the base period. */
double period_factor(double fraction);
