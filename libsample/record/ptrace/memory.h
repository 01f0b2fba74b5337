/* What a sample needs of a stopped thread's memory. */
#pragma once

#include "libsample/trace/event.h"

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
