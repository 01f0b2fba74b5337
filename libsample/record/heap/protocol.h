/*
 * What the preloaded library and the recorder share.
 *
 * There are two pieces of memory. The control page is the recorder's: the program maps it
 * read-only, so both sides can believe it. The rings are written by the program, so a stray write
 * can change any byte of them. Neither side takes a pointer, an index or a length from there
 * unchecked, and each message has a checksum.
 *
 * Any thread may lock any ring for one message, and tries the next ring if one is locked or full.
 * A message is published only when it is whole, so a thread that is killed leaves no half of one.
 *
 * The library makes no system call once the program runs, as a seccomp filter might kill for it.
 * So a process names itself by a random token, which the recorder ties to a pid (senders.h), and
 * asks the recorder for what only the kernel can tell (enum message_flag).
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

/* A thread stops waiting for a recorder that has read nothing for so long. */
#define PATIENCE_NS INT64_C(10000000000)
/* Ring positions start here, so that a zeroed one is seen to be damaged. */
#define FIRST_POSITION (UINT64_C(0x5eed) << 40)

enum { RING_COUNT = 16, RING_SIZE = 512 << 10, LARGEST_COPY = 64 << 10, SAVED_REGISTERS = 14 };
enum { MAX_THINNING = 20 };

struct heap_control {
    pthread_mutex_t recorder;  /* robust, and held for as long as messages are read */
    uint64_t first_rate, rate; /* the first doubles every so many samples, up to the second */
    uint64_t most_samples;     /* that a process can be expected to have in use */
    uint32_t stack_size;
    bool may_thin, wants_mappings;
    char rings_path[64];
    _Alignas(64) uint64_t read_at;           /* when the rings were last read */
    _Alignas(64) uint64_t tails[RING_COUNT]; /* all before these is read, and its flags served */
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

/* The sender of a message with one of these stands still until the recorder has served it. */
enum message_flag { READ_MY_MAPPINGS = 1, READ_MY_STACK = 2 };

enum blind_spot { BLIND_IN_DEEP_BINDING = 1, BLIND_IN_ALLOCATOR = 2 };

struct message {
    uint64_t checksum;
    uint32_t size; /* with its payload; a multiple of 8 */
    uint8_t kind, flags;
    uint64_t token, time, address;
    uint64_t tid; /* as the C library has it: of the process's pid namespace, and maybe stale */
};

/* The message's `address` is where the process keeps its token. */
struct start_message {
    uint64_t pid; /* after an exec, as the recorder knows it */
    uint64_t parent_token;
    uint64_t forked_after; /* 0 after a clone that bypassed the C library's fork */
};

struct allocation_message {
    uint64_t bytes, rate;
    uint32_t thinning;         /* one in 2^thinning of the samples at that rate is sent */
    uint32_t is_foreign_stack; /* its end is not known, so the copy stops at the page's */
    /* The program counter, the stack pointer, and the registers that a call keeps. */
    uint64_t registers[SAVED_REGISTERS];
    uint64_t copy[];
};

enum {
    LARGEST_MESSAGE = sizeof(struct message) + sizeof(struct allocation_message) + LARGEST_COPY
};

/* Where a message starts, after one that ends at `position`. None wraps around the ring's end. */
static inline uint64_t next_position(uint64_t position)
{
    uint64_t to_end = RING_SIZE - position % RING_SIZE;
    return position + (to_end < LARGEST_MESSAGE ? to_end : 0);
}

static inline uint64_t mix_bits(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* The low 16 bits check the others, so that garbage hardly ever locks a ring. Never 0. */
static inline uint64_t token_from(uint64_t bits)
{
    return bits >> 16 << 16 | (uint16_t)mix_bits(bits >> 16) | 1;
}

/* Fletcher's sum, as it keeps up with the copy. The position rules out the ring's last lap. */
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

/* Grows with each filter, from /proc/PID/status. Linux before 5.9 shows only the mode. */
static inline uint64_t seccomp_depth(uint64_t mode, uint64_t filters)
{
    return mode + filters;
}
