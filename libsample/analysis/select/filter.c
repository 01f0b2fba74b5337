#include "filter.h"

#include "label_filter.h"
#include "ownership.h"
#include "pattern.h"
#include "selector.h"
#include "slowest.h"
#include "time_range.h"

#include "libsample/profile/conventions.h"

#include <stdio.h>

/* What a frame can match: the user's patterns, the profile's drop_frames, and system code. */
enum { FOCUS, IGNORE, HIDE, SHOW, PATTERN_COUNT, DROP = PATTERN_COUNT, SYSTEM };
#define BIT(index) (1u << (index))

struct location_match {
    size_t first_line; /* drop_frames removes the lines before it */
    bool drops_callees, is_dropped;
    unsigned matches;
    bool is_hidden, is_truncation;
};

struct filtering {
    const struct filters *filters;
    const sp_profile *profile;
    struct pattern patterns[PATTERN_COUNT];
    struct ownership ownership;
    unsigned full_names; /* a bit for each pattern that may be a disambiguated name */
    unsigned *of_function, *of_mapping; /* a bit for each pattern that matches */
    struct location_match *of_location;
    struct selector selector;
    id_vec selected; /* by location: its id in the selection */
    VEC(sp_line) lines;
    id_vec stack;
};

static void filtering_free(struct filtering *filtering)
{
    for (size_t i = 0; i < PATTERN_COUNT; i++)
        pattern_free(&filtering->patterns[i]);
    ownership_free(&filtering->ownership);
    free(filtering->of_function);
    free(filtering->of_mapping);
    free(filtering->of_location);
    selector_free(&filtering->selector);
    vec_free(&filtering->selected);
    vec_free(&filtering->lines);
    vec_free(&filtering->stack);
}

/* As in pprof, drop_frames is matched against a name without its parameters. */
static void without_parameters(const char *name, char *bare, size_t size)
{
    const char *end = name += *name == '.';
    while (*(end = strchrnul(end, '(')) &&
           (starts_with(end, "(anonymous namespace)") ||
            (end - name >= 8 && starts_with(end - 8, "operator()"))))
        end++;
    snprintf(bare, size, "%.*s", (int)(end - name), name);
}

/* pprof anchors drop_frames and keep_frames. `text` holds the anchored form. */
static sp_error *compile_anchored(struct pattern *pattern, struct text *text, const char *source)
{
    text_printf(text, "^(%s)$", source);
    TRY(text_check(text));
    return pattern_compile(pattern, *source ? text_string(text) : NULL);
}

/* Initializes `of_function`. A bad pattern in the profile must not keep it from opening. */
static sp_error *find_dropped_functions(struct filtering *filtering, struct warnings *warnings)
{
    sp_header header = sp_profile_header(filtering->profile);
    size_t count = sp_profile_function_count(filtering->profile);
    SCOPED_TEXT drop_text = {0}, keep_text = {0};
    SCOPED(pattern_free) struct pattern drop = {0}, keep = {0};
    TRY(allocate(filtering->of_function, count));
    TRY(compile_anchored(&drop, &drop_text, header.drop_frames));
    TRY(compile_anchored(&keep, &keep_text, header.keep_frames));
    for (sp_function_id id = 0; drop.text && id < count; id++) {
        char bare[1024];
        without_parameters(sp_profile_function(filtering->profile, id).name, bare, sizeof bare);
        if (*bare && pattern_matches(&drop, bare) && !pattern_matches(&keep, bare))
            filtering->of_function[id] = BIT(DROP);
    }
    if (succeeded(pattern_check(&drop)) && succeeded(pattern_check(&keep)))
        return NULL;
    memset(filtering->of_function, 0, count * sizeof *filtering->of_function);
    return warn(warnings, "drop-frames",
                "the profile's drop_frames pattern is invalid or too complex, so it is ignored");
}

