/* The state of one traced thread, and the posting of its times and samples. */
#pragma once

#include "resumption.h"
#include "token_bucket.h"

#include "libsample/record/offcpu/futexes.h"
#include "libsample/record/os/procfs.h"
#include "libsample/record/ptrace/debug_registers.h"
#include "libsample/record/recorder.h"
#include "libsample/trace/calls/frames.h"

#include <signal.h>

/* From the thread's schedstat file. A wait for a CPU is added only when it ends. */
struct run_times {
    int64_t on_cpu_ns, runnable_ns, slices;
};

bool run_times_read(int fd, struct run_times *times);

/* A thread's waits so far, without its stops. Only differences have a meaning. */
struct wait_tally {
    int64_t waits, slept_ns;
};

/* A wait whose stack has been posted. `since` to `until` is confirmed, but not yet posted. */
struct open_wait {
    bool is_open, was_prompt;
    uint8_t state, source, cause;
    int64_t since, until;
    int64_t first_tick, last_tick; /* that found the thread in it */
    struct wait_tally before;      /* at the tick before those */
    int64_t age_ns;                /* at the first; 0 if unknown */
    int64_t rename_at;             /* see tick_to_rename() */
    float count;                   /* of the waits that it stands for; 0 once posted */
    struct wait_target wait_target;
};

/* Maintained by waits.c. */
struct wait_meter {
    struct scheduling scheduling;
    struct run_times read_after; /* the thread's times when that was read */
    int64_t age_ns;              /* at the tick, since the thread left its CPU; 0 if unknown */
    int64_t stops, stopped_ns;   /* so far; the latter is an estimate */
    struct wait_tally at_tick, at_previous_tick; /* zeros unless the thread switches often */
    int64_t known_waits;                         /* in the latest tally */
    bool has_blocked;                            /* since the tally before that */
    double counted;                              /* the waits that its samples stand for */
};

/* Off the CPU means blocked, or woken and not yet running. */
enum activity_at_tick { ACTIVITY_UNKNOWN, ACTIVITY_RUNNING, ACTIVITY_OFF_CPU };

enum call_position { CALLS_UNTRACED, BETWEEN_CALLS, INSIDE_CALL };
/* A call that is entered with an interrupt pending is cancelled if possible, or else disturbed. */
enum entry_kind { ENTRY_CLEAN, ENTRY_CANCELLED, ENTRY_DISTURBED };

/* Maintained by call_tracing.c. */
struct call_tracing {
    enum call_position position;
    int64_t untraced_until; /* the last stop that the thread reached untraced */
    bool repeats_wait;      /* the thread was woken only to trace the call that it was blocked in */
    bool is_restarting;     /* it has left a traced call, which the kernel is about to restart */
    struct token_bucket bucket;
    int64_t overhead_cpu_ns, overhead_delay_ns; /* not yet posted */

    struct stopped entry; /* this and the following describe the latest traced call */
    enum entry_kind entry_kind;
    int64_t entered_at;
    int64_t last_resumed_at; /* before the entry; any later signal may still be marked pending */
};

/* Maintained by samples.c. */
struct cpu_sampler {
    int64_t preemptions, counts_until;              /* the latter is a tick number */
    int64_t at_entry_ns, counted_ns, until_next_ns; /* CPU times, for sampling traced calls */
};

/* Maintained by breakpoints.c. */
struct thread_breakpoints {
    struct debug_registers registers;
    VEC(struct call_frame) calls; /* in progress, the innermost last */
    uint64_t return_address;      /* that is watched, or 0 */
    uint64_t probe_sp;            /* if the latest entry will be hit again; else 0 */
    bool has_pending_trap;        /* from a breakpoint that is off by now */
    bool is_held;
    int held_signal;
    int64_t held_at;
};

/* Maintained by call_clock.c. */
struct call_clock {
    struct call_times times;
    int64_t unposted_hits_ns; /* their CPU time, beyond that of any stop */
    int64_t blocks;           /* voluntary switches up to the latest stop; 0 if unknown */
};

/* The latest sleep that a tick found. Cleared when a tick finds the thread due for a sample. */
struct seen_sleep {
    int64_t at, slices;
    int64_t switches, cpu_ns; /* voluntary switches and CPU time; 0 until the sleep is long */
    bool may_time_out;        /* a long sleep's timeout would look like an interruption */
};

/* Suspended is a group-stop, by job control. Exiting starts at PTRACE_EVENT_EXIT, and is final. */
enum tracee_state { TRACEE_ACTIVE, TRACEE_SUSPENDED, TRACEE_EXITING };

/* The outstanding PTRACE_INTERRUPT, in any tracee_state. The next stop of any kind clears it. */
enum interrupt {
    INTERRUPT_NONE,
    INTERRUPT_PLAIN,   /* for a sample, a resumed call's deadline, or detaching */
    INTERRUPT_RETRACE, /* to restart call tracing; takes no sample */
};

struct tracee {
    uint32_t pid, tid;
    int status_fd, times_fd, scheduling_fd; /* -1 if each read reopens the file */
    struct task_status status;              /* from when the thread was last seen to have run */
    enum tracee_state state;
    enum interrupt interrupt;
    int held_signal;     /* that of a crash, while the thread is held (crash_handlers.h) */
    bool is_replaced;    /* by an exec, so its /proc files describe another thread */
    int64_t attached_at; /* 0 if the thread was traced from its creation */

