/* A stopped thread's memory. */
#pragma once

#include "stopped.h"

enum { MOST_CHAIN_WORDS = 256 };

struct chain_room {
    uint64_t words[MOST_CHAIN_WORDS];
};

/*
 * Fills in the stack copy, with its red zone. If the frame pointers lead out of that copy, as they
 * do from Go's system stack, it also fills in their chain, as the kernel does for perf.
 */
void read_sample_memory(uint32_t tid, uint8_t *buffer, size_t size, struct chain_room *room,
                        struct event *sample);

bool memory_write(uint32_t tid, uint64_t address, const void *data, size_t size);
/* Room just below the stack's red zone, where the frame of a signal handler would go. */
uint64_t scratch_address(const struct stopped *thread, size_t size);
