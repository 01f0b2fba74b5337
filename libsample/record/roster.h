/* The processes and threads that are being followed, as their events tell. */
#pragma once

#include "channel.h"
#include "recorder.h"

#include "libsample/base/keyed.h"

struct listed_thread {
    uint32_t pid, tid;
};

struct listed_process {
    uint32_t pid, thread_count;
    char name[16];
    bool is_in_exec;    /* it has mapped nothing since */
    int command_tries;  /* that are left for reading its command line */
    int64_t command_at; /* and the time of the first */
};

/* A process that the kernel has taken away from us, and of which only the CPU time is known. */
struct hidden_process {
    uint32_t pid;
    int64_t cpu_ns;
};

/* All zeros, with `recorder` set, is an empty one. */
struct roster {
    struct recorder *recorder;
    KEYED(struct listed_thread) threads;
    KEYED(struct listed_process) processes;
    VEC(struct hidden_process) hidden;
    bool has_hidden;
    int64_t hidden_cpu_ns;
    int open_gaps; /* in mappings */
    size_t next_to_ask;
    uint32_t last_parent;    /* that was asked whether it waits for its children */
    int64_t running_samples; /* since roster_wants_cpu() */
};

void roster_free(struct roster *roster);
/* Takes each event before it is sent, and may send its process's command line ahead of it. */
MUST_USE sp_error *roster_observe(struct roster *roster, const struct event *event,
                                  struct channel *channel);
/* Ends the open gaps, by reading anew what is so. `present` are the processes that belong here. */
MUST_USE sp_error *roster_refresh(struct roster *roster, const id_vec *present);
MUST_USE sp_error *roster_follow_hidden(struct roster *roster);
/* Whether some thread is on a CPU or waits for one. The last call was `interval_ns` ago. */
bool roster_wants_cpu(struct roster *roster, int64_t interval_ns);
