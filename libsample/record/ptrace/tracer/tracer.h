/* The traced threads. */
#pragma once

#include "mappings.h"
#include "preemptors.h"
#include "tracee.h"

#include "libsample/record/offcpu/look.h"

struct tracer {
    struct recorder *recorder; /* this process's own, whose queue goes to the real one */
    struct roster roster;
    struct random random;
    struct preemptors preemptors;
    struct looker looker;
    KEYED(struct tracee) tracees;
    KEYED(uint32_t) watched; /* the tids of all but those that a tick has nothing to do for */
    KEYED(struct traced_process) processes;
    size_t max_cached_fds; /* so many tracees may keep theirs open */
    int64_t tick;
    int own_times_fd;
    struct run_times own_times;
    int64_t queued_ns;          /* how long we waited for a CPU when we last woke */
    int64_t contended_until;    /* the latest of any tracee */
    id_vec interrupted;         /* to stop, at this tick */
    int64_t timeout_at;         /* no tracee's timeout is due before this */
    struct token_bucket bucket; /* for tracing the calls of all threads together */
    int64_t typical_stop_ns;    /* what a stop at a call costs a thread */
    int64_t min_call_cpu_ns;    /* between an entry and its exit; that much is our doing */
    uint64_t inherited_filters; /* how many seccomp filters we have, as from a container */
    size_t next_idle;
    size_t runnable_count; /* of threads, when each was last looked at */
    bool has_many_active;  /* many threads have run lately, so they count as cold sooner */
    int64_t seen_cpu_ns;
    int64_t late_ticks; /* ticks at which other threads kept us from holding a CPU */
    int64_t ticks_sampled;
    bool follows_command;
    bool awaits_exec; /* until then the command is our own code */
    bool has_backlog; /* of stops */
    bool is_sampling; /* not while the recorder is far behind */
    bool is_detaching;
};

/* `is_new` is false for a thread that existed before the recording. */
MUST_USE sp_error *tracer_add(struct tracer *tracer, uint32_t tid, bool is_new,
                              struct tracee **tracee);
/* Includes a thread in every tick again, after it has run or stopped. */
MUST_USE sp_error *tracer_watch(struct tracer *tracer, uint32_t tid);
/* Posts the thread's pending wait, tracing overhead and times. */
MUST_USE sp_error *tracer_flush(struct tracer *tracer, struct tracee *tracee);
/* Posts the thread's final times and its exit. */
MUST_USE sp_error *tracer_post_end(struct tracer *tracer, struct tracee *tracee);
/* Invalidates pointers to tracees and processes. */
MUST_USE sp_error *tracer_retire(struct tracer *tracer, struct tracee *tracee);
/* Detaches a stopped thread, posts its exit (but not its times), and removes it. */
MUST_USE sp_error *tracer_detach(struct tracer *tracer, struct tracee *tracee, int signal);
/* Warns the user immediately that tracing has changed a thread's behaviour. */
MUST_USE sp_error *tracer_alert(struct tracer *tracer, struct tracee *tracee, const char *code,
                                const char *format, ...) PRINTF_LIKE(4);
/* Posts the thread's name and mappings if they may have changed. `sample` may be NULL. */
MUST_USE sp_error *tracer_update_mappings(struct tracer *tracer, struct tracee *tracee,
                                          struct event *sample);
