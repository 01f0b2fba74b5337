#include "pattern.h"

#include "disambiguation.h"

#include "libsample/base/suggestions.h"
#include "libsample/profile/conventions.h"

#define METACHARACTERS "\\^$.[|()*+?{"

sp_error *pattern_compile(struct pattern *pattern, const char *text)
{
    *pattern = (struct pattern){text, .is_substring = text && !strpbrk(text, METACHARACTERS)};
    sp_error *error = text && !pattern->is_substring ? re2_compile(text, &pattern->re2) : NULL;
    if (!error || sp_error_kind_of(error) != SP_ERROR_ARGUMENT)
        return error;
    pattern->error = error_context(error, "'%s' is not a valid pattern", text);
    return NULL;
}

sp_error *pattern_check(struct pattern *pattern)
{
    return TAKE(pattern->error);
}

void pattern_free(struct pattern *pattern)
{
    re2_release(&pattern->re2);
    sp_error_free(TAKE(pattern->error));
}

/* Records that the text turned out to be a name, so its syntax does not matter. Returns true. */
static bool accept_as_name(struct pattern *pattern)
{
    if (pattern->error && sp_error_kind_of(pattern->error) == SP_ERROR_ARGUMENT)
        sp_error_free(TAKE(pattern->error));
    return true;
}

bool pattern_matches(struct pattern *pattern, const char *name)
{
    if (!pattern->text || pattern->is_substring)
        return pattern->text && strstr(name, pattern->text);
    if (equal(name, pattern->text))
        return accept_as_name(pattern);
    enum re2_result result = pattern->re2 ? re2_search(pattern->re2, name) : RE2_NO_MATCH;
    if (result == RE2_TOO_COMPLEX) {
        re2_release(&pattern->re2);
        pattern->error = error_limit("'%s' is too complex to match; use fewer nested repetitions",
                                     pattern->text);
    }
    return result == RE2_MATCH;
}

bool pattern_matches_function(struct pattern *pattern, const char *name, const char *system_name)
{
    bool matches = pattern_matches(pattern, name);
    if (matches || !pattern->text || !is_shared_code_name(name, system_name))
        return matches;
    for (size_t size; !matches && (size = next_shared_name(&name)); name += size) {
        SCOPED_MEMORY char *member = strndup(name, size);
        matches = member && pattern_matches(pattern, member);
    }
    return matches;
}

bool pattern_is_full_name(struct pattern *pattern, const sp_function *function, const char *library)
{
    const char *start = pattern->text, *end;
    for (; (start = strstr(start, "^\\Q")) && (end = strstr(start, "\\E$")); start = end) {
        start += strlen("^\\Q");
        SCOPED_MEMORY char *quoted = strndup(start, (size_t)(end - start));
        if (quoted && is_full_name_of(quoted, function, library))
            return true;
    }
    return is_full_name_of(pattern->text, function, library) && accept_as_name(pattern);
}

bool pattern_matches_row(struct pattern *pattern, const struct row *row)
{
    sp_function function = {row_plain_name(row), row->system_name, row->file, row->line};
    const char *rest = starts_with(row->system_name, pattern->text)
                           ? row->system_name + strlen(pattern->text)
                           : NULL;
    if ((rest && (!*rest || starts_with(rest, SCOPE_MARK))) || equal(pattern->text, row->name))
        return accept_as_name(pattern);
    return pattern_matches_function(pattern, function.name, function.system_name) ||
           pattern_is_full_name(pattern, &function, row->library);
}

void add_pattern_for(struct text *pattern, const struct row *row)
{
    SCOPED_TEXT exact = {0};
    SCOPED(pattern_free) struct pattern compiled = {0};
    text_add(&exact, "^");
    for (const char *at = row->name; *at; at++)
        text_printf(&exact, "%s%c", strchr(METACHARACTERS, *at) ? "\\" : "", *at);
    text_add(&exact, "$");
    /* A name that no expression matches, such as a huge one, still matches as itself. */
    bool is_usable = !row->plain_name &&
                     succeeded(pattern_compile(&compiled, text_string(&exact))) &&
                     pattern_matches(&compiled, row->name);
    text_add(pattern, is_usable ? text_string(&exact) : row->name);
}

void describe_no_match(struct text *message, const char *pattern, const struct selection *selection)
{
    SCOPED_TEXT wanted = {0};
    for (const char *at = pattern; *at; at++)
        text_add_bytes(&wanted, at, !strchr("^$\\*+?", *at));
    struct suggestions suggestions = {.wanted = text_string(&wanted)};
    struct id_list functions = selected_functions(selection);
    for (size_t i = 0; i < functions.count; i++)
        suggestions_offer(&suggestions,
                          sp_profile_function(selection->profile, id_at(functions, i)).name);
    text_printf(message, "no function matches '%s'", pattern);
    suggestions_describe(&suggestions, message);
}

sp_error *error_no_match(const char *pattern, const struct selection *selection)
{
    SCOPED_TEXT message = {0};
    describe_no_match(&message, pattern, selection);
    return error_argument("%s", text_string(&message));
}
