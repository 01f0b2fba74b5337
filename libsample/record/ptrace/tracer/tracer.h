/*
 * The tracer: the process that samples a program for the ptrace engine. main.c receives the ids of
 * processes from the recorder (../protocol.h), attaches to them (attach.h), and wakes for:
 *
 * - Ticks (ticks.h), which are randomly spaced. Running threads are preempted (preemptors.h) and
 *   then interrupted. Blocked threads are sampled without waking them (waits.h).
 * - Stops (stops.h). A stop that a tick requested yields a sample (samples.h). Any stop may start
 *   or end the tracing of a thread's system calls (call_tracing.h), or resume an interrupted call.
 *   When calls are timed, a stop may also be a breakpoint's (breakpoints.h).
 *
 * Events collect in the queue of a local `struct recorder`, and are sent in batches (sender.h).
 * This file manages the set of threads, and tracee.h has the state of each. The invariants:
 *
 * - A system call returns what it would have returned untraced. A known exception is reported
 *   immediately, by tracer_alert().
 * - A thread's kernel-counted times are posted before the samples that are charged against them.
 * - The tracer never blocks on the recorder while it traces. If asked to detach, or if the
 *   recorder dies, it stays until no thread depends on it.
 */
#pragma once

#include "mappings.h"
#include "preemptors.h"
#include "tracee.h"

#include "libsample/record/offcpu/sampler.h"

/* Caps the estimate of a stop's CPU cost, in case every call so far was slow. */
#define MAX_STOP_CPU_NS (10 * NS_PER_US)

struct tracer {
    struct recorder *recorder; /* local; its queue is sent to the real recorder */
    struct task_table task_table;
    struct random random;
    struct offcpu_sampler offcpu_sampler;
    KEYED(struct tracee) tracees;
    KEYED(struct traced_process) processes;
    size_t max_cached_fds; /* how many tracees may keep /proc files open */
    bool follows_command;
    bool
        is_beside_perf; /* it samples only kernel time, in requested processes (../kernel_time.h) */
    bool only_follows;  /* every thread, beside perf, and samples nothing (../follower.h) */
    bool reports_waits; /* beside perf: their stacks, and its own stops, which perf sees as waits */
    bool awaits_exec;   /* the command is still running the recorder's code */
    bool has_backlog;   /* of unhandled stops */
    bool is_sampling;   /* false while detaching, or while the recorder is far behind */
    bool is_detaching;
    int64_t holds_until; /* crash_handlers.h; INT64_MAX if no thread is held */

    bool places_breakpoints; /* this group is for breakpoints.h */
    bool is_recorder_late;   /* so no process is held until it answers again */
    bool has_refused_breakpoint;
    int64_t hit_ns; /* the CPU time of a hit, as a moving average */
    int64_t entry_hits;
    int64_t placing_until; /* no hold is overdue before this */

    struct schedule schedule; /* this group is for ticks and their samples */
    struct preemptors preemptors;
    int64_t tick;
    int64_t skipped_ticks;   /* just before it, up to a second's worth */
    KEYED(uint32_t) watched; /* the tids that each tick visits */
    id_vec interrupted;      /* the tids interrupted at this tick */
    size_t next_idle;        /* the round-robin position in `tracees` */
    size_t runnable_count;   /* threads that were runnable when last polled */
    bool has_many_active;    /* so threads count as idle sooner */
    int64_t seen_cpu_ns;     /* the sum of all readings */
    int64_t contended_until; /* the maximum over all tracees */
    int own_times_fd;
    struct run_times own_times;
    int64_t queued_ns;  /* the tracer's own run-queue delay at its last wake-up */
    int64_t late_ticks; /* at which contention prevented a hold */
    int64_t ticks_sampled;
    int64_t missed_ticks;   /* skipped or late, since the last prompt one */
    double missed_per_tick; /* their moving average */

    struct token_bucket bucket; /* this group is for call tracing, of all threads together */
    int64_t timeout_at;         /* no resumed call has an earlier deadline */
    int64_t typical_stop_ns;    /* the delay that one stop at a call causes */
    int64_t min_call_cpu_ns;    /* from an entry to its exit; counted as tracing overhead */
    uint64_t inherited_filters; /* the tracer's own seccomp filters, such as a container's */
};

/* Whether a thread has a seccomp filter that the tracer lacks. */
static inline bool has_own_seccomp_filter(const struct tracer *tracer, uint32_t tid)
{
    return task_status_field(tid, "Seccomp_filters", 10) > tracer->inherited_filters;
}

/* `is_new` is false for a thread that existed before the recording. */
MUST_USE sp_error *tracer_add(struct tracer *tracer, uint32_t tid, bool is_new,
                              struct tracee **tracee);
/* Includes a thread in every tick again, after it has run or stopped. */
MUST_USE sp_error *tracer_watch(struct tracer *tracer, uint32_t tid);
/* Posts the cost of the thread's stops at calls and signals, as unsampled time. */
MUST_USE sp_error *tracer_post_overhead(struct tracer *tracer, struct tracee *tracee);
/* Posts the thread's pending wait, tracing overhead and times. */
MUST_USE sp_error *tracer_flush(struct tracer *tracer, struct tracee *tracee);
/* Posts the thread's final times and its exit. */
MUST_USE sp_error *tracer_post_end(struct tracer *tracer, struct tracee *tracee);
/* Invalidates pointers to tracees and processes. */
void tracer_remove(struct tracer *tracer, struct tracee *tracee);
/* Detaches a stopped thread, posts its exit (but not its times), and removes it. */
MUST_USE sp_error *tracer_detach(struct tracer *tracer, struct tracee *tracee, int signal);
/* Warns the user immediately that tracing has changed a thread's behaviour. */
MUST_USE sp_error *tracer_alert(struct tracer *tracer, struct tracee *tracee, const char *code,
                                const char *format, ...) PRINTF_LIKE(4);
/* Posts the thread's name and mappings if they may have changed. `sample` may be NULL. */
MUST_USE sp_error *tracer_update_mappings(struct tracer *tracer, struct tracee *tracee,
                                          struct event *sample);
