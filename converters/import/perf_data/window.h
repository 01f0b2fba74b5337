/* A sliding window over the input, so that memory use does not grow with the file's size. */
#pragma once

#include "libsample/base/input.h"

struct window {
    int fd;    /* -1 if `buffer` contains the whole input */
    int spool; /* a copy of a pipe's contents, or -1 */
    bool can_seek;
    uint64_t origin; /* where the input starts in the file */
    uint64_t size;   /* 0 if unknown */
    byte_vec *buffer;
    uint64_t start; /* the offset of the buffer's first byte */
};

/* `buffer` contains what has been read from `fd` so far. */
void window_open(struct window *window, int fd, byte_vec *buffer);
void window_close(struct window *window);
/* Copies a pipe to a temporary file. Call it before the window has moved. */
MUST_USE sp_error *window_allow_seeking(struct window *window);
/* Returns fewer than `size` bytes only at the end of the input. Valid until the next call. */
MUST_USE sp_error *window_get(struct window *window, uint64_t offset, uint64_t size,
                              struct bytes *bytes);
