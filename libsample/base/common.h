/*
 * The base layer: utilities that have no knowledge of profiles. Nearly every file includes this
 * header, for errors (error.h), scoped cleanup and a few string helpers.
 *
 *   containers  vec.h (arrays), hash.h (tables), keyed.h (sets), arena.h (bump allocation)
 *   input       input.h (size-limited reads), gzip.h, cursor.h (binary data), lines.h (text)
 *   output      text.h (strings), escape.h (untrusted names), output.h (atomic replacement)
 *
 * The rest of the tree follows the same conventions:
 *
 * - A function that can fail, even only for lack of memory, returns an sp_error, and TRY()
 *   propagates it. Nothing here prints a message or exits.
 * - A zeroed struct is a valid empty value, so a SCOPED variable is safe to free on any return.
 * - Cursors and strings latch their first failure, so a caller checks once, at the end.
 */
#pragma once

#include "error.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, for sorting. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* An array index that refers to nothing. */
#define NO_ID UINT32_MAX

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)
#define NS_PER_DAY (86400 * NS_PER_S)

/* Saturates, since a file's time can be set to anything. */
static inline int64_t ns_of(struct timespec time)
{
    const int64_t max_seconds = INT64_MAX / 2 / NS_PER_S;
    return MAX(MIN((int64_t)time.tv_sec, max_seconds), -max_seconds) * NS_PER_S + time.tv_nsec;
}

/* Runs release(&variable) when the variable leaves its scope. */
#define SCOPED(release) __attribute__((cleanup(release)))
#define SCOPED_MEMORY SCOPED(release_memory)
#define SCOPED_FD SCOPED(release_fd) int

/* Moves a pointer out of a scoped variable, so that the scope does not free it. */
#define TAKE(pointer)                          \
    ({                                         \
        __typeof__(pointer) taken = (pointer); \
        (pointer) = NULL;                      \
        taken;                                 \
    })

static inline void release_memory(void *variable)
{
    void *memory;
    memcpy(&memory, variable, sizeof memory);
    free(memory);
}

void release_fd(const int *fd);

/* Turns the NULL of a failed allocation into an error. */
#define allocated(pointer) ((pointer) ? NULL : error_memory())
/* Allocates `count` zeroed elements for `pointer`, and evaluates to an error or NULL. */
#define allocate(pointer, count) \
    allocated((pointer) = calloc(MAX((size_t)(count), (size_t)1), sizeof *(pointer)))

MUST_USE static inline sp_error *add_checked(int64_t *sum, int64_t value)
{
    int64_t result;
    if (__builtin_add_overflow(*sum, value, &result))
        return error_limit("a sum overflows 64 bits");
    *sum = result;
    return NULL;
}

static inline bool equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool ends_with(const char *text, const char *suffix)
{
    size_t size = strlen(text), suffix_size = strlen(suffix);
    return size >= suffix_size && equal(text + size - suffix_size, suffix);
}

static inline const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}

int64_t monotonic_ns(void);
int64_t realtime_ns(void); /* Unix time */
int64_t thread_cpu_ns(void);
/* How many CPUs this thread may run on; 0 if that is unknown. */
size_t usable_cpu_count(void);
/* Runs `work` on the calling thread and on others, one for each CPU but at most `limit` in all, and
 * waits for them. Any of the others may fail to start. */
void run_on_all_cpus(void *(*work)(void *), void *context, size_t limit);
/* Maps the pages of memory that is about to be filled. One call is faster than a fault each. */
void prefault(void *memory, size_t size);
