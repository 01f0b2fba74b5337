#include "text_lines.h"

sp_error *text_lines_split(byte_vec *decoded, struct text_lines *lines)
{
    bool is_unended = ends_mid_line(bytes_of(decoded));
    struct lines source = lines_of(decoded);
    for (char *line; (line = lines_next(&source));) {
        line += strspn(line, " \t");
        if (source.has_nul)
            bad_lines_add(&lines->bad, source.number, line, "contains a NUL byte");
        else if (*line)
            TRY(vec_push(&lines->list, (struct text_line){line, source.number}));
    }
    lines->unended = is_unended ? source.number : 0;
    return NULL;
}

void text_lines_free(struct text_lines *lines)
{
    vec_free(&lines->list);
}

void reject_line(struct text_lines *lines, const char *cause)
{
    const struct text_line *line = &lines->list.items[lines->next - 1];
    bad_lines_add(&lines->bad, line->number, line->text, cause);
}

sp_error *error_at_line(const struct text_lines *lines, sp_error *error)
{
    return lines->next ? error_context(error, "line %zu", lines->list.items[lines->next - 1].number)
                       : error;
}

const char *match_form(const char *text, const char *form, int64_t *numbers)
{
    for (; *(form = skip_blanks(form)); form++) {
        text = skip_blanks(text);
        if (*form != '#') {
            if (*text++ != *form)
                return NULL;
            continue;
        }
        bool is_negative = *text == '-';
        uint64_t number;
        text += is_negative;
        if (!parse_decimal(&text, &number) || number > INT64_MAX)
            return NULL;
        *numbers++ = is_negative ? -(int64_t)number : (int64_t)number;
    }
    return skip_blanks(text);
}

/* gperftools begins its warnings with a percent sign. */
bool is_comment_line(const char *line)
{
    return *line == '#' || starts_with(line, "%warn");
}

bool first_line_is(struct bytes start, bool (*test)(const char *line))
{
    SCOPED_MEMORY byte_vec copy = {0};
    if (!succeeded(copy_text(start, &copy)))
        return false;
    struct lines lines = lines_of(&copy);
    for (const char *line; (line = lines_next(&lines));)
        if (*(line = skip_blanks(line)) && !is_comment_line(line))
            return test(line);
    return false;
}
