/* The state of one traced thread, and the posting of its times and samples. */
#pragma once

#include "link_register.h"
#include "resumption.h"
#include "token_bucket.h"

#include "libsample/record/offcpu/futexes.h"
#include "libsample/record/os/procfs.h"
#include "libsample/record/recorder.h"

#include <signal.h>

/* From the thread's schedstat file. A wait for a CPU is added only when it ends. */
struct run_times {
    int64_t on_cpu_ns, runnable_ns, slices;
};

bool run_times_read(int fd, struct run_times *times);

/* A wait whose stack has been posted. `since` to `until` is confirmed, but not yet posted. */
struct open_wait {
    bool is_open;
    uint8_t state, source, cause;
    int64_t since, until;
    struct awaited awaited;
};

enum call_position { CALLS_UNTRACED, BETWEEN_CALLS, INSIDE_CALL };

/* See call_tracing.h. */
struct call_tracing {
    enum call_position position;
    int64_t untraced_until; /* the last stop that it came to untraced */
    struct token_bucket bucket;
    int64_t overhead_cpu_ns,
        overhead_delay_ns; /* what it has cost the thread, and is yet to be posted */

    /* Of the call that it is inside: */
    struct stopped entry;
    int64_t entered_at;
    int64_t
        last_resumed_at; /* from the stop before; a signal from then on may be marked as pending */
    bool is_cancelled;
    bool is_disturbed; /* it runs with a request of ours to stop pending */
};

/* CPU time inside traced calls is sampled in proportion to its amount, not at ticks. */
struct call_sampler {
    int64_t at_entry_ns, counted_ns; /* the thread's CPU time */
    int64_t until_sample_ns;
};

struct tracee {
    uint32_t pid, tid;
    int status_fd, times_fd;   /* -1 where each reading opens the file anew */
    struct task_status status; /* when it was last seen to have run */
    int64_t seen_running_for;  /* a tick, just before which that was read */
    char posted_name[64];
    int64_t mapped_faults; /* when its process's mappings were last read */
    uint64_t mapped_size;

    struct run_times latest, posted;
    int64_t stopped_ns;      /* by us, since its times were last posted */
    int64_t unsampled_ns;    /* its recent CPU time less its samples' weights; see tracee.c */
    enum unseen_cause cause; /* why ticks were missed since its times were last posted */
    int64_t active_at;       /* the last tick by which it had run */
    int64_t contended_until; /* a tick; set when it has had to wait for a CPU */
    struct open_wait wait;
    struct held_lock held[2];           /* at the stack that was posted last */
    int64_t blocked_at, blocked_slices; /* when it was last found newly blocked */
    /* Read only for a long wait: */
    int64_t blocked_count;  /* how often it had blocked by then */
    bool may_time_out;      /* in a way that looks like an interruption */
    int64_t blocked_cpu_ns; /* its CPU time by then */
    int64_t found_at;       /* if it was there before the recording */

    bool is_interrupted; /* we await a stop that we have asked for */
    bool is_recalled;    /* and that is to trace its calls again, and for no sample */
    bool is_held;        /* its CPU was, when we asked */
    int64_t woke_for_it_at, interrupted_at;
    bool is_exiting;
    bool is_suspended;     /* by job control */
    bool is_replaced;      /* by an exec, so its files now show another thread */
    int64_t lost_ns;       /* what our last stop took from the time between two ticks */
    bool is_at_last_stack; /* it was resumed there, and has not been seen to run since */
    int64_t resumed_at, resumed_early_at; /* the latter is 0 unless it was, from its latest stop */
    struct run_times at_resume;
    int64_t preemptions, counts_preemptions_until;
    struct call_history history;
    struct event *deferred_sample; /* owned; it waits for the stop that shows the link register */
    uint32_t awaited_by;           /* the parent that expects its SIGCHLD, or 0 */
    int64_t burst_until;           /* until then it may well take another ignored signal */
    bool has_forked;
    siginfo_t stray_signal; /* that we have sent on to it; see stray_signals.h */
    struct call_tracing tracing;
    struct call_sampler call_sampler;
    struct resumption resumption;
};

/* One stop of a tracee, while it is being handled. */
struct stop {
    int signal; /* about to be delivered, or 0 */
    int event;
    bool is_group_stop; /* by job control */
    struct stopped thread;
    struct run_times before; /* the last reading before the stop */
    bool was_in_wait;        /* the thread had an open wait */
};

static inline bool tracee_is_contended(const struct tracee *tracee, int64_t tick)
{
    return tick < tracee->contended_until;
}

void tracee_close(struct tracee *tracee);
/* Updates `latest`. True if the thread has run since the previous reading. */
bool tracee_read_times(struct tracee *tracee);
bool tracee_read_status(struct tracee *tracee);
/* The time spent running or runnable since the reading `then`. */
int64_t tracee_active_since(const struct tracee *tracee, struct run_times then);
void tracee_resume(const struct tracee *tracee, int signal);
/* False if the thread may be in a call that cannot be resumed, as its process is unreadable. */
bool tracee_may_interrupt(const struct tracee *tracee);
/* Requests a stop at which call tracing restarts. False if that is unsafe or fails. */
bool tracee_retrace(struct tracee *tracee);
bool tracee_sleeps_since_attaching(const struct tracee *tracee);
/* For a thread that has not run since the last poll. */
void tracee_note_still_blocked(struct tracee *tracee, int64_t now);
/* Whether a stopped thread comes directly from the wait that was seen at `blocked.at`. */
bool tracee_was_seen_waiting(const struct tracee *tracee);
MUST_USE sp_error *tracee_post_times(struct recorder *recorder, struct tracee *tracee);
/* Whether the thread's recent samples outweigh its CPU time by more than chance explains. */
bool tracee_is_oversampled(const struct recorder *recorder, const struct tracee *tracee);
/* The system call in which the thread is blocked or stopped. */
struct system_call tracee_read_call(const struct tracee *tracee);
/* Does nothing if `held_locks` is full. */
void tracee_add_held_lock(struct tracee *tracee, const struct contended_lock *lock);
/* Posts the thread's times, and then an estimated sample that is charged against them. */
MUST_USE sp_error *tracee_post_sample(struct recorder *recorder, struct tracee *tracee,
                                      struct event *event);
/* Posts runnable time at the most recently posted stack. */
MUST_USE sp_error *tracee_post_runnable(struct recorder *recorder, struct tracee *tracee,
                                        uint32_t metric, int64_t length);
/* Posts the off-CPU sample that contains the stack of the open wait. */
MUST_USE sp_error *tracee_post_offcpu(struct recorder *recorder, struct tracee *tracee,
                                      struct event *sample);
/* Posts `deferred_sample`, if any. `thread` is NULL if the requested stop has not occurred. */
MUST_USE sp_error *tracee_post_deferred(struct recorder *recorder, struct tracee *tracee,
                                        const struct stopped *thread);
/* Posts the confirmed part of the open wait. */
MUST_USE sp_error *tracee_flush_wait(struct recorder *recorder, struct tracee *tracee,
                                     uint32_t metric);
