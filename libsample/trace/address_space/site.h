/* A distinct code address, the same in every process that maps its image. */
#pragma once

#include "images.h"

#include "libsample/unwind/walker.h"

struct site {
    struct code_point code; /* its unwind rule is found on first use */
    struct image *image;
    uint64_t offset; /* in the file; the address itself in the kernel and in JIT code */
    uint32_t segment;
    bool is_whole_function; /* a function's start, representing an unknown place within it */
    /* For JIT code: when it was first and last sampled, and when the jitdump may replace it. */
    uint64_t time, last_time, until;
    /* From site_read_code(); the addresses are 0 if unknown: */
    bool is_read;
    uint64_t function_start, call_target;
    /* Written by the symbolizer: */
    bool is_name_guessed;
    uint32_t frame_count;
    const struct source_frame *frames;
};

typedef VEC(struct site *) site_vec;

/* Ids of the bracketed pseudo-frames, which have no `struct site`. */
enum {
    SITE_TRUNCATED,
    SITE_UNSAMPLED,
    SITE_UNKNOWN,
    SITE_KERNEL,
    SITE_HEAP_PROFILER,
    SITE_UNREAD,
    SITE_TRUNCATION, /* plus an enum truncation_reason; shown as SITE_TRUNCATED */
    BRACKETED_SITES = SITE_TRUNCATION + TRUNCATION_REASON_COUNT
};
