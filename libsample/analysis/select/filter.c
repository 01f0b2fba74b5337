#include "filter.h"
#include "selector.h"

#include "label_filter.h"
#include "namesakes.h"
#include "ownership.h"
#include "time_range.h"

#include "libsample/profile/conventions.h"

#include <stdio.h>

enum { FOCUS, IGNORE, HIDE, SHOW, DROP, KEEP, PATTERN_COUNT, SYSTEM = PATTERN_COUNT };
#define BIT(index) (1u << (index))

struct location_verdict {
    size_t first_line; /* lines before it are cut by drop_frames */
    bool cuts_callees, is_dropped;
    unsigned matches;
    bool is_hidden, is_marker;
};

struct filtering {
    const struct filters *filters;
    const sp_profile *profile;
    struct pattern patterns[PATTERN_COUNT];
    struct text own_patterns[2];
    struct label_filter tag_focus, tag_ignore;
    struct ownership ownership;
    unsigned full_names; /* a bit for each pattern that may be a namesake's name, pasted whole */
    unsigned *of_function, *of_mapping; /* a bit for each pattern that matches */
    struct location_verdict *of_location;
    unsigned matched;
    struct selector selector;
    id_vec selected; /* by location: its id in the selection */
    VEC(sp_line) lines;
    id_vec stack;
};

static void filtering_free(struct filtering *filtering)
{
    for (size_t i = 0; i < PATTERN_COUNT; i++)
        pattern_free(&filtering->patterns[i]);
    text_free(&filtering->own_patterns[0]);
    text_free(&filtering->own_patterns[1]);
    label_filter_free(&filtering->tag_focus);
    label_filter_free(&filtering->tag_ignore);
    ownership_free(&filtering->ownership);
    free(filtering->of_function);
    free(filtering->of_mapping);
    free(filtering->of_location);
    selector_free(&filtering->selector);
    vec_free(&filtering->selected);
    vec_free(&filtering->lines);
    vec_free(&filtering->stack);
}

/* drop_frames sees a name without its parameters. */
static void without_parameters(const char *name, char *bare, size_t size)
{
    const char *end = name += *name == '.';
    while (*(end = strchrnul(end, '(')) &&
           (starts_with(end, "(anonymous namespace)") ||
            (end - name >= 8 && starts_with(end - 8, "operator()"))))
        end++;
    snprintf(bare, size, "%.*s", (int)(end - name), name);
}

static unsigned matches_of(const struct filtering *filtering, const char *text,
                           const char *system_name)
{
    unsigned matches = 0;
    for (unsigned i = FOCUS; i <= SHOW; i++)
        matches |= *text && pattern_matches_function(&filtering->patterns[i], text, system_name)
                       ? BIT(i)
                       : 0;
    return matches;
}

static bool is_shown(const struct filtering *filtering, unsigned matches)
{
    return !(matches & (BIT(HIDE) | BIT(SYSTEM))) &&
           (!filtering->filters->show || matches & BIT(SHOW));
}

static unsigned mapping_matches(const struct filtering *filtering, const sp_location *location)
{
    return location->mapping == SP_NONE ? 0 : filtering->of_mapping[location->mapping];
}

/* Some answers depend on the function and its library together. */
static unsigned line_matches(const struct filtering *filtering, const sp_location *location,
                             size_t line)
{
    sp_function_id id = location->lines[line].function;
    unsigned matches = filtering->of_function[id] | mapping_matches(filtering, location);
    if (!filtering->full_names && !filtering->ownership.has_jit)
        return matches;
    sp_function function = sp_profile_function(filtering->profile, id);
    const char *library = location->mapping == SP_NONE
                              ? ""
                              : sp_profile_mapping(filtering->profile, location->mapping).file;
    for (unsigned i = FOCUS; i <= SHOW; i++)
        if (filtering->full_names & BIT(i) &&
            is_full_name_of(filtering->patterns[i].text, &function, library))
            matches |= BIT(i);
    return matches |
           (is_runtimes_jit_code(&filtering->ownership, &function, library) ? BIT(SYSTEM) : 0);
}

