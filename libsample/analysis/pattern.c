#include "pattern.h"

#include <ctype.h>

enum {
    SUGGESTIONS = 3,
    LONGEST_COMPARED = 64,
    LONGEST_SEARCHED = 400,
    LONGEST_OWN_PATTERN = 16384
};

sp_error *pattern_compile(struct pattern *pattern, const char *text)
{
    if (!text)
        return NULL;
    pattern->is_literal = !strpbrk(text, "\\^$.[]|()*+?{}");
    int status =
        pattern->is_literal ? 0 : regcomp(&pattern->compiled, text, REG_EXTENDED | REG_NOSUB);
    if (status) {
        char cause[128];
        regerror(status, &pattern->compiled, cause, sizeof cause);
        return error_argument("'%s' is not a valid pattern: %s", text, cause);
    }
    pattern->text = text;
    return NULL;
}

bool pattern_compile_own(struct pattern *pattern, struct text *text, const char *source)
{
    if (!*source)
        return true;
    size_t groups = 0, repeats = 0;
    text_add(text, "^(");
    for (const char *at = source; *at; at++) {
        if (*at == '{' || (*at == '\\' && (!at[1] || (at[1] >= '0' && at[1] <= '9'))))
            return false;
        groups += *at == '(';
        repeats += *at == '+' && at > source && strchr(")+*?", at[-1]);
        if (starts_with(at, "\\d"))
            text_add(text, "[0-9]");
        else
            text_add_bytes(text, at, *at == '\\' ? 2 : 1);
        at += starts_with(at, "(?:") ? 2 : *at == '\\';
    }
    text_add(text, ")$");
    return !text->failed && text->chars.count < LONGEST_OWN_PATTERN && groups < 100 &&
           repeats < 5 && succeeded(pattern_compile(pattern, text_string(text)));
}

void pattern_free(struct pattern *pattern)
{
    if (pattern->text && !pattern->is_literal)
        regfree(&pattern->compiled);
    pattern->text = NULL;
}

bool pattern_matches(const struct pattern *pattern, const char *name)
{
    if (!pattern->text || pattern->is_literal)
        return pattern->text && strstr(name, pattern->text);
    return equal(name, pattern->text) || regexec(&pattern->compiled, name, 0, NULL, 0) == 0;
}

bool pattern_matches_row(const struct pattern *pattern, const struct row *row)
{
    return pattern_matches(pattern, row->name) || equal(pattern->text, row->system_name);
}

/* The fewest edits, whatever the case, that make `wanted` a part of `name`. */
static size_t distance_within(const char *wanted, size_t size, const char *name)
{
    size_t costs[LONGEST_COMPARED + 1], best = size;
    for (size_t i = 0; i <= size; i++)
        costs[i] = i;
    for (size_t at = 0; name[at] && at < LONGEST_SEARCHED; at++) {
        size_t diagonal = 0;
        for (size_t i = 1; i <= size; i++) {
            size_t replaced = diagonal + (tolower((unsigned char)wanted[i - 1]) !=
                                          tolower((unsigned char)name[at]));
            diagonal = costs[i];
            costs[i] = MIN(replaced, MIN(costs[i], costs[i - 1]) + 1);
        }
        best = MIN(best, costs[size]);
    }
    return best;
}

void describe_no_match(struct text *message, const char *pattern, const struct selection *selection)
{
    char wanted[LONGEST_COMPARED];
    size_t size = 0;
    for (const char *at = pattern; *at && size < sizeof wanted; at++)
        if (!strchr("^$\\*+?", *at))
            wanted[size++] = *at;
    struct {
        const char *name;
        size_t score;
    } nearest[SUGGESTIONS + 1] = {0};
    struct id_list functions = selected_functions(selection);
    for (size_t i = 0; i < functions.count; i++) {
        const char *name = sp_profile_function(selection->profile, id_at(functions, i)).name;
        size_t distance = distance_within(wanted, size, name), at = 0,
               score = distance * LONGEST_SEARCHED + strnlen(name, LONGEST_SEARCHED);
        while (at < SUGGESTIONS && nearest[at].name && nearest[at].name != name &&
               nearest[at].score <= score)
            at++;
        if (2 * distance > size || at == SUGGESTIONS || nearest[at].name == name)
            continue;
        memmove(&nearest[at + 1], &nearest[at], (SUGGESTIONS - at) * sizeof *nearest);
        nearest[at].name = name;
        nearest[at].score = score;
    }
    text_printf(message, "no function matches '%s'", pattern);
    for (size_t i = 0; i < SUGGESTIONS && nearest[i].name; i++)
        text_printf(message, "%s'%.100s'", i ? ", " : "; near names: ", nearest[i].name);
}

sp_error *error_no_match(const char *pattern, const struct selection *selection)
{
    SCOPED_TEXT message = {0};
    describe_no_match(&message, pattern, selection);
    return error_argument("%s", text_string(&message));
}
