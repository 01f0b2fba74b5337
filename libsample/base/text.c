#include "text.h"

#include <stdio.h>

static bool make_room(struct text *text, size_t size)
{
    text->failed =
        text->failed || !succeeded(vec_reserve(&text->chars, text->chars.count + size + 1));
    return !text->failed;
}

void text_add_bytes(struct text *text, const void *data, size_t size)
{
    if (!size || !make_room(text, size))
        return;
    memcpy(text->chars.items + text->chars.count, data, size);
    text->chars.count += size;
    text->chars.items[text->chars.count] = '\0';
}

void text_add(struct text *text, const char *string)
{
    text_add_bytes(text, string, strlen(string));
}

void text_vprintf(struct text *text, const char *format, va_list arguments)
{
    va_list copy;
    va_copy(copy, arguments);
    int length = vsnprintf(NULL, 0, format, arguments);
    if (length >= 0 && make_room(text, (size_t)length))
        text->chars.count += (size_t)vsnprintf(text->chars.items + text->chars.count,
                                               (size_t)length + 1, format, copy);
    va_end(copy);
}

void text_printf(struct text *text, const char *format, ...)
{
    TEXT_ADD_ARGUMENTS(text, format);
}

void text_add_utf8(struct text *text, uint32_t code_point)
{
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t size = code_point < 0x80 ? 1 : code_point < 0x800 ? 2 : code_point < 0x10000 ? 3 : 4;
    uint8_t encoded[4];
    for (size_t i = size - 1; i > 0; i--, code_point >>= 6)
        encoded[i] = (uint8_t)(0x80 | (code_point & 0x3f));
    encoded[0] = (uint8_t)(leads[size] | code_point);
    text_add_bytes(text, encoded, size);
}

void text_truncate(struct text *text, size_t size)
{
    if (size < text->chars.count) {
        text->chars.count = size;
        text->chars.items[size] = '\0';
    }
}

const char *text_string(const struct text *text)
{
    return text->chars.count ? text->chars.items : "";
}

sp_error *text_check(const struct text *text)
{
    return text->failed ? error_memory() : NULL;
}

void text_free(struct text *text)
{
    vec_free(&text->chars);
    text->failed = false;
}

uint32_t utf8_next(const char **text)
{
    static const uint32_t min_code_point[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)(*text)++;
    if (bytes[0] < 0x80)
        return bytes[0];
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return UTF8_INVALID;
    size_t size = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t code_point = bytes[0] & (0x7fu >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return UTF8_INVALID;
        code_point = code_point << 6 | (bytes[i] & 0x3fu);
    }
    if (code_point < min_code_point[size] || code_point > 0x10ffff ||
        (code_point >= 0xd800 && code_point < 0xe000))
        return UTF8_INVALID;
    *text += size - 1;
    return code_point;
}

bool is_control(uint32_t code_point)
{
    return code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0) ||
           (code_point >= 0x2028 && code_point <= 0x202e) ||
           (code_point >= 0x2066 && code_point <= 0x2069) || code_point == 0xfffe ||
           code_point == 0xffff;
}

void format_hex(char *digits, const uint8_t *data, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        *digits++ = "0123456789abcdef"[data[i] >> 4];
        *digits++ = "0123456789abcdef"[data[i] & 15];
    }
    *digits = '\0';
}

static unsigned digit_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return (unsigned)(digit - '0');
    int lower = digit | 0x20;
    return lower >= 'a' && lower <= 'f' ? (unsigned)(lower - 'a' + 10) : UINT8_MAX;
}

static bool parse_digits(const char **text, unsigned base, uint64_t *value)
{
    const char *at = *text;
    uint64_t number = 0;
    for (; digit_value(*at) < base; at++)
        if (__builtin_mul_overflow(number, base, &number) ||
            __builtin_add_overflow(number, digit_value(*at), &number))
            return false;
    if (at == *text)
        return false;
    *text = at;
    *value = number;
    return true;
}

bool parse_decimal(const char **text, uint64_t *value)
{
    return parse_digits(text, 10, value);
}

bool parse_hex(const char **text, uint64_t *value)
{
    return parse_digits(text, 16, value);
}

char *next_line(char **rest)
{
    char *line = *rest;
    if (!*line)
        return NULL;
    char *end = strchrnul(line, '\n');
    *rest = *end ? end + 1 : end;
    while (end > line && end[-1] == '\r')
        end--;
    *end = '\0';
    return line;
}

void text_add_shell_word(struct text *text, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%";
    if (*word && !word[strspn(word, plain)])
        return text_add(text, word);
    text_add(text, "'");
    for (; *word; word++)
        text_add_bytes(text, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    text_add(text, "'");
}
