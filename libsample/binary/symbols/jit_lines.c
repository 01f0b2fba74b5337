#include "jit_lines.h"

#include "libsample/base/text.h"

#include <ctype.h>

enum { ENTRY_PREFIX_SIZE = 16, RECORD_ALIGNMENT = 8, ELF_HEADER_SIZE = 64 };

#define FILE_SCHEME "file://"

/* Whether `in` holds just `count` entries with names of this length, and padding. */
static bool has_names_of_length(struct cursor in, uint64_t count, size_t length)
{
    for (; count && !in.failed; count--) {
        cursor_take(&in, ENTRY_PREFIX_SIZE + length);
        if (cursor_u8(&in))
            return false;
    }
    if (in.failed || in.left >= RECORD_ALIGNMENT)
        return false;
    return !in.left || !cursor_uint(&in, in.left);
}

/* Removes ":NUMBER" from the end of the first `length` characters. 0 if that is not there. */
static size_t without_number(const char *name, size_t length)
{
    size_t end = length;
    while (end && isdigit((unsigned char)name[end - 1]))
        end--;
    return end && end < length && name[end - 1] == ':' ? end - 1 : 0;
}

/* The script in "FUNCTION SCRIPT:LINE:COLUMN", if every entry's name is as long; or else empty.
 * Both FUNCTION and SCRIPT may contain spaces. */
static struct bytes common_script(const char *name, struct cursor entries, uint64_t count)
{
    size_t end = without_number(name, without_number(name, strlen(name)));
    for (size_t start = end; start; start--)
        if (name[start - 1] == ' ' && has_names_of_length(entries, count, end - start))
            return (struct bytes){(const uint8_t *)name + start, end - start};
    return (struct bytes){0};
}

static struct bytes read_file_name(struct cursor *in, struct bytes script)
{
    if (!script.size) {
        const char *name = cursor_string(in);
        return (struct bytes){(const uint8_t *)name, strlen(name)};
    }
    struct bytes name = cursor_take(in, script.size);
    cursor_u8(in);
    /* An intact name may be that of another script, whose function was inlined. */
    return memchr(name.data, 0, name.size) ? script : name;
}

/* An ES module is named by its URL. */
static sp_error *intern_path(struct interner *strings, struct bytes name, const char **path)
{
    SCOPED_TEXT text = {0};
    bool is_url = bytes_start_with(name, FILE_SCHEME "/");
    for (size_t at = is_url ? strlen(FILE_SCHEME) : 0; at < name.size; at++) {
        const uint8_t *next = name.data + at;
        uint8_t byte = *next;
        if (is_url && byte == '%' && name.size - at > 2 && isxdigit(next[1]) && isxdigit(next[2])) {
            byte = (uint8_t)strtoul((char[]){(char)next[1], (char)next[2], 0}, NULL, 16);
            at += 2;
        }
        text_add_bytes(&text, &byte, 1);
    }
    TRY(text_check(&text));
    return intern_copy(strings, text_string(&text), path);
}

/* V8 and LLVM add the size of the header that `perf inject` puts before the code; Java does not. */
static void drop_header_size(struct jit_line *lines, size_t count)
{
    if (lines[0].offset < ELF_HEADER_SIZE || ends_with(lines[0].file, ".java"))
        return;
    for (size_t i = 0; i < count; i++)
        lines[i].offset -= ELF_HEADER_SIZE;
}

/* V8 marks interpreted and baseline code as KIND:~NAME and KIND:^NAME. Their tables count bytes of
 * bytecode, and not of the machine code. */
static bool has_bytecode_offsets(const char *name)
{
    const char *after_kind = name + strcspn(name, ": ");
    return starts_with(after_kind, ":~") || starts_with(after_kind, ":^");
}

sp_error *jit_lines_read(struct cursor in, struct jit_code code, struct interner *strings,
                         jit_line_vec *lines)
{
    uint64_t count = has_bytecode_offsets(code.name) ? 0 : cursor_u64(&in);
    size_t first = lines->count;
    struct bytes script = common_script(code.name, in, count), previous = {0};
    struct jit_line line = {.file = ""};
    for (uint64_t left = count; left; left--) {
        line.offset = cursor_u64(&in) - code.start;
        line.line = cursor_u32(&in);
        cursor_u32(&in); /* the column */
        struct bytes name = read_file_name(&in, script);
        if (in.failed || line.offset > code.size + ELF_HEADER_SIZE) {
            lines->count = first;
            return NULL;
        }
        /* The format abbreviates the previous entry's name as 0xff. */
        bool is_repeated = (name.size == 1 && name.data[0] == 0xff) ||
                           (previous.size && name.size == previous.size &&
                            memcmp(name.data, previous.data, name.size) == 0);
        if (!is_repeated)
            TRY(intern_path(strings, previous = name, &line.file));
        TRY(vec_push(lines, line));
    }
    if (!count)
        return NULL;
    qsort(lines->items + first, count, sizeof *lines->items, compare_leading_u64);
    drop_header_size(lines->items + first, count);
    return NULL;
}
