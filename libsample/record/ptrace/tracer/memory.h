/* Reads and writes a stopped thread's memory. */
#pragma once

#include "stopped.h"

#include "libsample/record/offcpu/sampler.h"

enum { MAX_CHAIN_WORDS = 256 };

struct chain_buffer {
    uint64_t words[MAX_CHAIN_WORDS];
};

/* Copies the stack, including the red zone. If the frame pointers lead out of the copy, as they do
 * from Go's system stack, also records the frame-pointer chain, as the kernel does for perf. */
void read_sample_memory(uint32_t tid, uint8_t *buffer, size_t size, struct chain_buffer *chain,
                        struct event *sample);

bool memory_write(uint32_t tid, uint64_t address, const void *data, size_t size);
/* Scratch space just below the red zone, where a signal handler's frame would go. */
uint64_t scratch_address(const struct stopped *thread, size_t size);
/* Fills in a sample's registers and stack, and the reader's operands. */
void read_stopped(struct wait_reader *reader, const struct stopped *thread,
                  struct chain_buffer *chain, struct event *event);