static struct location_verdict judge_location(const struct filtering *filtering,
                                              sp_location location)
{
    struct location_verdict verdict = {.matches = mapping_matches(filtering, &location)};
    for (size_t i = location.line_count; i-- > 0 && !verdict.cuts_callees;) {
        verdict.cuts_callees = filtering->of_function[location.lines[i].function] & BIT(DROP);
        verdict.is_dropped = verdict.cuts_callees && i + 1 == location.line_count;
        verdict.first_line = verdict.cuts_callees && !verdict.is_dropped ? i + 1 : 0;
    }
    verdict.is_hidden =
        location.line_count || filtering->filters->show || !is_shown(filtering, verdict.matches);
    for (size_t i = verdict.first_line; i < location.line_count; i++) {
        unsigned own = line_matches(filtering, &location, i);
        verdict.matches |= own;
        verdict.is_hidden &= !is_shown(filtering, own);
        verdict.is_marker =
            equal(sp_profile_function(filtering->profile, location.lines[i].function).name,
                  FRAME_TRUNCATED);
    }
    return verdict;
}

static sp_error *judge(struct filtering *filtering)
{
    const sp_profile *profile = filtering->profile;
    bool mine = filtering->filters->mine;
    const struct ownership *ownership = &filtering->ownership;
    if (mine)
        TRY(ownership_of(profile, &filtering->ownership));
    for (unsigned i = FOCUS; i <= SHOW; i++)
        if (filtering->patterns[i].text && strstr(filtering->patterns[i].text, " ("))
            filtering->full_names |= BIT(i);
    TRY(allocate(filtering->of_mapping, sp_profile_mapping_count(profile)));
    TRY(allocate(filtering->of_function, sp_profile_function_count(profile)));
    TRY(allocate(filtering->of_location, sp_profile_location_count(profile)));
    for (sp_mapping_id id = 0; id < sp_profile_mapping_count(profile); id++) {
        const char *file = sp_profile_mapping(profile, id).file;
        filtering->of_mapping[id] = matches_of(filtering, file, "") |
                                    (mine && is_system_library(ownership, file) ? BIT(SYSTEM) : 0);
    }
    for (sp_function_id id = 0; id < sp_profile_function_count(profile); id++) {
        sp_function function = sp_profile_function(profile, id);
        char bare[1024];
        without_parameters(function.name, bare, sizeof bare);
        bool drops = *bare && pattern_matches(&filtering->patterns[DROP], bare) &&
                     !pattern_matches(&filtering->patterns[KEEP], bare);
        filtering->of_function[id] =
            matches_of(filtering, function.name, function.system_name) |
            matches_of(filtering, function.file, "") | (drops ? BIT(DROP) : 0) |
            (mine && is_system_function(ownership, &function) ? BIT(SYSTEM) : 0);
    }
    for (sp_location_id id = 0; id < sp_profile_location_count(profile); id++) {
        filtering->of_location[id] = judge_location(filtering, sp_profile_location(profile, id));
        filtering->matched |= filtering->of_location[id].matches;
    }
    return NULL;
}

static sp_error *add_location(struct filtering *filtering, sp_location_id id)
{
    uint32_t *known = &filtering->selected.items[id];
    if (*known == SP_NONE) {
        sp_location location = sp_profile_location(filtering->profile, id);
        const struct location_verdict *verdict = &filtering->of_location[id];
        filtering->lines.count = 0;
        for (size_t i = verdict->first_line; i < location.line_count; i++)
            if (verdict->is_hidden || is_shown(filtering, line_matches(filtering, &location, i)))
                TRY(vec_push(&filtering->lines, location.lines[i]));
        location.lines = filtering->lines.items;
        location.line_count = filtering->lines.count;
        TRY(selector_add_location(&filtering->selector, location, known));
    }
    return vec_push(&filtering->stack, *known);
}

/* Frames to drop are spared until a first one to keep, so that no stack vanishes. */
static void drop_frames(const struct filtering *filtering, sp_sample *sample)
{
    bool has_root = false;
    for (size_t i = sample->depth; i-- > 0;) {
        const struct location_verdict *verdict = &filtering->of_location[sample->stack[i]];
        if (verdict->cuts_callees && has_root) {
            sample->stack += i + verdict->is_dropped;
            sample->depth -= i + verdict->is_dropped;
            return;
        }
        has_root |= !verdict->cuts_callees;
    }
}

