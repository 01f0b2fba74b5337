#include "terminal.h"

#include <locale.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

enum { DEFAULT_WIDTH = 80, MIN_WIDTH = 20 };

struct terminal terminal_of(FILE *stream)
{
    if (!isatty(fileno(stream)))
        return (struct terminal){stream, SIZE_MAX, false};
    struct winsize size = {0};
    ioctl(fileno(stream), TIOCGWINSZ, &size);
    const char *no_colour = getenv("NO_COLOR"), *kind = getenv("TERM"),
               *columns = getenv("COLUMNS");
    size_t width = size.ws_col ? size.ws_col : columns ? strtoul(columns, NULL, 10) : 0;
    return (struct terminal){stream, width ? MAX(width, (size_t)MIN_WIDTH) : DEFAULT_WIDTH,
                             !(no_colour && *no_colour) && !(kind && equal(kind, "dumb"))};
}

void set_style(const struct terminal *terminal, enum style style)
{
    static const char *const codes[] = {"0", "1", "2", "1;31", "33", "32"};
    if (terminal->has_colour)
        fprintf(terminal->stream, "\033[%sm", codes[style]);
}

enum style style_for_share(double percent)
{
    return percent >= HOT_PERCENT ? STYLE_HOT : percent >= WARM_PERCENT ? STYLE_WARM : STYLE_NONE;
}

static size_t character_width(uint32_t character)
{
    if (character < 0x300)
        return 1;
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    if (!utf8)
        return 2;
    locale_t before = uselocale(utf8);
    int width = wcwidth((wchar_t)character);
    uselocale(before);
    freelocale(utf8);
    return width < 0 ? 1 : (size_t)width;
}

size_t display_width(const char *text)
{
    size_t width = 0;
    while (*text)
        width += character_width(utf8_next(&text));
    return width;
}

size_t bytes_within(const char *text, size_t width)
{
    const char *end = text;
    for (const char *next = text; *next; end = next) {
        size_t needed = character_width(utf8_next(&next));
        if (needed > width)
            break;
        width -= needed;
    }
    return (size_t)(end - text);
}

size_t bytes_of_line(const char *text, size_t width)
{
    size_t size = bytes_within(text, width);
    const char *space = text[size] ? memrchr(text, ' ', size + 1) : NULL;
    return space && space > text ? (size_t)(space - text) : size;
}

void print_indented(const struct terminal *terminal, size_t indent, enum style style,
                    const char *format, ...)
{
    SCOPED_TEXT raw = {0};
    SCOPED_TEXT line = {0};
    TEXT_ADD_ARGUMENTS(&raw, format);
    text_add_escaped(&line, text_string(&raw), ESCAPE_PLAIN);
    set_style(terminal, style);
    size_t width = terminal->width;
    indent = MIN(indent, width / 2);
    for (const char *rest = text_string(&line); *rest; width = terminal->width - indent) {
        size_t size = bytes_of_line(rest, width);
        fwrite(rest, 1, size, terminal->stream);
        rest = skip_blanks(rest + size);
        if (*rest)
            fprintf(terminal->stream, "\n%*s", (int)indent, "");
    }
    set_style(terminal, STYLE_NONE);
    fputc('\n', terminal->stream);
}
