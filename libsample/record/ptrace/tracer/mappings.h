/* A traced process's code mappings. ptrace reports no changes, so they are reread from /proc. */
#pragma once

#include "libsample/base/keyed.h"
#include "libsample/record/ptrace/protocol.h"
#include "libsample/record/task_table.h"

struct file_mapping {
    uint64_t start, end;
    const char *path; /* NULL where it cannot change, or cannot be checked */
};

/* Cheap evidence of a load. Replacing a library by one of equal size changes only `reads`. */
struct loading_signs {
    uint64_t non_data_pages, reads;
};

struct traced_process {
    uint32_t pid, thread_count;
    byte_vec lines; /* the last text read */
    VEC(struct file_mapping) mappings;
    struct arena paths;
    int64_t reread_after; /* the earliest time for a speculative reread */
    int64_t forced_after; /* the earliest time for any reread */
    int64_t read_at;
    struct loading_signs signs; /* at `read_at` */
    bool was_loading;           /* `signs.reads` had changed, so a mapping may still follow */
    bool has_unloaded;          /* the mappings have changed without growing */
    bool is_unreadable, has_had_threads;
    bool was_requested;           /* beside perf, any other process is let go at its first stop */
    bool is_let_go;               /* at the stop after its hold, as its leak check needs ptrace */
    bool is_debugger;             /* the program imports ptrace() */
    uint32_t debuggee_stops;      /* stops left to trace at any cost, to catch PTRACE_TRACEME */
    int64_t cpu_ns, explained_ns; /* the process's CPU clock; the polled threads' surplus over it */

    struct placement placement; /* see breakpoints.h */
    bool has_placement;

    /* See shared_signals.h: */
    uint32_t exiting_children;
    int64_t child_reaped_at, signalled_at, burst_until;
};

void traced_process_free(struct traced_process *process);
bool mappings_cover(const struct traced_process *process, uint64_t address);
/* Whether the mappings of the sample's pc, and of the addresses on its stack, are unchanged. */
bool mappings_are_valid(const struct traced_process *process, uint32_t tid,
                        const struct event *sample);
/* Whether a change in the process's memory may involve code. Most involve only data. */
bool mappings_are_due(const struct traced_process *process, uint32_t tid, int64_t now);
/* Looks for an interpreter at once, since the first sample of a wait stands for all of it. */
MUST_USE sp_error *mappings_find_python(struct task_table *task_table, uint32_t pid);
/* Posts the thread's name and then the mappings, if they have changed. */
MUST_USE sp_error *mappings_reread(struct task_table *task_table, struct traced_process *process,
                                   uint32_t tid, const char *name);
