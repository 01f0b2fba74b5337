/*
 * The addresses of the blocks that were sampled, so that only their frees are told. It takes no
 * lock. Nearly every other address is turned away by one byte of a filter.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { FILTER_SIZE = 1 << 16, FILTER_STUCK = UINT8_MAX };

extern uint8_t sampled_filter[FILTER_SIZE] __attribute__((visibility("hidden")));

static inline uint8_t *filter_count_of(const void *address)
{
    return &sampled_filter[(uint16_t)((uintptr_t)address >> 4)];
}

static inline bool may_be_sampled(const void *address)
{
    return __builtin_expect(__atomic_load_n(filter_count_of(address), __ATOMIC_RELAXED), 0);
}

/* Reserves addresses for so many blocks, as no system call may do it later. False if it cannot. */
bool sampled_start(uint64_t most);
/* False if there is no room. */
bool sampled_add(const void *address);
/* False if it is not there. */
bool sampled_remove(const void *address);
bool sampled_contains(const void *address);
