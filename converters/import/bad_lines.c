#include "bad_lines.h"

enum { QUOTED_CHARACTERS = 80 };

void bad_lines_add(struct bad_lines *bad, size_t number, const char *text, const char *cause)
{
    if (bad->count++)
        return;
    bad->first_number = number;
    bad->first_text = text;
    bad->first_cause = cause;
}

static void add_quotation(struct text *message, const char *line)
{
    text_add(message, "'");
    for (int i = 0; i < QUOTED_CHARACTERS && *line; i++) {
        uint32_t character = utf8_next(&line);
        if (character == '\t')
            character = ' ';
        text_add_utf8(message,
                      character == UTF8_INVALID || is_control(character) ? '?' : character);
    }
    text_add(message, *line ? "...'" : "'");
}

sp_error *bad_lines_report(const struct bad_lines *bad, const struct conversion *conversion,
                           sp_profile *profile)
{
    bool has_samples = sp_profile_sample_count(profile) > 0;
    if (!bad->count)
        return has_samples ? NULL : error_format("the file contains no samples");
    SCOPED_TEXT first = {0};
    text_printf(&first, "line %zu %s: ", bad->first_number, bad->first_cause);
    add_quotation(&first, skip_blanks(bad->first_text));
    TRY(text_check(&first));
    if (!has_samples)
        return error_format("no sample can be read; %s", text_string(&first));
    return warning_add(profile, conversion->run.text, "unread-lines",
                       "skipped %zu unreadable line%s; %s", bad->count, bad->count == 1 ? "" : "s",
                       text_string(&first));
}

bool ends_mid_line(struct bytes text)
{
    return text.size && !strchr("\r\n\x1a", text.data[text.size - 1]);
}

sp_error *warn_of_unended_line(const struct conversion *conversion, sp_profile *profile,
                               size_t number)
{
    return warning_add(profile, conversion->run.text, "unended-line",
                       "line %zu, the last, has no line ending; the file may be truncated", number);
}
