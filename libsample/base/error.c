/* The error object. It lives in the shared library alone, so only that knows its layout. */
#include "common.h"

#include <stdarg.h>
#include <stdio.h>

struct sp_error {
    sp_error_kind kind;
    const char *message;
    const char *code;
};

static const sp_error out_of_memory = {SP_ERROR_MEMORY, "out of memory", NULL};

const char *sp_version(void)
{
    return SAMPLE_VERSION;
}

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
