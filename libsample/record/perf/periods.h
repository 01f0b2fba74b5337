/*
 * A new thread's clock starts on a full period, so threads that all do the same are all sampled at
 * the same few spots. While many threads are being born, the period that they inherit is therefore
 * drawn anew again and again; each sample weighs its own thread's period. specs/sampling.md says
 * why that is unbiased.
 */
#pragma once

#include "period_jitter.h"
#include "stream.h"

#include "libsample/base/keyed.h"

/* A thread that we attached to, or our own; whatever descends from it inherits its counters. */
struct ancestor {
    size_t first_counter, counter_count;
    int guard; /* an event that is not inherited keeps the kernel from handing ours to a child */
    bool has_births, is_varied;
    /* Once its period is varied, it is sampled by counters of its own: */
    uint64_t own_since, first_own_id; /* the kernel numbers events as they are opened */
};

enum { PERIOD_CHOICES = 64 };

struct periods {
    struct stream *clock;
    KEYED(struct ancestor) ancestors;
    struct int_map ancestor_of; /* for the threads that were born */
    struct int_map unsampled;   /* new processes, and how much each will add to `alike` */
    struct wander wander;
    double phase;
    int64_t choices[PERIOD_CHOICES]; /* each is made when first drawn */
    uint64_t births, thread_births, samples;
    /* Both fade with time: */
    double alike; /* how much the births suggest many tasks of one kind */
    double recent_samples;
    int64_t aged_at_ns;
    uint64_t births_in_draw;
    double shared_births; /* the sum of the squares of those */
};

/* `clock` is open. Threads that cannot be guarded keep their period. */
MUST_USE sp_error *periods_start(struct periods *periods, struct stream *clock);
/* Gives the command's main thread a clock of its own, once it exists and before it runs. */
MUST_USE sp_error *periods_adopt_command(struct periods *periods, uint32_t pid);
void periods_free(struct periods *periods);
MUST_USE sp_error *periods_observe(struct periods *periods, const struct event *event);
MUST_USE sp_error *periods_draw(struct periods *periods, int64_t now);
/* False for a sample that an ancestor's own counters have made redundant. */
bool periods_accept(const struct periods *periods, const struct event *sample);
/* Whether so many threads shared their periods that it shows beyond sampling error. */
bool periods_were_shared(const struct periods *periods);
/* The same, if periods_start() was never called. */
bool periods_needed_varying(const struct periods *periods);

/* The period for a number in [0, 1), as a multiple of the usual one. */
double period_factor(double fraction);
