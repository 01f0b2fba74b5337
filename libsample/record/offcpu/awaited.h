/* What a blocked thread waits for, from its system call and the memory that that points to. */
#pragma once

#include "futexes.h"

struct pipe_peer {
    uint32_t pid;    /* 0 if several processes may be at the other end */
    bool is_outside; /* none that we follow is */
    int64_t read_at;
};

/* All zeros, with the futexes' `roster` set, is a fresh one. */
struct awaiting {
    struct futexes futexes;
    KEYED(struct pipe_peer) pipes; /* by the hash of its name, and direction */
};

MUST_USE sp_error *awaited_read(struct awaiting *awaiting, uint32_t pid, uint32_t tid,
                                const struct system_call *call, struct awaited *awaited);
void awaiting_free(struct awaiting *awaiting);
