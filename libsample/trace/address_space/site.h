/* A distinct code address, the same in every process that maps its image. */
#pragma once

#include "images.h"

#include "libsample/unwind/walker.h"

struct site {
    struct code_point code; /* its rule is found on first use */
    struct image *image;
    uint64_t offset; /* in the file; the address itself in the kernel and in JIT code */
    uint32_t segment;
    bool is_whole_function; /* it is a function's start, and stands for any place in it */
    uint64_t time;          /* when it was first seen; JIT code may be replaced */
    /* For tail calls; 0 where there is none: */
    bool is_read;
    uint64_t function_start, call_target;
    /* Written by the symbolizer: */
    uint32_t frame_count;
    const struct source_frame *frames;
};

typedef VEC(struct site *) site_vec;

/* These ids stand for frames in brackets, and have no struct. */
enum {
    SITE_TRUNCATED,
    SITE_UNSAMPLED,
    SITE_UNKNOWN,
    SITE_KERNEL,
    SITE_HEAP_PROFILER,
    SITE_CUT, /* plus an enum stack_cut; shown as SITE_TRUNCATED */
    BRACKETED_SITES = SITE_CUT + CUT_COUNT
};
