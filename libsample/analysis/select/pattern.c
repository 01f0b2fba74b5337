#include "pattern.h"

#include "namesakes.h"

#include "libsample/profile/conventions.h"

#include <ctype.h>

enum {
    SUGGESTIONS = 3,
    LONGEST_COMPARED = 64,
    LONGEST_SEARCHED = 400,
    LONGEST_OWN_PATTERN = 16384,
    MOST_OWN_REPEATS = 500,
};

static sp_error *posix_compile(regex_t *compiled, const char *text)
{
    int status = regcomp(compiled, text, REG_EXTENDED | REG_NOSUB);
    if (!status)
        return NULL;
    char cause[128];
    regerror(status, compiled, cause, sizeof cause);
    return error_argument("%s", cause);
}

static sp_error *compile_as(struct pattern *pattern, const char *text, bool as_re2)
{
    return as_re2 ? re2_compile(text, &pattern->re2) : posix_compile(&pattern->posix, text);
}

sp_error *pattern_compile(struct pattern *pattern, const char *text)
{
    if (!text)
        return NULL;
    pattern->is_literal = !strpbrk(text, "\\^$.[]|()*+?{}");
    bool as_re2 = is_written_for_re2(text);
    sp_error *error = pattern->is_literal ? NULL : compile_as(pattern, text, as_re2);
    if (error && !succeeded(compile_as(pattern, text, !as_re2)))
        return error_context(error, "'%s' is not a valid pattern", text);
    sp_error_free(error);
    pattern->text = text;
    return NULL;
}

bool pattern_compile_own(struct pattern *pattern, struct text *text, const char *source)
{
    if (!*source)
        return true;
    /* Matching takes time by the square of the repeats that are under way at once. */
    size_t repeats = 0;
    for (const char *at = source; *at; at++) {
        repeats += strchr("*+?", *at) != NULL;
        if (*at == '{' || *at == ',')
            repeats += MIN(strtoul(at + 1, NULL, 10), (size_t)MOST_OWN_REPEATS);
    }
    /* The limit ends nested assertions, which RE2 does not have. */
    text_printf(text, "(*LIMIT_MATCH=100)^(?:%s)$", source);
    if (text->failed || text->chars.count >= LONGEST_OWN_PATTERN || repeats >= MOST_OWN_REPEATS ||
        !succeeded(re2_compile(text_string(text), &pattern->re2)))
        return false;
    pattern->text = text_string(text);
    return true;
}

void pattern_free(struct pattern *pattern)
{
    if (pattern->text && !pattern->is_literal && !pattern->re2)
        regfree(&pattern->posix);
    re2_release(&pattern->re2);
    pattern->text = NULL;
}

bool pattern_matches(const struct pattern *pattern, const char *name)
{
    if (!pattern->text || pattern->is_literal)
        return pattern->text && strstr(name, pattern->text);
    if (equal(name, pattern->text))
        return true;
    return pattern->re2 ? re2_matches(pattern->re2, name)
                        : regexec(&pattern->posix, name, 0, NULL, 0) == 0;
}

bool pattern_matches_function(const struct pattern *pattern, const char *name,
                              const char *system_name)
{
    bool matches = pattern_matches(pattern, name);
    if (matches || !pattern->text || !names_shared_code(name, system_name))
        return matches;
    for (size_t size; !matches && (size = next_shared_name(&name)); name += size) {
        SCOPED_MEMORY char *member = strndup(name, size);
        matches = member && pattern_matches(pattern, member);
    }
    return matches;
}

bool pattern_matches_row(const struct pattern *pattern, const struct row *row)
{
    sp_function function = {row_plain_name(row), row->system_name, row->file, row->line};
    const char *rest = starts_with(row->system_name, pattern->text)
                           ? row->system_name + strlen(pattern->text)
                           : NULL;
    return pattern_matches_function(pattern, function.name, function.system_name) ||
           (rest && (!*rest || starts_with(rest, SCOPE_MARK))) || equal(pattern->text, row->name) ||
           is_full_name_of(pattern->text, &function, row->library);
}

static sp_error *check_pattern(const char *text)
{
    SCOPED_PATTERN pattern = {0};
    return pattern_compile(&pattern, text);
}

void add_pattern_for(struct text *pattern, const struct row *row)
{
    if (row->plain_name && succeeded(check_pattern(row->name)))
        return text_add(pattern, row->name);
    text_add(pattern, "^");
    for (const char *at = row_plain_name(row); *at; at++)
        text_printf(pattern, "%s%c", strchr("\\^$.[|()*+?{", *at) ? "\\" : "", *at);
    text_add(pattern, "$");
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
