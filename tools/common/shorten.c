#include "shorten.h"

#include "terminal.h"

#define ELLIPSIS "..."

/* Replaces what is inside the outermost pairs of one kind of bracket. */
static void collapse(struct text *out, const char *name, char open, char close)
{
    size_t depth = 0;
    for (const char *at = name; *at; at++) {
        size_t literal = starts_with(at, "operator")
                             ? strlen("operator") + strspn(at + strlen("operator"), "<>-=")
                             : 0;
        if (literal) {
            text_add_bytes(out, at, depth ? 0 : literal);
            at += literal - 1;
        } else if (*at == open && !depth++) {
            /* Rust names start with a bracket, around the part that matters most. */
            bool keeps = at == name && open == '<';
            text_add_bytes(out, at, 1);
            text_add(out, keeps || at[1] == close ? "" : ELLIPSIS);
            depth -= keeps;
        } else if (*at == close && depth ? !--depth : !depth) {
            text_add_bytes(out, at, 1);
        }
    }
}

void add_shortened(struct text *out, const char *name, size_t width)
{
    static const char anonymous[] = "(anonymous namespace)::";
    if (display_width(name) > width && starts_with(name, anonymous))
        name += strlen(anonymous);
    SCOPED_TEXT no_templates = {0};
    SCOPED_TEXT no_parameters = {0};
    if (display_width(name) > width) {
        collapse(&no_templates, name, '<', '>');
        name = text_string(&no_templates);
    }
    if (display_width(name) > width) {
        collapse(&no_parameters, name, '(', ')');
        name = text_string(&no_parameters);
    }
    size_t full = display_width(name), room = width - MIN(width, strlen(ELLIPSIS));
    if (full <= width)
        return text_add(out, name);
    /* The end of a name says more than its start. */
    size_t head = room / 3;
    const char *tail = name + bytes_within(name, full - (room - head));
    while (display_width(tail) > room - head)
        utf8_next(&tail);
    text_add_bytes(out, name, bytes_within(name, head));
    text_add(out, ELLIPSIS);
    text_add(out, tail);
}
