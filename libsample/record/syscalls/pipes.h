/* Finds the processes at the other end of a pipe, by searching their descriptors. */
#pragma once

#include "operands.h"

#include "libsample/record/task_table.h"

struct pipe_peers {
    uint32_t pids[MAX_LISTED];
    size_t count;   /* may exceed those listed */
    bool is_unsure; /* the search was incomplete */
    bool
        is_outside; /* no recorded process is a peer; those listed are in the recorder's pipeline */
    size_t process_count; /* that were recorded at `read_at` */
    int64_t read_at;
};

/* Zero-initialize, and set `task_table`. */
struct pipes {
    const struct task_table *task_table;
    KEYED(struct pipe_peers) peers; /* by name hash and direction */
};

/* `link` names a pipe or a FIFO, from which the process `reads`, or else to which it writes. */
MUST_USE sp_error *pipes_find_peers(struct pipes *pipes, uint32_t pid, const char *link, bool reads,
                                    struct pipe_peers *peers);
void pipes_free(struct pipes *pipes);
bool is_open_for_reading(uint32_t pid, int descriptor);
