/*
 * Wall time for the perf engine. Context-switch records say exactly how long each thread is off
 * the CPU; ticks say where, and in what state.
 */
#pragma once

#include "libsample/base/hash.h"
#include "libsample/record/waits.h"

enum thread_place { ON_CPU, PREEMPTED, BLOCKED, NOT_KNOWN };

struct watched_thread {
    struct wait wait;
    enum thread_place place;
    bool has_run; /* it has a sample on a CPU */
    int64_t since;
    int64_t blocked_ns;
};

struct switches {
    struct wait_sampler *sampler;
    VEC(struct watched_thread) threads;
    struct int_map by_tid;
    size_t next_to_check;
};

/* A thread that was there before the recording. */
MUST_USE sp_error *switches_watch(struct switches *switches, uint32_t pid, uint32_t tid,
                                  int64_t now);
/* Takes every event, in time order, before it is sent on. */
MUST_USE sp_error *switches_observe(struct switches *switches, const struct event *event);
MUST_USE sp_error *switches_tick(struct switches *switches, int64_t now, int64_t weight,
                                 bool flush);
MUST_USE sp_error *switches_finish(struct switches *switches, int64_t now);
void switches_free(struct switches *switches);
