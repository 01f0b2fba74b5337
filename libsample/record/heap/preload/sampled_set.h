/*
 * The lock-free set of sampled blocks, so that only their frees are sent. A counting filter rejects
 * nearly every other address by reading one byte. A saturated counter is never decremented.
 */
#pragma once

#include "preload.h"

enum { FILTER_SIZE = 1 << 16, FILTER_SATURATED = UINT8_MAX };

extern HIDDEN uint8_t sampled_filter[FILTER_SIZE];

static inline uint8_t *filter_count_of(const void *address)
{
    return &sampled_filter[(uint16_t)((uintptr_t)address >> 4)];
}

static inline bool may_be_sampled(const void *address)
{
    return __builtin_expect(__atomic_load_n(filter_count_of(address), __ATOMIC_RELAXED), 0);
}

/* Reserves address space up front, since no system call is allowed later. False on failure. */
bool sampled_start(uint64_t limit);
/* Returns false if the set is full. */
bool sampled_add(const void *address);
/* Returns false if the address is not in the set. */
bool sampled_remove(const void *address);
bool sampled_contains(const void *address);
