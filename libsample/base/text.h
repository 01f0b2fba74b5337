/* Building strings, and parsing text that may not be valid UTF-8. */
#pragma once

#include "cursor.h"
#include "vec.h"

#include <stdarg.h>

/* In a variadic function whose last named parameter is `format`: appends the formatted text. */
#define TEXT_ADD_ARGUMENTS(text, format)       \
    do {                                       \
        va_list arguments;                     \
        va_start(arguments, format);           \
        text_vprintf(text, format, arguments); \
        va_end(arguments);                     \
    } while (0)

/* A growable string. A failed allocation sets `failed` and later appends are ignored, so a caller
 * appends everything and calls text_check() once. */
struct text {
    VEC(char) chars;
    bool failed;
};

#define SCOPED_TEXT SCOPED(text_free) struct text

void text_add_bytes(struct text *text, const void *data, size_t size);
void text_add(struct text *text, const char *string);
void text_printf(struct text *text, const char *format, ...) PRINTF_LIKE(2);
void text_vprintf(struct text *text, const char *format, va_list arguments);
void text_add_utf8(struct text *text, uint32_t code_point);
/* Quotes the word if a shell would otherwise interpret it. */
void text_add_shell_word(struct text *text, const char *word);
void text_truncate(struct text *text, size_t size);
/* Borrowed until the text next changes. */
const char *text_string(const struct text *text);
MUST_USE sp_error *text_check(const struct text *text);
void text_free(struct text *text);

#define UTF8_BOM "\xef\xbb\xbf"
#define UTF8_INVALID UINT32_MAX

/* Decodes one character and advances. An invalid byte gives UTF8_INVALID and advances by one. */
uint32_t utf8_next(const char **text);
/* Characters that move the cursor, start an escape sequence or reorder text. */
bool is_control(uint32_t code_point);

/* Writes 2 * size digits and a NUL. */
void format_hex(char *digits, const uint8_t *data, size_t size);
/* Consume digits from *text; false if there are none or they overflow. */
bool parse_decimal(const char **text, uint64_t *value);
bool parse_hex(const char **text, uint64_t *value);

static inline const char *skip_blanks(const char *text)
{
    while (*text == ' ' || *text == '\t')
        text++;
    return text;
}

/* NUL-terminates the line at *rest, without any CR, and advances. NULL at the end of the text. */
char *next_line(char **rest);
