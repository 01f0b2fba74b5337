/* Creating and propagating errors. A function that can fail returns one, or NULL on success. */
#pragma once

#include "libsample/sample.h"

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))

#define TRY(call)                     \
    do {                              \
        sp_error *try_error = (call); \
        if (try_error)                \
            return try_error;         \
    } while (0)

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
