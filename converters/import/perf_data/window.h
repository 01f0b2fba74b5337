/* A moving view of the input, so that memory does not follow the file's size. */
#pragma once

#include "libsample/base/input.h"

struct window {
    int fd;    /* -1 if `buffer` is all there is */
    int spool; /* a copy of a pipe's contents, or -1 */
    bool can_seek;
    uint64_t origin; /* where the input starts in the file */
    uint64_t size;   /* 0 if unknown */
    byte_vec *buffer;
    uint64_t start; /* the offset of the buffer's first byte */
};

/* `buffer` holds what has been read from `fd` so far. */
void window_open(struct window *window, int fd, byte_vec *buffer);
void window_close(struct window *window);
/* Copies a pipe to a temporary file. Call it before the window has moved. */
MUST_USE sp_error *window_allow_seeking(struct window *window);
/* Fewer bytes than asked for means that the input ends. They are valid until the next call. */
MUST_USE sp_error *window_get(struct window *window, uint64_t offset, uint64_t size,
                              struct bytes *bytes);
