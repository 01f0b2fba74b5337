/* A traced process's code mappings. No record announces a change, so they are read again. */
#pragma once

#include "libsample/base/keyed.h"
#include "libsample/record/recorder.h"

struct file_mapping {
    uint64_t start, end;
    const char *path; /* NULL where it cannot change, or cannot be checked */
};

/* Cheap to read. A library that takes the place of one as large leaves only its header's read. */
struct loading_signs {
    uint64_t pages_beside_data, reads;
};

struct traced_process {
    uint32_t pid, thread_count;
    byte_vec lines; /* as they were last read */
    VEC(struct file_mapping) mappings;
    struct arena paths;
    int64_t reread_after; /* unless they are known to have changed */
    int64_t forced_after; /* even then */
    int64_t read_at;
    struct loading_signs signs; /* by then */
    bool was_loading;           /* perhaps, as they had changed: the mapping may be yet to come */
    bool has_unloaded;          /* its mappings have changed without growing */
    bool is_unreadable, has_had_threads;
    bool is_debugger;        /* its program can call ptrace */
    uint32_t debuggee_stops; /* so many more are traced at any cost, to see it ask for a tracer */
    int64_t cpu_ns, explained_ns; /* by its own clock, and by the threads that were looked at */

    /* See shared_signals.h: */
    uint32_t dying_children;
    int64_t child_died_at, signalled_at, series_until;
};

void traced_process_free(struct traced_process *process);
bool mappings_cover(const struct traced_process *process, uint64_t address);
/* Whether the code at the sample's pc, and at each address on its stack, is as it was last read. */
bool mappings_hold(const struct traced_process *process, uint32_t tid, const struct event *sample);
/* For a process whose memory has changed: mostly that is only its data. */
bool mappings_are_due(const struct traced_process *process, uint32_t tid, int64_t now);
/* Posts them, after the thread's name, if they have changed. */
MUST_USE sp_error *mappings_reread(struct recorder *recorder, struct traced_process *process,
                                   uint32_t tid, const char *name);
