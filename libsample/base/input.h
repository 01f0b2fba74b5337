/* Reading files into memory, with size limits. */
#pragma once

#include "cursor.h"
#include "vec.h"

typedef VEC(uint8_t) byte_vec;

static inline struct bytes bytes_of(const byte_vec *vec)
{
    return (struct bytes){vec->items, vec->count};
}

/* The name of an input in messages: "-" is standard input. */
const char *input_name(const char *path);
/* Opens a file that the user named. The error message omits the name. */
MUST_USE sp_error *input_open(const char *path, int *fd);
/* Appends until `bytes` holds `wanted` or the file ends. */
MUST_USE sp_error *input_fill(int fd, byte_vec *bytes, size_t wanted);
#define error_too_large(max_bytes) \
    error_coded("too-large", error_limit("larger than the limit of %" PRIu64 " bytes", max_bytes))
/* Appends the file from its current offset on, and NUL-terminates it. The limit is on `bytes`. */
MUST_USE sp_error *input_read_rest(int fd, uint64_t max_bytes, byte_vec *bytes);

/*
 * Opens an untrusted path, from a profile or a process. Only a regular file is opened, since
 * opening a FIFO or a device can block or have side effects. `flags` may contain O_NOFOLLOW.
 * Returns -1 and sets errno on failure.
 */
int open_regular(const char *path, int flags);
MUST_USE sp_error *read_regular(const char *path, uint64_t max_bytes, byte_vec *bytes);
