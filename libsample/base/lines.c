#include "lines.h"

#include <errno.h>
#include <iconv.h>

/* iconv takes the byte order from the BOM, and drops the BOM. */
static sp_error *convert_utf16(byte_vec *bytes)
{
    /* A two-byte code unit becomes at most three bytes. */
    size_t left = bytes->count, room = left / 2 * 3;
    SCOPED_MEMORY byte_vec utf8 = {0};
    TRY(vec_reserve(&utf8, room));
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (converter == (iconv_t)-1)
        return error_system("cannot convert from UTF-16");
    char *in = (char *)bytes->items, *out = (char *)utf8.items;
    /* EINVAL means an incomplete last character, which any prefix of a file can have. */
    bool is_invalid = iconv(converter, &in, &left, &out, &room) == (size_t)-1 && errno != EINVAL;
    iconv_close(converter);
    if (is_invalid)
        return error_format("invalid UTF-16 at byte %zu; save the file as UTF-8",
                            bytes->count - left);
    bytes->count = 0;
    return vec_append(bytes, utf8.items, (size_t)(out - (char *)utf8.items));
}

sp_error *decode_text(byte_vec *bytes)
{
    struct bytes raw = bytes_of(bytes);
    if (bytes_start_with(raw, "\xfe\xff") || bytes_start_with(raw, "\xff\xfe"))
        TRY(convert_utf16(bytes));
    TRY(vec_push(bytes, 0));
    size_t bom = bytes_start_with(bytes_of(bytes), UTF8_BOM) ? strlen(UTF8_BOM) : 0;
    if (bom)
        memmove(bytes->items, bytes->items + bom, bytes->count - bom);
    bytes->count -= bom + 1;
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
    /* Concatenated files can have a BOM at the start of any line. */
    return starts_with(line, UTF8_BOM) ? line + strlen(UTF8_BOM) : line;
}