static sp_error *filter_sample(struct filtering *filtering, sp_sample sample, uint32_t index)
{
    const struct filters *filters = filtering->filters;
    drop_frames(filtering, &sample);
    unsigned matches = 0;
    bool any_shown = !sample.depth && !filters->show;
    for (size_t i = 0; i < sample.depth; i++) {
        const struct location_verdict *verdict = &filtering->of_location[sample.stack[i]];
        matches |= verdict->matches;
        any_shown |= !verdict->is_hidden && !(verdict->is_marker && filters->mine);
    }
    if (matches & BIT(IGNORE))
        return NULL;
    if ((filters->focus && !(matches & BIT(FOCUS))) || (filters->show && !(matches & BIT(SHOW))))
        return vec_push(&filtering->selector.selection->missed, index);
    /* Time with none of the user's code above it is still time. */
    bool keeps_leaf = !any_shown && filters->mine && !filters->show && !(matches & BIT(HIDE));
    filtering->stack.count = 0;
    for (size_t i = 0; i < sample.depth; i++)
        if (!filtering->of_location[sample.stack[i]].is_hidden || (keeps_leaf && i == 0))
            TRY(add_location(filtering, sample.stack[i]));
    sample.stack = filtering->stack.items;
    sample.depth = filtering->stack.count;
    return any_shown || keeps_leaf
               ? selector_add_sample(&filtering->selector, sample,
                                     &filtering->selector.selection->of_source.items[index])
               : NULL;
}

static bool has_any_value(const sp_profile *profile, const sp_sample *sample)
{
    size_t metric = sp_profile_metric_count(profile);
    while (metric && !sample->values[metric - 1])
        metric--;
    return metric > 0;
}

static sp_error *filter_samples(struct filtering *filtering, struct warnings *warnings)
{
    const struct filters *filters = filtering->filters;
    const sp_profile *profile = filtering->profile;
    struct selection *selection = filtering->selector.selection;
    bool any_focused = false, any_ignored = false;
    TRY(vec_extend_to(&selection->passes_labels, sp_profile_labels_count(profile)));
    bool *passes = selection->passes_labels.items;
    for (sp_labels_id id = 0; id < sp_profile_labels_count(profile); id++) {
        bool focused = label_filter_matches(&filtering->tag_focus, profile, id),
             ignored = label_filter_matches(&filtering->tag_ignore, profile, id);
        passes[id] = (focused || !filters->tag_focus) && !ignored;
        any_focused |= focused;
        any_ignored |= ignored;
    }
    if (filters->tag_focus && !any_focused)
        TRY(warn_because(warnings, "no-match", "tagfocus", "no label matches '%s'",
                         filters->tag_focus));
    if (filters->tag_ignore && !any_ignored)
        TRY(warn_because(warnings, "no-match", "tagignore", "no label matches '%s'",
                         filters->tag_ignore));
    for (size_t i = 0; i < sp_profile_sample_count(profile); i++) {
        sp_sample sample = source_sample(selection, i);
        if (passes[sample.labels] && (!filters->time || has_any_value(profile, &sample)))
            TRY(filter_sample(filtering, sample, (uint32_t)i));
    }
    return NULL;
}

sp_error *filters_apply(const struct filters *filters, const sp_profile *profile,
                        struct warnings *warnings, struct selection *selection)
{
    static const char *const names[] = {"focus", "ignore", "hide", "show"};
    const char *texts[] = {filters->focus, filters->ignore, filters->hide, filters->show};
    sp_header header = sp_profile_header(profile);
    *selection = selection_of_all(profile);
    if (!filters_are_set(filters) && !*header.drop_frames)
        return NULL;
    SCOPED(filtering_free) struct filtering filtering = {.filters = filters, .profile = profile};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        TRY(error_with_code(pattern_compile(&filtering.patterns[i], texts[i]), names[i]));
    struct time_range range;
    TRY(time_range_parse(filters->time, &range));
    TRY(label_filter_parse(&filtering.tag_focus, filters->tag_focus));
    TRY(label_filter_parse(&filtering.tag_ignore, filters->tag_ignore));
    if (!pattern_compile_own(&filtering.patterns[KEEP], &filtering.own_patterns[0],
                             header.keep_frames) ||
        !pattern_compile_own(&filtering.patterns[DROP], &filtering.own_patterns[1],
                             header.drop_frames))
        TRY(warn(warnings, "drop-frames",
                 "the profile asks for frames to be dropped by a pattern that cannot be used here, "
                 "so they are shown"));
    TRY(judge(&filtering));
    for (unsigned i = 0; i < COUNT_OF(texts); i++) {
        if (!texts[i] || filtering.matched & BIT(i))
            continue;
        SCOPED_TEXT message = {0};
        describe_no_match(&message, texts[i], selection);
        TRY(warn_because(warnings, "no-match", names[i], "%s", text_string(&message)));
    }
    TRY(ids_reset(&filtering.selected, sp_profile_location_count(profile)));
    TRY(selector_start(&filtering.selector, profile, selection));
    if (filters->time)
        TRY(time_range_apply(range, warnings, selection));
    return filter_samples(&filtering, warnings);
}