    struct run_times latest, posted;
    int64_t stopped_ns;         /* time in ptrace stops since `posted` */
    enum unsampled_cause cause; /* why ticks were missed since `posted` */
    int64_t unsampled_ns;       /* recent CPU time minus sample weights; see BALANCE_PERIODS */
    struct seen_sleep blocked;
    struct open_wait wait;
    struct wait_meter meter;
    struct held_lock held_locks[2]; /* at the most recently posted stack */
    struct text call_labels;        /* likewise */
    struct event *deferred_sample;  /* owned; awaits the stop that shows the link register */

    struct {                          /* ticks.c; these are tick numbers */
        int64_t active_at;            /* the last one by which the thread had run */
        int64_t prefetched_for;       /* `status` was read just before, and showed it running */
        int64_t contended_until;      /* set by a long wait for a CPU */
        int64_t switches_often_until; /* set by several slices between two readings */
    } poll;
    struct { /* ticks.c: the latest request for a sample */
        int64_t at, tick, tick_began_at;
        enum activity_at_tick activity;
        int64_t lost_ns;   /* the part of the interval before it that tracing took */
        bool is_preempted; /* the thread's CPU was held */
    } request;
    struct {                  /* stops.c: the end of the latest stop */
        int64_t at, early_at; /* `early_at` is 0 unless sample_at_stop() resumed the thread */
        struct run_times times;
        bool at_sample; /* at the last posted stack, and no tick has seen it run since */
    } resumed;
    struct cpu_sampler sampler;
    struct {                 /* shared_signals.c and signal_forwarding.c */
        uint32_t awaited_by; /* the parent that expects this thread's SIGCHLD, or 0 */
        int64_t burst_until; /* until then, another ignored signal is likely */
        siginfo_t forwarded; /* sent to this thread, and not yet delivered */
        bool is_deferred;    /* `forwarded` is not sent yet */
        bool has_forked;
    } signals;
    struct { /* tracer.c: `status` when the name and mappings were last updated */
        char name[64];
        int64_t faults;
        uint64_t size;
    } mapped;
    struct call_tracing tracing;
    struct resumption resumption;
    struct call_history history;
    struct thread_breakpoints breakpoints;
    struct call_clock call_clock;
};

/* One stop of a tracee, while it is being handled. */
struct stop {
    int signal; /* about to be delivered, or 0 */
    int event;
    bool is_group_stop; /* by job control */
    struct stopped thread;
    struct run_times before; /* the last reading before the stop */
    bool was_in_wait;        /* the thread had an open wait */
    bool is_at_breakpoint;   /* which it has just hit, or just passed */
    bool is_at_loader;
    bool must_hold; /* for its process's breakpoints, so no sample may resume it early */
};

void tracee_close(struct tracee *tracee);
/* Updates `latest`. True if the thread has run since the previous reading. */
bool tracee_read_times(struct tracee *tracee);
/* The same test, without updating `latest`. */
bool tracee_has_run(const struct tracee *tracee);
bool tracee_read_status(struct tracee *tracee);
bool tracee_read_scheduling(struct tracee *tracee, struct scheduling *scheduling);
/* The time spent running or runnable since the reading `then`. */
int64_t tracee_active_since(const struct tracee *tracee, struct run_times then);
void tracee_resume(const struct tracee *tracee, int signal);
/* False if the thread may be in a call that cannot be resumed, as its process is unreadable. */
bool tracee_may_interrupt(const struct tracee *tracee);
/* No interrupt may be outstanding. False if the thread no longer exists. */
bool tracee_interrupt(struct tracee *tracee, enum interrupt purpose);
/* Requests a stop at which call tracing restarts. False if that is unsafe or fails. */
bool tracee_retrace(struct tracee *tracee);
/* Its voluntary context switches, which include its stops. */
int64_t tracee_times_blocked(const struct tracee *tracee);
bool tracee_sleeps_since_attaching(const struct tracee *tracee);
/* For a thread that has not run since the last poll. */
void tracee_note_still_blocked(struct tracee *tracee, int64_t now);
/* Whether a stopped thread comes directly from the wait that was seen at `blocked.at`. */
bool tracee_was_seen_waiting(const struct tracee *tracee);
MUST_USE sp_error *tracee_post_times(struct recorder *recorder, struct tracee *tracee);
/* Its recent CPU time, less the weights of its samples. */
int64_t tracee_unsampled_ns(const struct tracee *tracee);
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
                                        int64_t length);
/* Posts the off-CPU sample that contains the stack of the open wait. */
MUST_USE sp_error *tracee_post_offcpu(struct recorder *recorder, struct tracee *tracee,
                                      struct event *sample);
/* Posts `deferred_sample`, if any. `thread` is NULL if the requested stop has not occurred. */
MUST_USE sp_error *tracee_post_deferred(struct recorder *recorder, struct tracee *tracee,
                                        const struct stopped *thread);
/* Posts the confirmed part of the open wait. */
MUST_USE sp_error *tracee_flush_wait(struct recorder *recorder, struct tracee *tracee);
