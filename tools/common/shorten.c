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

static void add_shortened_name(struct text *out, const char *name, size_t width)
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

/* Where the " (...)" starts that tells a row from its namesakes; NULL if the name has none. */
static const char *distinction_in(const char *name)
{
    size_t depth = 0;
    for (const char *at = name + strlen(name); ends_with(name, ")") && at-- > name;) {
        depth += *at == ')';
        if (*at == '(' && !--depth)
            return at > name + 1 && at[-1] == ' ' ? at - 1 : NULL;
    }
    return NULL;
}

void add_shortened(struct text *out, const char *name, size_t width)
{
    enum { NARROWEST_FOR_BOTH = 20 };
    const char *distinction = distinction_in(name);
    if (!distinction || display_width(name) <= width || width < NARROWEST_FOR_BOTH)
        return add_shortened_name(out, name, width);
    SCOPED_TEXT plain = {0};
    SCOPED_TEXT inside = {0};
    text_add_bytes(&plain, name, (size_t)(distinction - name));
    text_add_bytes(&inside, distinction + strlen(" ("), strlen(distinction) - strlen(" ()"));
    size_t room = width - strlen(" ()"), start = out->chars.count;
    add_shortened_name(out, text_string(&plain),
                       room - MIN(display_width(text_string(&inside)), room / 3));
    room -= display_width(text_string(out) + start);
    text_add(out, " (");
    add_shortened_name(out, text_string(&inside), room);
    text_add(out, ")");
    out->failed |= plain.failed || inside.failed;
}
