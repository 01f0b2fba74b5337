/* Getting a file's bytes into memory, within limits. */
#pragma once

#include "cursor.h"
#include "vec.h"

typedef VEC(uint8_t) byte_vec;

static inline struct bytes bytes_of(const byte_vec *vec)
{
    return (struct bytes){vec->items, vec->count};
}

/* How messages call an input: "-" is standard input. */
const char *input_name(const char *path);
/* Opens a file that the user named. The error does not repeat the name. */
MUST_USE sp_error *input_open(const char *path, int *fd);
/* Appends until `bytes` holds `wanted` or the file ends. */
MUST_USE sp_error *input_fill(int fd, byte_vec *bytes, size_t wanted);
/* Appends the rest of the file, and puts a NUL behind it. */
MUST_USE sp_error *input_read_rest(int fd, uint64_t max_bytes, byte_vec *bytes);

/*
 * Opens a path that came from a profile or a process. Only a regular file is opened, so a FIFO
 * or a device can neither block nor notice. `flags` may hold O_NOFOLLOW. -1 and errno on failure.
 */
int open_regular(const char *path, int flags);
MUST_USE sp_error *read_regular(const char *path, uint64_t max_bytes, byte_vec *bytes);
