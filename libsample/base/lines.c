#include "lines.h"

#include <iconv.h>

#define UTF8_MARK "\xef\xbb\xbf"
#define REPLACEMENT "\xef\xbf\xbd"

/* Without a mark, UTF-16 shows by the zero in every other byte of its ASCII. */
static bool is_utf16(struct bytes bytes, bool *big_endian)
{
    *big_endian = bytes_start_with(bytes, "\xfe\xff") || (bytes.size && !bytes.data[0]);
    if (bytes_start_with(bytes, "\xfe\xff") || bytes_start_with(bytes, "\xff\xfe"))
        return true;
    struct cursor in = cursor_over(bytes, *big_endian);
    for (int i = 0; i < 4; i++) {
        uint16_t unit = cursor_u16(&in);
        if (unit < '\t' || unit > '~')
            return false;
    }
    return true;
}

static sp_error *from_utf16(byte_vec *bytes, bool big_endian)
{
    /* A unit, or an odd last byte, becomes at most three bytes. */
    size_t left = bytes->count, room = (left / 2 + 1) * 3;
    SCOPED_MEMORY byte_vec utf8 = {0};
    TRY(vec_reserve(&utf8, room));
    iconv_t converter = iconv_open("UTF-8", big_endian ? "UTF-16BE" : "UTF-16LE");
    if (converter == (iconv_t)-1)
        return error_system("cannot convert from UTF-16");
    char *in = (char *)bytes->items, *out = (char *)utf8.items;
    while (iconv(converter, &in, &left, &out, &room) == (size_t)-1) {
        /* Half a character, as at the end of a cut file, must not cost the rest. */
        size_t skipped = MIN(left, sizeof(uint16_t));
        in += skipped;
        left -= skipped;
        out = mempcpy(out, REPLACEMENT, strlen(REPLACEMENT));
        room -= strlen(REPLACEMENT);
    }
    iconv_close(converter);
    bytes->count = 0;
    return vec_append(bytes, utf8.items, (size_t)(out - (char *)utf8.items));
}

sp_error *decode_text(byte_vec *bytes)
{
    bool big_endian;
    if (is_utf16(bytes_of(bytes), &big_endian))
        TRY(from_utf16(bytes, big_endian));
    TRY(vec_push(bytes, 0));
    size_t mark = bytes_start_with(bytes_of(bytes), UTF8_MARK) ? strlen(UTF8_MARK) : 0;
    if (mark)
        memmove(bytes->items, bytes->items + mark, bytes->count - mark);
    bytes->count -= mark + 1;
    return NULL;
}

sp_error *copy_text(struct bytes bytes, byte_vec *copy)
{
    TRY(vec_append(copy, bytes.data, bytes.size));
    return decode_text(copy);
}

char *lines_next(struct lines *lines)
{
    char *line = lines->at, *end = line;
    if (line >= lines->end)
        return NULL;
    lines->has_nul = false;
    for (; (end += strcspn(end, "\r\n")) < lines->end && !*end; end++)
        lines->has_nul = true;
    size_t returns = strspn(end, "\r");
    lines->at = end + (end[returns] == '\n' ? returns + 1 : 1);
    lines->number++;
    while (end > line && (end[-1] == ' ' || end[-1] == '\t' || end[-1] == '\x1a'))
        end--;
    *end = '\0';
    /* Files that were joined keep their marks. */
    return starts_with(line, UTF8_MARK) ? line + strlen(UTF8_MARK) : line;
}
