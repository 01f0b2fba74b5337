/* Decodes what a blocked thread waits for, from its system call and the memory it points to. */
#pragma once

#include "futexes.h"

struct pipe_peer {
    uint32_t pid;    /* 0 if several processes may be at the other end */
    bool is_outside; /* no recorded process is */
    int64_t read_at;
};

/* Zero-initialize, and set `futexes.task_table`. */
struct wait_decoder {
    struct futexes futexes;
    KEYED(struct pipe_peer) pipes; /* by name hash and direction */
};

MUST_USE sp_error *wait_decode(struct wait_decoder *decoder, uint32_t pid, uint32_t tid,
                               const struct system_call *call, struct wait_target *wait_target);
void wait_decoder_free(struct wait_decoder *decoder);
