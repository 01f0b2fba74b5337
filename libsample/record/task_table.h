/* The processes and threads being recorded, maintained from their events. */
#pragma once

#include "channel.h"
#include "recorder.h"

#include "libsample/base/keyed.h"

struct followed_thread {
    uint32_t pid, tid;
};

struct followed_process {
    uint32_t pid, thread_count;
    char name[16];
    bool has_executed;  /* during the recording */
    bool is_in_exec;    /* no mapping seen since its exec */
    int command_tries;  /* remaining attempts to read its command line */
    int64_t command_at; /* earliest time to try */
};

/* A process that the kernel does not let us sample. Only its CPU time is known. */
struct hidden_process {
    uint32_t pid;
    int64_t cpu_ns;
};

/* Zero-initialize, and set `recorder`. */
struct task_table {
    struct recorder *recorder;
    KEYED(struct followed_thread) threads;
    KEYED(struct followed_process) processes;
    VEC(struct hidden_process) hidden;
    bool has_hidden;
    int64_t hidden_cpu_ns;
    int open_gaps; /* in mappings */
    size_t next_to_poll;
    uint32_t last_parent;    /* last process checked for ignoring SIGCHLD */
    int64_t running_samples; /* since task_table_has_runnable() */
};

void task_table_free(struct task_table *table);
/* Call for each event before sending it. May send the process's command line first. */
MUST_USE sp_error *task_table_observe(struct task_table *table, const struct event *event,
                                      struct channel *channel);
/* The part of that which keeps the recorder's `pythons` up to date. */
MUST_USE sp_error *task_table_find_python(struct task_table *table, const struct event *event);
/* Closes the open gaps by rereading /proc. `present` lists the current target processes. */
MUST_USE sp_error *task_table_refresh(struct task_table *table, const id_vec *present);
MUST_USE sp_error *task_table_poll_hidden(struct task_table *table);
/* Whether any thread is running or runnable. The previous call was `interval_ns` ago. */
bool task_table_has_runnable(struct task_table *table, int64_t interval_ns);
