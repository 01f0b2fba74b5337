/*
 * Sends messages to the recorder. While the rings are full or a request is pending, the thread
 * spins, because sleeping would need a system call.
 */
#pragma once

#include "libsample/record/heap/protocol.h"

struct sample {
    uint64_t rate; /* 0 if the block is not sampled */
    uint32_t downsampling;
};

/* Creates the process's token and registers it with the recorder. Fills in `parent_token`. */
void send_start(enum message_kind kind, struct start_message start);
/* Registers a child process that bypassed the fork handlers. */
void ensure_registered(void);
/* Includes the calling thread's stack. Returns the cost to both processes, in nanoseconds. */
uint64_t send_allocation(const void *block, size_t bytes, struct sample sample);
/* A `time` of 0 means the current time. */
void send_free(const void *block, uint64_t time);
void send_blind_spot(enum blind_spot spot);

void count_dropped(void);
/* Makes the next sample ask the recorder to reread the mappings, if its engine needs that. */
void invalidate_mappings(void);
