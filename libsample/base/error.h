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

/* Static analyzers ignore returns_nonnull, and would follow the path where an error is NULL. */
static inline sp_error *assume_error(sp_error *error)
{
    if (!error)
        __builtin_unreachable();
    return error;
}

#define error_memory() assume_error(sp_error_new(SP_ERROR_MEMORY, "out of memory"))
/* Formats "CONTEXT: strerror(errno)", and preserves errno. */
sp_error *error_system(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));
/* Prefixes the message with "CONTEXT: ". Consumes the error, and passes NULL through. */
sp_error *error_context(sp_error *error, const char *format, ...) PRINTF_LIKE(2);
/* Attaches a code, which must be a string literal. The tools choose their advice by the code, and
 * error_context() preserves it. Passes NULL through. */
sp_error *error_with_code(sp_error *error, const char *code);
/* NULL if the error has no code. */
const char *error_code(const sp_error *error);
/* Returns the first error that is not NULL, and frees the other. */
sp_error *error_first(sp_error *first, sp_error *second);
/* For optional work: true if there is no error. Frees the error otherwise. */
bool succeeded(sp_error *error);

#define error_format(...) assume_error(sp_error_new(SP_ERROR_FORMAT, __VA_ARGS__))
#define error_limit(...) assume_error(sp_error_new(SP_ERROR_LIMIT, __VA_ARGS__))
#define error_argument(...) assume_error(sp_error_new(SP_ERROR_ARGUMENT, __VA_ARGS__))
#define error_coded(code, error) assume_error(error_with_code(error, code))
