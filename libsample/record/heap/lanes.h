/*
 * The memory that the preloaded library shares with the recorder: a few rings, each of which any
 * thread may take for one record. A thread that finds one taken tries the next, so none ever waits
 * for another, and one that is killed leaves no half of a record.
 */
#pragma once

#include <pthread.h>
#include <stdint.h>

/* "INODE:PATH" of the memory. */
#define LANES_VARIABLE "LIBSAMPLE_HEAP"
#define HEAP_LIBRARY "libsample-heap-" SAMPLE_VERSION ".so"

enum { LANE_COUNT = 16, LANE_SIZE = 512 << 10, LARGEST_PAYLOAD = 64 << 10, SAVED_REGISTERS = 14 };

enum note_kind {
    NOTE_WRAP, /* the rest of the ring is unused */
    NOTE_START,
    NOTE_ALLOCATION, /* with a `struct noted_stack` */
    NOTE_FREE,
    NOTE_MAPPINGS, /* with lines of /proc/self/maps */
};

enum blind_spot { BLIND_IN_NAMESPACE = 1, BLIND_IN_DEEP_BINDING = 2 };

struct heap_note {
    uint32_t size; /* with its payload; the next starts at a multiple of 8 */
    uint32_t kind, pid, tid;
    uint64_t time, address;
};

struct noted_stack {
    uint64_t bytes, rate;
    /* The program counter, the stack pointer, and the registers that a call keeps. */
    uint64_t registers[SAVED_REGISTERS];
    uint8_t copy[];
};

enum { LARGEST_NOTE = sizeof(struct heap_note) + sizeof(struct noted_stack) + LARGEST_PAYLOAD };

struct lane_ends {
    _Alignas(64) uint32_t writer; /* a tid, or 0 */
    uint64_t head, tail;          /* these only grow */
};

struct shared_lanes {
    pthread_mutex_t recorder;  /* robust, and held for as long as notes are read */
    uint64_t first_rate, rate; /* the first doubles every so many samples, up to the second */
    uint32_t stack_size, wants_mappings;
    uint64_t samples, dropped, blind_spots;
    struct lane_ends ends[LANE_COUNT];
    _Alignas(64) uint8_t rings[LANE_COUNT][LANE_SIZE];
};

static inline uint64_t note_stride(uint32_t size)
{
    return ((uint64_t)size + 7) & ~(uint64_t)7;
}
