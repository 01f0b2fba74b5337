/*
 * Sends messages to the recorder. While the rings are full, or the recorder has a request to serve,
 * the thread spins: to sleep would take a system call.
 */
#pragma once

#include "libsample/record/heap/protocol.h"

struct sample {
    uint64_t rate; /* 0 if the block is not sampled */
    uint32_t thinning;
};

void send_start(enum message_kind kind, const void *token, struct start_message start);
/* With the stack of the calling thread. Gives what it cost both sides, in nanoseconds. */
uint64_t send_allocation(const void *block, size_t bytes, struct sample sample);
/* `time` is 0 for now. */
void send_free(const void *block, uint64_t time);
void send_blind_spot(enum blind_spot spot);

void count_dropped(void);
/* The next allocation asks the recorder to read them again, if it cannot learn of them otherwise.
 */
void suspect_mappings(void);
