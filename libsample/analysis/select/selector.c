/* A profile interns its strings, so the keys here contain pointers. */
#include "selector.h"

static sp_error *select_mappings(struct selector *selector)
{
    struct selection *selection = selector->selection;
    SCOPED(interner_free) struct interner distinct = {0};
    for (sp_mapping_id id = 0; id < sp_profile_mapping_count(selection->profile); id++) {
        sp_mapping mapping = sp_profile_mapping(selection->profile, id);
        uint64_t key[] = {mapping.start,
                          mapping.limit,
                          mapping.offset,
                          (uintptr_t)mapping.file,
                          (uintptr_t)mapping.build_id,
                          mapping.flags};
        uint32_t position;
        TRY(intern(&distinct, key, sizeof key, &position));
        if (position == selection->mappings.count)
            TRY(vec_push(&selection->mappings, id));
        TRY(vec_push(&selector->first_mapping, selection->mappings.items[position]));
    }
    return NULL;
}

sp_error *selector_start(struct selector *selector, const sp_profile *profile,
                         struct selection *selection)
{
    *selection = (struct selection){.profile = profile, .is_partial = true};
    selector->selection = selection;
    TRY(ids_reset(&selector->first_function, sp_profile_function_count(profile)));
    TRY(vec_extend_to(&selector->has_labels, sp_profile_labels_count(profile)));
    TRY(ids_reset(&selection->of_original, sp_profile_sample_count(profile)));
    return select_mappings(selector);
}

static sp_error *select_function(struct selector *selector, sp_function_id id)
{
    struct selection *selection = selector->selection;
    sp_function function = sp_profile_function(selection->profile, id);
    uint64_t key[] = {(uintptr_t)function.name, (uintptr_t)function.system_name,
                      (uintptr_t)function.file, (uint64_t)function.start_line};
    uint32_t position;
    TRY(intern(&selector->distinct_functions, key, sizeof key, &position));
    if (position == selection->functions.count)
        TRY(vec_push(&selection->functions, id));
    selector->first_function.items[id] = selection->functions.items[position];
    return NULL;
}

static bool same_location(const sp_location *a, const sp_location *b)
{
    bool same = a->address == b->address && a->mapping == b->mapping && a->folded == b->folded &&
                a->line_count == b->line_count;
    for (size_t i = 0; same && i < a->line_count; i++)
        same = a->lines[i].function == b->lines[i].function &&
               a->lines[i].line == b->lines[i].line && a->lines[i].column == b->lines[i].column;
    return same;
}

sp_error *selector_add_location(struct selector *selector, sp_location location, sp_line *lines,
                                sp_location_id *id)
{
    struct selection *selection = selector->selection;
    if (location.mapping != SP_NONE)
        location.mapping = selector->first_mapping.items[location.mapping];
    uint64_t hash = hash_int(hash_int(location.address) + location.mapping);
    for (size_t i = 0; i < location.line_count; i++) {
        sp_line *line = &lines[i];
        if (selector->first_function.items[line->function] == SP_NONE)
            TRY(select_function(selector, line->function));
        line->function = selector->first_function.items[line->function];
        hash = hash_int(hash ^ id_pair(line->function, (uint32_t)line->line));
    }
    location.lines = lines;
    id_table_each_match (match, &selector->location_index, hash)
        if (same_location(&selection->locations.items[match.id], &location)) {
            *id = match.id;
            return NULL;
        }
    *id = (sp_location_id)selection->locations.count;
    TRY(allocated(location.lines = arena_copy(&selection->arena, location.lines,
                                              location.line_count * sizeof *location.lines)));
    TRY(id_table_insert(&selector->location_index, hash, *id));
    return vec_push(&selection->locations, location);
}

sp_error *selector_add_sample(struct selector *selector, sp_sample sample, uint32_t *id)
{
    struct selection *selection = selector->selection;
    size_t stack_size = sample.depth * sizeof *sample.stack,
           width = sp_profile_metric_count(selection->profile);
    uint64_t hash = hash_bytes(sample.stack, stack_size, sample.labels);
    id_table_each_match (match, &selector->sample_index, hash) {
        const sp_sample *known = &selection->samples.items[match.id];
        if (known->depth != sample.depth || known->labels != sample.labels ||
            (stack_size && memcmp(known->stack, sample.stack, stack_size) != 0))
            continue;
        *id = match.id;
        int64_t *sums = (int64_t *)known->values; /* in the arena */
        for (size_t i = 0; i < width; i++)
            TRY(add_checked(&sums[i], sample.values[i]));
        return NULL;
    }
    *id = (uint32_t)selection->samples.count;
    if (!selector->has_labels.items[sample.labels])
        TRY(vec_push(&selection->labels, sample.labels));
    selector->has_labels.items[sample.labels] = true;
    sample.stack = arena_copy(&selection->arena, sample.stack, stack_size);
    sample.values = arena_copy(&selection->arena, sample.values, width * sizeof *sample.values);
    TRY(allocated(sample.stack && sample.values));
    TRY(id_table_insert(&selector->sample_index, hash, selection->samples.count));
    return vec_push(&selection->samples, sample);
}

void selector_free(struct selector *selector)
{
    vec_free(&selector->first_mapping);
    vec_free(&selector->first_function);
    vec_free(&selector->has_labels);
    interner_free(&selector->distinct_functions);
    id_table_free(&selector->location_index);
    id_table_free(&selector->sample_index);
}