static unsigned matches_of(struct filtering *filtering, const char *text, const char *system_name)
{
    unsigned matches = 0;
    for (unsigned i = FOCUS; i <= SHOW; i++)
        if (*text && pattern_matches_function(&filtering->patterns[i], text, system_name))
            matches |= BIT(i);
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

/* Disambiguated names and JIT code depend on the function and its library together. */
static unsigned line_matches(struct filtering *filtering, const sp_location *location, size_t line)
{
    sp_function_id id = location->lines[line].function;
    unsigned matches = filtering->of_function[id] | mapping_matches(filtering, location);
    if (!filtering->full_names && !filtering->ownership.has_jit)
        return matches;
    sp_function function = sp_profile_function(filtering->profile, id);
    const char *library = mapping_path(filtering->profile, location->mapping);
    for (unsigned i = FOCUS; i <= SHOW; i++)
        if (filtering->full_names & BIT(i) &&
            pattern_is_full_name(&filtering->patterns[i], &function, library))
            matches |= BIT(i);
    return matches |
           (is_runtime_jit_code(&filtering->ownership, &function, library) ? BIT(SYSTEM) : 0);
}

static struct location_match match_location(struct filtering *filtering, sp_location location)
{
    struct location_match match = {.matches = mapping_matches(filtering, &location)};
    for (size_t i = location.line_count; i-- > 0 && !match.drops_callees;) {
        match.drops_callees = filtering->of_function[location.lines[i].function] & BIT(DROP);
        match.is_dropped = match.drops_callees && i + 1 == location.line_count;
        match.first_line = match.drops_callees && !match.is_dropped ? i + 1 : 0;
    }
    match.is_hidden =
        location.line_count || filtering->filters->show || !is_shown(filtering, match.matches);
    for (size_t i = match.first_line; i < location.line_count; i++) {
        unsigned of_line = line_matches(filtering, &location, i);
        match.matches |= of_line;
        match.is_hidden &= !is_shown(filtering, of_line);
        match.is_truncation =
            equal(sp_profile_function(filtering->profile, location.lines[i].function).name,
                  FRAME_TRUNCATED);
    }
    return match;
}

static sp_error *match_profile(struct filtering *filtering, unsigned *matched)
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
    TRY(allocate(filtering->of_location, sp_profile_location_count(profile)));
    for (sp_mapping_id id = 0; id < sp_profile_mapping_count(profile); id++) {
        const char *file = sp_profile_mapping(profile, id).file;
        filtering->of_mapping[id] = matches_of(filtering, file, "") |
                                    (mine && is_system_library(ownership, file) ? BIT(SYSTEM) : 0);
    }
    for (sp_function_id id = 0; id < sp_profile_function_count(profile); id++) {
        sp_function function = sp_profile_function(profile, id);
        filtering->of_function[id] |=
            matches_of(filtering, function.name, function.system_name) |
            matches_of(filtering, function.file, "") |
            (mine && is_system_function(ownership, &function) ? BIT(SYSTEM) : 0);
    }
    for (sp_location_id id = 0; id < sp_profile_location_count(profile); id++) {
        filtering->of_location[id] = match_location(filtering, sp_profile_location(profile, id));
        *matched |= filtering->of_location[id].matches;
    }
    return NULL;
}

static sp_error *add_location(struct filtering *filtering, sp_location_id id)
{
    uint32_t *selected = &filtering->selected.items[id];
    if (*selected == SP_NONE) {
        sp_location location = sp_profile_location(filtering->profile, id);
        const struct location_match *match = &filtering->of_location[id];
        filtering->lines.count = 0;
        for (size_t i = match->first_line; i < location.line_count; i++)
            if (is_shown(filtering, line_matches(filtering, &location, i)))
                TRY(vec_push(&filtering->lines, location.lines[i]));
        location.line_count = filtering->lines.count;
        TRY(selector_add_location(&filtering->selector, location, filtering->lines.items,
                                  selected));
    }
    return vec_push(&filtering->stack, *selected);
}

/* Frames are dropped only below the first one that is kept, so that no stack becomes empty. */
static void drop_frames(const struct filtering *filtering, sp_sample *sample)
{
    bool has_root = false;
    for (size_t i = sample->depth; i-- > 0;) {
        const struct location_match *match = &filtering->of_location[sample->stack[i]];
        if (match->drops_callees && has_root) {
            sample->stack += i + match->is_dropped;
            sample->depth -= i + match->is_dropped;
            return;
        }
        has_root |= !match->drops_callees;
    }
}

