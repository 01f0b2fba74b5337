/* The traced threads. */
#pragma once

#include "holders.h"
#include "mappings.h"
#include "tracee.h"

#include "libsample/record/waits/look.h"

struct tracer {
    struct recorder *recorder;
    struct holders holders;
    struct looker looker;
    KEYED(struct tracee) tracees;
    KEYED(uint32_t) watched; /* the tids of all but those that a tick has nothing to do for */
    KEYED(struct traced_process) processes;
    size_t kept_descriptors; /* so many tracees may keep theirs open */
    int64_t tick;
    int own_times_fd;
    struct run_times own_times;
    int64_t queued_ns;        /* how long we waited for a CPU when we last woke */
    int64_t has_rivals_until; /* the latest of any tracee */
    id_vec asked;             /* to stop, at this tick */
    int64_t timeout_at;       /* no tracee's timeout is due before this */
    size_t next_cold;
    size_t runnable_count; /* of threads, when each was last looked at */
    bool is_crowded;       /* many threads have run lately, so they count as cold sooner */
    int64_t seen_cpu_ns;
    int64_t unheld; /* ticks at which other threads kept us from holding a CPU */
    int64_t ticks_sampled;
    bool awaits_exec; /* until then the command is our own code */
    bool has_backlog, is_leaving;
};

/* A thread that is not new was there before the recording. */
MUST_USE sp_error *tracer_add(struct tracer *tracer, uint32_t tid, bool is_new,
                              struct tracee **tracee);
/* For a thread that has run or stopped. */
MUST_USE sp_error *tracer_watch(struct tracer *tracer, uint32_t tid);
/* Posts its last times and its exit, and forgets it. */
MUST_USE sp_error *tracer_retire(struct tracer *tracer, struct tracee *tracee);
/* Posts its name and its process's mappings, if they may have changed. `sample` may be NULL. */
MUST_USE sp_error *tracer_update_mappings(struct tracer *tracer, struct tracee *tracee,
                                          struct event *sample);
void tracer_free(struct tracer *tracer);
