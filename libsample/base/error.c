#include "error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CONTEXT_SIZE = 4400 }; /* a whole path and a few words */

struct sp_error {
    sp_error_kind kind;
    const char *message;
    const char *code;
};

static const sp_error out_of_memory = {SP_ERROR_MEMORY, "out of memory", NULL};

sp_error *sp_error_new(sp_error_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    sp_error *error = length < 0 ? NULL : malloc(sizeof *error + (size_t)length + 1);
    if (!error)
        return (sp_error *)&out_of_memory;
    char *message = (char *)(error + 1);
    va_start(arguments, format);
    vsnprintf(message, (size_t)length + 1, format, arguments);
    va_end(arguments);
    *error = (sp_error){kind, message, NULL};
    return error;
}

sp_error_kind sp_error_kind_of(const sp_error *error)
{
    return error->kind;
}

const char *sp_error_message(const sp_error *error)
{
    return error->message;
}

sp_error *error_with_code(sp_error *error, const char *code)
{
    if (error && error != &out_of_memory)
        error->code = code;
    return error;
}

const char *error_code(const sp_error *error)
{
    return error->code;
}

void sp_error_free(sp_error *error)
{
    if (error != &out_of_memory)
        free(error);
}

sp_error *error_system(const char *format, ...)
{
    int cause = errno;
    char context[CONTEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    sp_error *error = sp_error_new(cause == ENOMEM ? SP_ERROR_MEMORY : SP_ERROR_SYSTEM, "%s: %s",
                                   context, strerror(cause));
    errno = cause;
    return error;
}

sp_error *error_context(sp_error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    char context[CONTEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    sp_error *wrapped =
        sp_error_new(sp_error_kind_of(error), "%s: %s", context, sp_error_message(error));
    wrapped = error_with_code(wrapped, error_code(error));
    sp_error_free(error);
    return wrapped;
}

sp_error *error_first(sp_error *first, sp_error *second)
{
    if (!first)
        return second;
    sp_error_free(second);
    return first;
}

bool succeeded(sp_error *error)
{
    bool ok = !error;
    sp_error_free(error);
    return ok;
}
