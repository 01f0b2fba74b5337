/*
 * Heap recording, and the protocol between the recorder and the preloaded library (preload/).
 *
 * source.c sets up the command's environment (preloading.h) and polls the shared rings (rings.h).
 * decode.h turns each message into an event, for the process that clients.h identifies. Finally,
 * coverage.h warns of programs that never connected, with the reason that programs.h finds.
 *
 * There are two shared regions. The program maps the control page read-only, so both sides trust
 * it. The program writes the rings, so a stray write can change any byte of them: neither side uses
 * a pointer, index or length from a ring unchecked, and each message has a checksum.
 *
 * Any thread may lock any ring for one message, and tries the next ring if one is locked or full. A
 * message is published only when complete, so a killed thread leaves no partial message.
 *
 * The library makes no system call once the program runs, since a seccomp filter might forbid it.
 * So a process identifies itself by a random token, which the recorder maps to a pid, and asks the
 * recorder for anything that needs the kernel (enum message_flag).
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* "FILTERS:INODE:PATH": the recorder's seccomp_depth(), and the control page. */
#define HEAP_VARIABLE "LIBSAMPLE_HEAP"
#define HEAP_LIBRARY "libsample-heap-" SAMPLE_VERSION ".so"
/* LD_PRELOAD's entry ends in these; see preloading.h. */
#define PRELOAD_FOLDER "libsample-preload-" SAMPLE_VERSION
#define PRELOAD_FILE "/$PLATFORM"

/* A thread stops waiting for a recorder that has read nothing for this long. */
#define STALL_TIMEOUT_NS INT64_C(10000000000)
/* Ring positions start here, so that a zeroed position is detected as damage. */
#define FIRST_POSITION (UINT64_C(0x5eed) << 40)

enum { RING_COUNT = 16, RING_SIZE = 512 << 10, MAX_COPY_SIZE = 64 << 10, SAVED_REGISTERS = 14 };
enum { MAX_DOWNSAMPLING = 20, INTERPRETED_SLOTS = 61 };

struct heap_control {
    pthread_mutex_t recorder;  /* robust; held while the recorder reads messages */
    uint64_t first_rate, rate; /* the rate doubles from `first_rate` up to `rate` */
    uint64_t max_samples;      /* the most sampled blocks expected in use per process */
    uint32_t stack_size;
    bool may_downsample, wants_mappings, reads_python;
    char rings_path[64];
    /* By hash, the tokens of processes whose interpreter the recorder reads at each sample. */
    uint64_t interpreted[INTERPRETED_SLOTS];
    _Alignas(64) uint64_t read_at;           /* when the rings were last read */
    _Alignas(64) uint64_t tails[RING_COUNT]; /* everything earlier is read and served */
};

struct heap_rings {
    uint64_t samples;
    uint64_t dropped, dropped_check; /* the second grows by DROPPED_CHECK_STEP */
    struct ring_end {
        _Alignas(64) uint64_t writer; /* a token; any other value means that the ring is free */
        uint64_t head;
    } ends[RING_COUNT];
    _Alignas(64) uint8_t data[RING_COUNT][RING_SIZE];
};

#define DROPPED_CHECK_STEP UINT64_C(0x9e3779b97f4a7c15)

enum message_kind {
    MESSAGE_EXEC,       /* with a `struct start_message` */
    MESSAGE_FORK,       /* likewise */
    MESSAGE_ALLOCATION, /* with a `struct allocation_message` */
    MESSAGE_FREE,
    MESSAGE_BLIND_SPOT, /* `address` is an enum blind_spot */
};

/* Requests: the sending thread waits until the recorder has served them. */
enum message_flag { REQUEST_MAPPINGS = 1, REQUEST_STACK = 2 };

enum blind_spot { BLIND_IN_DEEP_BINDING = 1, BLIND_IN_ALLOCATOR = 2 };

struct message {
    uint64_t checksum;
    uint32_t size; /* including the payload; a multiple of 8 */
    uint8_t kind, flags;
    uint64_t token, time, address;
    uint64_t tid; /* cached by the C library: in the process's pid namespace, and possibly stale */
};

/* The message's `address` is where the process keeps its token. */
struct start_message {
    uint64_t pid; /* after an exec, in the recorder's namespace */
    uint64_t parent_token;
    uint64_t forked_after; /* 0 after a clone that bypassed the C library's fork */
};

struct allocation_message {
    uint64_t bytes, rate;
    uint32_t downsampling;     /* one in 2^downsampling of the samples at `rate` is sent */
    uint32_t is_foreign_stack; /* the top is unknown, so the copy ends with the page */
    /* The program counter, the stack pointer and the callee-saved registers. */
    uint64_t registers[SAVED_REGISTERS];
    uint64_t copy[];
};

enum {
    MAX_MESSAGE_SIZE = sizeof(struct message) + sizeof(struct allocation_message) + MAX_COPY_SIZE
};

/* The start of the message after one that ends at `position`. Messages never wrap around. */
static inline uint64_t next_position(uint64_t position)
{
    uint64_t to_end = RING_SIZE - position % RING_SIZE;
    return position + (to_end < MAX_MESSAGE_SIZE ? to_end : 0);
}

static inline uint64_t mix_bits(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* The low 16 bits are a check value, so that garbage hardly ever locks a ring. Never 0. */
static inline uint64_t token_from(uint64_t bits)
{
    return bits >> 16 << 16 | (uint16_t)mix_bits(bits >> 16) | 1;
}

/* Fletcher's sum, which is as fast as the copy. The position rejects data from an earlier lap. */
static inline uint64_t message_checksum(const void *message, size_t size, uint64_t position)
{
    typedef uint64_t __attribute__((may_alias)) word;
    uint64_t sum = mix_bits(position), sum_of_sums = 0;
    for (size_t i = 1; i < size / sizeof(word); i++) {
        uint64_t bits = ((const word *)message)[i];
        sum += bits ^ bits >> 32;
        sum_of_sums += sum;
    }
    return mix_bits(sum) ^ sum_of_sums;
}

/* Increases with each filter, given /proc/PID/status. Linux before 5.9 shows only the mode. */
static inline uint64_t seccomp_depth(uint64_t mode, uint64_t filters)
{
    return mode + filters;
}
