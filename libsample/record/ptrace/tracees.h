/* The traced threads, and what is done when one of them stops. */
#pragma once

#include "holders.h"
#include "syscalls.h"

#include "libsample/record/engine.h"
#include "libsample/record/procfs.h"

/* From the thread's schedstat file. */
struct run_times {
    int64_t on_cpu_ns, runnable_ns, slices;
};

bool run_times_read(int fd, struct run_times *times);

struct tracee {
    struct wait wait; /* it has the ids */
    int status_fd, times_fd;
    struct run_times first, latest;
    struct task_status status; /* when last seen running */
    char sent_name[64];
    int64_t active_at;   /* the last tick by which it had run */
    bool is_interrupted; /* we await a stop that we have asked for */
    int64_t sampled_ns;
    int64_t since_ns, interrupted_at_ns;
    int64_t stopped_ns, blocked_ns; /* up to its last stop */
    int64_t has_rivals_until;       /* a tick; set when it has had to wait for a CPU */
    int unheld_ticks;
    bool is_exiting;
    uint64_t mapped_faults, mapped_size; /* when its process's mappings were last read */
    struct transfer transfer;
};

struct traced_process {
    uint64_t mappings_hash;
    int64_t reread_after;
};

struct tracer {
    struct engine *engine;
    struct holders holders;
    VEC(struct tracee) tracees;
    struct int_map by_tid, process_of_pid;
    VEC(struct traced_process) processes;
    byte_vec mappings;
    int64_t tick;
    int own_times_fd;
    struct run_times own_times;
    int64_t queued_ns;      /* how long we waited for a CPU when we last woke */
    int64_t no_stops_at_ns; /* any stop that is not handled yet came after this */
    size_t next_cold;
    bool awaits_exec; /* until then the command is our own code */
    bool has_backlog, is_leaving;
};

MUST_USE sp_error *tracee_add(struct tracer *tracer, uint32_t tid, bool is_new,
                              struct tracee **tracee);
/* Sends its totals and forgets it. */
MUST_USE sp_error *tracee_retire(struct tracer *tracer, struct tracee *tracee);
/* Reads its times afresh; true if it has run since the last reading. */
bool tracee_update_times(struct tracer *tracer, struct tracee *tracee);
/* Sends the process's mappings if they may have changed. */
MUST_USE sp_error *tracee_update_mappings(struct tracer *tracer, struct tracee *tracee);
/* With no `stopped`, repeats the stack of its last sample. */
MUST_USE sp_error *tracee_send_sample(struct tracer *tracer, struct tracee *tracee,
                                      const struct stopped *stopped, int64_t ticks);
/* Handles and resumes every thread that has stopped or ended. */
MUST_USE sp_error *tracer_handle_stops(struct tracer *tracer);
