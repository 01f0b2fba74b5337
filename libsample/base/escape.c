#include "escape.h"

/* Where escaped text goes: a stream or a string. */
struct sink {
    FILE *stream;
    struct text *text;
};

static void emit(const struct sink *sink, const char *data, size_t size)
{
    if (sink->text)
        text_add_bytes(sink->text, data, size);
    else
        fwrite_unlocked(data, 1, size, sink->stream);
}

/* The escape sequence for a printable ASCII character, or NULL if it needs none. */
static const char *replacement(char character, enum escape kind, char buffer[8])
{
    static const char *const special[] = {
        [ESCAPE_PLAIN] = "", [ESCAPE_JSON] = "\"\\",  [ESCAPE_SCRIPT] = "\"\\<>&",
        [ESCAPE_CSV] = "\"", [ESCAPE_XML] = "<>&\"'", [ESCAPE_MARKDOWN] = "\\`*_[]<>|&~@#$!",
    };
    if (!strchr(special[kind], character))
        return NULL;
    const char *format =
        kind == ESCAPE_CSV                                                             ? "\"%c"
        : kind == ESCAPE_XML || (kind == ESCAPE_MARKDOWN && strchr("<>&@", character)) ? "&#%d;"
        : kind == ESCAPE_SCRIPT && strchr("<>&", character)                            ? "\\u%04x"
                                                                                       : "\\%c";
    snprintf(buffer, 8, format, character);
    return buffer;
}

static void escape(const struct sink *sink, const char *name, enum escape kind)
{
    bool is_json = kind == ESCAPE_JSON || kind == ESCAPE_SCRIPT;
    bool is_formula =
        kind == ESCAPE_CSV && *skip_blanks(name) && strchr("=+-@", *skip_blanks(name));
    bool quoted = is_json || (kind == ESCAPE_CSV && strpbrk(name, ",\";"));
    emit(sink, "\"", quoted);
    emit(sink, "'", is_formula);
    const char *pending = name;
    char buffer[8];
    while (*name) {
        if ((*name >= 'a' && *name <= 'z') || (*name >= '0' && *name <= ':')) {
            name++;
            continue;
        }
        const char *start = name, *escaped = NULL;
        uint32_t character = utf8_next(&name);
        bool unprintable = character == UTF8_INVALID || is_control(character);
        if (!unprintable && (character >= 0x80 || !(escaped = replacement(*start, kind, buffer))))
            continue;
        emit(sink, pending, (size_t)(start - pending));
        pending = name;
        if (escaped)
            emit(sink, escaped, strlen(escaped));
        else if (is_json && character != UTF8_INVALID)
            emit(sink, buffer,
                 (size_t)snprintf(buffer, sizeof buffer, "\\u%04x", character & 0xffff));
        else
            for (; start < name; start++)
                emit(sink, buffer,
                     (size_t)snprintf(buffer, sizeof buffer, is_json ? "\\\\x%02x" : "\\x%02x",
                                      (unsigned char)*start));
    }
    emit(sink, pending, (size_t)(name - pending));
    emit(sink, "\"", quoted);
}

void text_add_escaped(struct text *text, const char *name, enum escape kind)
{
    escape(&(struct sink){.text = text}, name, kind);
}

void put_escaped(FILE *stream, const char *name, enum escape kind)
{
    escape(&(struct sink){.stream = stream}, name, kind);
}
