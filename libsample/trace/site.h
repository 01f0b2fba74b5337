/* A distinct code address, the same in every process that maps its image. */
#pragma once

#include "images.h"

#include "libsample/unwind/walker.h"

struct site {
    struct code_point code; /* its rule is found on first use */
    struct image *image;
    uint64_t offset; /* in the file; the address itself in the kernel and in JIT code */
    uint32_t segment;
    /* Written by the symbolizer: */
    uint32_t frame_count;
    const struct source_frame *frames;
};

typedef VEC(struct site *) site_vec;

/* These ids stand for frames in brackets, and have no struct. */
enum { SITE_TRUNCATED, SITE_UNSAMPLED, SITE_UNKNOWN, SITE_KERNEL, BRACKETED_SITES };
