/*
 * Counts and times the calls of one function, from the hits of breakpoints (record/calls/).
 *
 *   1. frames.h pairs each hit with the calls in progress on its thread.
 *   2. Each thread has a clock that advances as running, runnable or waiting, and leaves out what
 *      the recording itself costs. A call's times are the difference of two readings. The clock
 *      follows the switch records, unless the hits bring a tracer's own.
 *   3. sums.h keeps the ended calls. A call's stack is the function and its caller.
 *   4. A sample inside a call gets that call's tag (accounting/call_tags.h). In a recursion, that
 *      is the outermost call.
 *   5. If a call's end is not seen, the samples that prove it in progress time it instead. So the
 *      slow and the hung calls stay in the tail.
 *
 * A call's *own time* leaves out its waits for a CPU, which say nothing about its code.
 */
#pragma once

#include "presence.h"
#include "sums.h"

#include "libsample/trace/accounting/ledger.h"

struct open_call {
    struct call_frame frame;
    uint32_t sites[CALL_SITES];
    uint32_t tag; /* NO_CALL_TAG until a sample needs one */
    int64_t started_at;
    struct call_times at_start;
    size_t first_inner; /* in its thread's `inner` */
    struct call_times sampled;
    enum presence presence; /* at the thread's latest captured stack */
    bool is_in_sampled_wait;
};

struct ended_call {
    struct call_sum sum;
    uint32_t tag;
    bool is_timed;
};

struct calling_thread {
    uint32_t pid, tid;
    VEC(struct open_call) calls; /* the innermost last */
    /* These ended inside open calls. They are recursive only if one of those is seen to return,
     * as it may be long gone. */
    VEC(struct ended_call) inner;
    struct call_times clock;
    enum thread_state state; /* STATE_UNKNOWN while a tracer has stopped it */
    int64_t since;
};

struct call_timer {
    struct ledger *ledger;
    struct processes *processes;

    struct {
        uint32_t calls, running, runnable, waiting;
    } metrics;      /* 0 unless calls are recorded */
    char *function; /* NULL until it is found */
    struct call_costs costs;
    int64_t period_ns; /* of the samples */
    KEYED(struct calling_thread) threads;
    struct call_sums sums;
    int64_t paused_since; /* 0 while counting */
    int64_t paused_ns, lost;
};

/* Call for every event, before a thread's exit or exec has changed `processes`. */
MUST_USE sp_error *call_timer_apply(struct call_timer *timer, const struct event *event);
/* The tag for an on-CPU or off-CPU sample. */
MUST_USE sp_error *call_timer_tag(struct call_timer *timer, const struct event *sample,
                                  uint32_t stack, uint32_t *tag);
/* Forgets the ended calls, after the ledger was reset. */
MUST_USE sp_error *call_timer_reset(struct call_timer *timer);
void call_timer_free(struct call_timer *timer);
