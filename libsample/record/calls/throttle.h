/*
 * Keeps a hot function from making the program crawl.
 *
 * Each hit adds its cost to a debt, and the program's own time since the hit before pays it off.
 * So the debt grows once the program runs at under half its speed. Waits for a CPU pay nothing, or
 * a busy machine would hide that.
 */
#pragma once

#include "libsample/base/keyed.h"
#include "libsample/trace/events/event.h"

/* The hottest function then loses a tenth of its time under perf, and a fifth under ptrace. */
#define PAUSE_NS (20 * NS_PER_S)

struct throttled_thread {
    int64_t own_ns; /* its clock at its latest hit */
    int64_t preempted_ns, preempted_at;
};

/* Zero-initialize, and set `cost_ns`. */
struct throttle {
    int64_t cost_ns; /* by which a hit delays its thread */
    int64_t debt_ns, last_hit_at;
    int64_t calls; /* since the start, or the last pause */
    KEYED(struct throttled_thread) threads;
};

/* Call for every event. */
MUST_USE sp_error *throttle_observe(struct throttle *throttle, const struct event *event);
/* The most calls a second that add no debt. */
int64_t throttle_rate(const struct throttle *throttle);
/* Whether to pause. If so, the count and the debt start afresh. */
bool throttle_is_due(struct throttle *throttle);
