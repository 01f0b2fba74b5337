/* What every file uses: error propagation and scoped cleanup. */
#pragma once

#include "libsample/sample.h" /* for sp_error alone */

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, for sorting. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* In place of a position in an array. */
#define NO_ID UINT32_MAX

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

#define TRY(call)                     \
    do {                              \
        sp_error *try_error = (call); \
        if (try_error)                \
            return try_error;         \
    } while (0)

/* Runs release(&variable) when the variable leaves its scope. */
#define SCOPED(release) __attribute__((cleanup(release)))
#define SCOPED_MEMORY SCOPED(release_memory)
#define SCOPED_FD SCOPED(release_fd) int

/* Hands a scoped pointer on, so that its scope no longer frees it. */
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

/* Static analysis does not take the attribute's word that an error is never NULL. */
static inline sp_error *certain(sp_error *error)
{
    if (!error)
        __builtin_unreachable();
    return error;
}

#define error_memory() certain(sp_error_new(SP_ERROR_MEMORY, "out of memory"))
/* "CONTEXT: the text of errno". */
sp_error *error_system(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));
/* Puts "CONTEXT: " before a message. Consumes the error, and passes NULL through. */
sp_error *error_context(sp_error *error, const char *format, ...) PRINTF_LIKE(2);
/*
 * Names an error's cause with a string literal, by which a tool chooses its advice.
 * error_context() keeps it. Passes NULL through.
 */
sp_error *error_with_code(sp_error *error, const char *code);
/* NULL if it has none. */
const char *error_code(const sp_error *error);
/* The first of two errors, either of which may be NULL; frees the other. */
sp_error *error_first(sp_error *first, sp_error *second);
/* For optional data: true if the call worked. The cause of a failure is dropped. */
bool succeeded(sp_error *error);

#define error_format(...) certain(sp_error_new(SP_ERROR_FORMAT, __VA_ARGS__))
#define error_limit(...) certain(sp_error_new(SP_ERROR_LIMIT, __VA_ARGS__))
#define error_argument(...) certain(sp_error_new(SP_ERROR_ARGUMENT, __VA_ARGS__))
#define error_coded(code, error) certain(error_with_code(error, code))

/* Turns the NULL of a failed allocation into an error. */
#define allocated(pointer) ((pointer) ? NULL : error_memory())
/* Points `pointer` at `count` zeroed elements. */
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
/* For memory that is about to be filled: one call maps its pages much faster than a fault each. */
void prefault(void *memory, size_t size);