static sp_error *filter_sample(struct filtering *filtering, sp_sample sample, uint32_t index)
{
    const struct filters *filters = filtering->filters;
    drop_frames(filtering, &sample);
    unsigned matches = 0;
    bool any_shown = !sample.depth && !filters->show;
    for (size_t i = 0; i < sample.depth; i++) {
        const struct location_match *match = &filtering->of_location[sample.stack[i]];
        matches |= match->matches;
        any_shown |= !match->is_hidden && !(match->is_truncation && filters->mine);
    }
    if (matches & BIT(IGNORE))
        return NULL;
    if ((filters->focus && !(matches & BIT(FOCUS))) || (filters->show && !(matches & BIT(SHOW))))
        return vec_push(&filtering->selector.selection->unfocused, index);
    /* A sample without any user code stays, so that `mine` keeps the total. Its stack is then
     * empty, or [truncated] if that may hide some. */
    bool is_foreign = !any_shown && filters->mine && !filters->show && !(matches & BIT(HIDE));
    filtering->stack.count = 0;
    for (size_t i = 0; i < sample.depth; i++) {
        const struct location_match *match = &filtering->of_location[sample.stack[i]];
        /* Native frames may be missing below an interpreter's, which are then known callers. */
        bool is_gap = filters->mine && match->is_truncation && i + 1 < sample.depth;
        if (!match->is_hidden && !is_gap)
            TRY(add_location(filtering, sample.stack[i]));
    }
    sample.stack = filtering->stack.items;
    sample.depth = filtering->stack.count;
    return any_shown || is_foreign
               ? selector_add_sample(&filtering->selector, sample,
                                     &filtering->selector.selection->of_original.items[index])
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
    SCOPED_MEMORY bool *ignored = NULL;
    TRY(allocate(ignored, sp_profile_labels_count(profile)));
    TRY(vec_extend_to(&selection->passes_labels, sp_profile_labels_count(profile)));
    bool *passes = selection->passes_labels.items;
    if (filters->tag_focus)
        TRY(label_filter_apply(filters->tag_focus, "tagfocus", profile, warnings, passes));
    if (filters->tag_ignore)
        TRY(label_filter_apply(filters->tag_ignore, "tagignore", profile, warnings, ignored));
    for (sp_labels_id id = 0; id < sp_profile_labels_count(profile); id++)
        passes[id] = (passes[id] || !filters->tag_focus) && !ignored[id];
    if (filters->slowest > 0)
        TRY(slowest_apply(filters->slowest, warnings, selection));
    for (size_t i = 0; i < sp_profile_sample_count(profile); i++) {
        sp_sample sample = original_sample(selection, i);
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
    *selection = selection_of_all(profile);
    if (!filters_are_set(filters) && !*sp_profile_header(profile).drop_frames)
        return NULL;
    SCOPED(filtering_free) struct filtering filtering = {.filters = filters, .profile = profile};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        TRY(pattern_compile(&filtering.patterns[i], texts[i]));
    struct time_range range;
    TRY(time_range_resolve(filters->time, profile, &range));
    TRY(find_dropped_functions(&filtering, warnings));
    unsigned matched = 0;
    TRY(match_profile(&filtering, &matched));
    for (unsigned i = 0; i < COUNT_OF(texts); i++) {
        TRY(error_with_code(pattern_check(&filtering.patterns[i]), names[i]));
        if (!texts[i] || matched & BIT(i))
            continue;
        SCOPED_TEXT message = {0};
        describe_no_match(&message, texts[i], selection);
        TRY(warn_because(warnings, "no-match", names[i], "%s", text_string(&message)));
    }
    TRY(ids_reset(&filtering.selected, sp_profile_location_count(profile)));
    TRY(selector_start(&filtering.selector, profile, selection));
    selection->is_mine = filters->mine;
    if (filters->time)
        TRY(time_range_apply(range, warnings, selection));
    return filter_samples(&filtering, warnings);
}
