#include "line_changes.h"

#include "libsample/analysis/select/pattern.h"

static sp_error *fill_lines(const void *context, int side, const struct compared_profile *entry,
                            id_vec *keys)
{
    const struct line_match *match = context;
    SCOPED(int_map_free) struct int_map key_of_line = {0};
    vec_each (line, &match->lines)
        if (line->lines[side])
            TRY(int_map_put(&key_of_line, id_pair(line->function, (uint32_t)line->lines[side]),
                            (size_t)(line - match->lines.items)));
    for (size_t i = 0; i < entry->functions.count; i++) {
        uint32_t key =
            int_map_get(&key_of_line, id_pair(entry->functions.items[i],
                                              (uint32_t)entry->stacks.frames.items[i].line));
        TRY(vec_push(keys, key == SP_NONE ? (uint32_t)match->lines.count : key));
    }
    return NULL;
}

sp_error *changes_by_line(const struct comparison *comparison, const char *regex,
                          const struct source_paths *paths, struct warnings *warnings,
                          struct line_changes *result)
{
    struct line_match *match = &result->match;
    SCOPED(pattern_free) struct pattern pattern = {0};
    TRY(pattern_compile(&pattern, regex));
    SCOPED_MEMORY id_vec functions = {0};
    for (uint32_t i = 0; i < comparison->functions.count; i++)
        if (pattern_matches_row(&pattern, &comparison->functions.items[i].row))
            TRY(vec_push(&functions, i));
    TRY(pattern_check(&pattern));
    TRY(lines_match(match, comparison, &functions, paths));
    if (!functions.count)
        return error_no_match(regex, &comparison->sides[NEW].profiles.items[0].stacks.selection);
    if (!match->lines.count)
        return error_argument("the code matching '%s' has no line numbers; build with -g", regex);
    if (match->is_inferred)
        TRY(warn(
            warnings, "lines-inferred",
            "source is missing or changed, so lines were matched by position, cost and callees"));
    struct frame_keys keys = {match->lines.count, fill_lines, .context = match};
    TRY(changes_by_key(comparison, keys, NULL, &result->changes));
    TRY(warn_of_unverified_sources(warnings, &match->sources[BASE]));
    return warn_of_sources(warnings, &match->sources[NEW]);
}

sp_error *changes_of_all_lines(const struct comparison *comparison,
                               const struct source_paths *paths, struct line_changes *result)
{
    struct line_match *match = &result->match;
    SCOPED_MEMORY id_vec functions = {0};
    SCOPED_MEMORY id_vec ends = {0};
    for (uint32_t i = 0; i < comparison->functions.count; i++)
        TRY(vec_push(&functions, i));
    TRY(lines_match(match, comparison, &functions, paths));
    vec_each (line, &match->lines)
        if (line == vec_last(&match->lines) || line[1].function != line->function)
            TRY(vec_push(&ends, (uint32_t)(line + 1 - match->lines.items)));
    struct frame_keys keys = {match->lines.count, fill_lines, match, ends};
    return changes_by_key(comparison, keys, NULL, &result->changes);
}

void line_changes_free(struct line_changes *result)
{
    line_match_free(&result->match);
    vec_free(&result->changes);
}
