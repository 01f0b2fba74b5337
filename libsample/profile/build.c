#include "build.h"

#include "model.h"

sp_error *sp_profile_new(sp_profile **result)
{
    SCOPED_PROFILE *profile = NULL;
    uint32_t empty;
    *result = NULL;
    TRY(allocate(profile, 1));
    TRY(intern_string(&profile->strings, "", &empty));
    TRY(intern(&profile->label_sets, "", 0, &empty));
    *result = TAKE(profile);
    return NULL;
}

void sp_profile_free(sp_profile *profile)
{
    if (!profile)
        return;
    interner_free(&profile->strings);
    interner_free(&profile->label_sets);
    interner_free(&profile->source_strings);
    arena_free(&profile->arena);
    void *arrays[] = {
        profile->metrics.items,         profile->mappings.items,
        profile->functions.items,       profile->locations.items,
        profile->samples.items,         profile->values.items,
        profile->sources.items,         profile->comments.items,
        profile->mapping_index.slots,   profile->function_index.slots,
        profile->location_index.slots,  profile->sample_index.slots,
        profile->source_index.slots,    profile->comment_index.slots,
        profile->mapping_ids.items,     profile->function_ids.items,
        profile->location_ids.items,    profile->unknown_fields.items,
        profile->packed_timeline.items, profile->moments.items,
    };
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        free(arrays[i]);
    free(profile);
}

/* Finds `entry` among `count` entries by its bytes, or else indexes it as number `count`. */
static sp_error *index_entry(struct id_table *index, const void *items, size_t count,
                             const void *entry, size_t size, uint32_t *id)
{
    const char *entries = items;
    while (index->count < count)
        TRY(id_table_insert(index, hash_bytes(entries + index->count * size, size, 0),
                            index->count));
    uint64_t hash = hash_bytes(entry, size, 0);
    id_table_each_match (match, index, hash)
        if (memcmp(entries + match.id * size, entry, size) == 0) {
            *id = match.id;
            return NULL;
        }
    *id = (uint32_t)count;
    return id_table_insert(index, hash, count);
}

#define ADD_UNIQUE(vec, index, entry, id)                                                \
    do {                                                                                 \
        TRY(vec_reserve(vec, (vec)->count + 1));                                         \
        TRY(index_entry(index, (vec)->items, (vec)->count, entry, sizeof *(entry), id)); \
        if (*(id) == (vec)->count)                                                       \
            (vec)->items[(vec)->count++] = *(entry);                                     \
    } while (0)

sp_error *sp_profile_set_header(sp_profile *profile, const sp_header *header)
{
    struct header_entry entry = {
        .time_ns = header->time_ns, .duration_ns = header->duration_ns, .period = header->period};
    TRY(intern_string(&profile->strings, header->period_type, &entry.period_type.name));
    TRY(intern_string(&profile->strings, header->period_unit, &entry.period_type.unit));
    TRY(intern_string(&profile->strings, header->default_metric, &entry.default_metric));
    TRY(intern_string(&profile->strings, header->drop_frames, &entry.drop_frames));
    TRY(intern_string(&profile->strings, header->keep_frames, &entry.keep_frames));
    TRY(intern_string(&profile->strings, header->doc_url, &entry.doc_url));
    profile->header = entry;
    return NULL;
}

sp_error *sp_profile_add_metric(sp_profile *profile, const char *name, const char *unit)
{
    struct metric_entry entry;
    TRY(intern_string(&profile->strings, name, &entry.name));
    TRY(intern_string(&profile->strings, unit, &entry.unit));
    size_t width = profile->metrics.count;
    TRY(vec_reserve(&profile->metrics, width + 1));
    TRY(vec_extend_to(&profile->values, profile->samples.count * (width + 1)));
    for (size_t i = profile->samples.count; i-- > 0;) {
        int64_t *row = profile->values.items + i * (width + 1);
        memmove(row, profile->values.items + i * width, width * sizeof *row);
        row[width] = 0;
    }
    return vec_push(&profile->metrics, entry);
}

sp_error *sp_profile_add_mapping(sp_profile *profile, const sp_mapping *mapping, sp_mapping_id *id)
{
    struct mapping_entry entry = {.start = mapping->start,
                                  .limit = mapping->limit,
                                  .offset = mapping->offset,
                                  .flags = mapping->flags};
    TRY(intern_string(&profile->strings, mapping->file, &entry.file));
    TRY(intern_string(&profile->strings, mapping->build_id, &entry.build_id));
    ADD_UNIQUE(&profile->mappings, &profile->mapping_index, &entry, id);
    return NULL;
}

sp_error *profile_add_function(sp_profile *profile, const struct function_entry *entry,
                               sp_function_id *id)
{
    ADD_UNIQUE(&profile->functions, &profile->function_index, entry, id);
    return NULL;
}

sp_error *sp_profile_add_function(sp_profile *profile, const sp_function *function,
                                  sp_function_id *id)
{
    struct function_entry entry = {.start_line = function->start_line};
    TRY(intern_string(&profile->strings, function->name, &entry.name));
    TRY(intern_string(&profile->strings, function->system_name, &entry.system_name));
    TRY(intern_string(&profile->strings, function->file, &entry.file));
    return profile_add_function(profile, &entry, id);
}

static uint64_t hash_location(const struct location_entry *location)
{
    uint64_t hash = hash_int(location->address) + location->mapping;
    for (size_t i = 0; i < location->line_count; i++)
        hash = hash_int(hash ^
                        id_pair(location->lines[i].function, (uint32_t)location->lines[i].line));
    return hash_int(hash);
}

void profile_prefetch_locations(const sp_profile *profile, const struct location_entry *entries,
                                size_t count)
{
    const struct location_entry *found[LOCATION_BATCH];
    size_t found_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct id_probe probe = {&profile->location_index,
                                 .hash = (uint32_t)hash_location(&entries[i])};
        probe.slot = probe.hash;
        if (id_probe_next(&probe))
            __builtin_prefetch(found[found_count++] = &profile->locations.items[probe.id]);
    }
    for (size_t i = 0; i < found_count; i++)
        __builtin_prefetch(found[i]->lines);
}

sp_error *profile_add_location(sp_profile *profile, struct location_entry entry, sp_location_id *id)
{
    struct id_table *index = &profile->location_index;
    while (index->count < profile->locations.count)
        TRY(id_table_insert(index, hash_location(&profile->locations.items[index->count]),
                            index->count));
    uint64_t hash = hash_location(&entry);
    id_table_each_match (match, index, hash)
        if (same_location(&profile->locations.items[match.id], &entry)) {
            *id = match.id;
            return NULL;
        }
    entry.lines = arena_copy(&profile->arena, entry.lines, entry.line_count * sizeof *entry.lines);
    TRY(allocated(entry.lines));
    TRY(vec_reserve(&profile->locations, profile->locations.count + 1));
    TRY(id_table_insert(index, hash, profile->locations.count));
    *id = (uint32_t)profile->locations.count;
    return vec_push(&profile->locations, entry);
}

sp_error *sp_profile_add_location(sp_profile *profile, const sp_location *location,
                                  sp_location_id *id)
{
    if (location->mapping != SP_NONE && location->mapping >= profile->mappings.count)
        return error_argument("a location refers to mapping %u, which does not exist",
                              location->mapping);
    if (location->line_count > UINT32_MAX)
        return error_limit("a location has more than 2^32 lines");
    for (size_t i = 0; i < location->line_count; i++)
        if (location->lines[i].function >= profile->functions.count)
            return error_argument("a location refers to function %u, which does not exist",
                                  location->lines[i].function);
    struct location_entry entry = {location->address, location->lines,
                                   (uint32_t)location->line_count, location->mapping,
                                   location->folded};
    return profile_add_location(profile, entry, id);
}

sp_error *sp_profile_add_labels(sp_profile *profile, const sp_label *labels, size_t count,
                                sp_labels_id *id)
{
    SCOPED_MEMORY struct label_entry *entries = NULL;
    TRY(allocate(entries, count));
    for (size_t i = 0; i < count; i++) {
        entries[i].number = labels[i].number;
        TRY(intern_string(&profile->strings, labels[i].key, &entries[i].key));
        TRY(intern_string(&profile->strings, labels[i].text, &entries[i].text));
        TRY(intern_string(&profile->strings, labels[i].unit, &entries[i].unit));
    }
    return intern(&profile->label_sets, entries, count * sizeof *entries, id);
}

static uint64_t hash_sample(const struct sample_entry *sample)
{
    return hash_bytes(sample->stack, sample->depth * sizeof *sample->stack, sample->labels);
}

sp_error *profile_add_values(sp_profile *profile, size_t sample, const int64_t *values)
{
    int64_t *sums = profile_values(profile, sample);
    size_t count = profile->metrics.count;
    for (size_t i = 0; i < count; i++) {
        int64_t sum = sums[i];
        TRY(add_checked(&sum, values[i]));
    }
    for (size_t i = 0; i < count; i++)
        sums[i] += values[i];
    return NULL;
}

sp_error *profile_append_sample(sp_profile *profile, struct sample_entry entry,
                                const int64_t *values, uint32_t *id)
{
    size_t width = profile->metrics.count;
    *id = (uint32_t)profile->samples.count;
    entry.stack = arena_copy(&profile->arena, entry.stack, entry.depth * sizeof *entry.stack);
    TRY(allocated(entry.stack));
    /* `values` may point into the profile's own array, which growing would move. */
    size_t alias = ((uintptr_t)values - (uintptr_t)profile->values.items) / sizeof *values;
    TRY(vec_reserve(&profile->samples, profile->samples.count + 1));
    TRY(vec_reserve(&profile->values, profile->values.count + width));
    TRY(vec_append(&profile->values,
                   alias < profile->values.count ? profile->values.items + alias : values, width));
    return vec_push(&profile->samples, entry);
}

sp_error *profile_add_sample(sp_profile *profile, struct sample_entry entry, const int64_t *values,
                             uint32_t *id)
{
    struct id_table *index = &profile->sample_index;
    while (index->count < profile->samples.count)
        TRY(id_table_insert(index, hash_sample(&profile->samples.items[index->count]),
                            index->count));
    uint64_t hash = hash_sample(&entry);
    id_table_each_match (match, index, hash)
        if (same_sample(&profile->samples.items[match.id], &entry)) {
            *id = match.id;
            return profile_add_values(profile, match.id, values);
        }
    TRY(id_table_reserve(index, index->count + 1));
    TRY(profile_append_sample(profile, entry, values, id));
    return id_table_insert(index, hash, *id);
}

sp_error *profile_add_numbered_sample(sp_profile *profile, const sp_sample *sample, uint32_t *id)
{
    if (!profile->metrics.count)
        return error_argument("a sample needs a metric; call sp_profile_add_metric() first");
    if (sample->labels >= profile->label_sets.keys.count)
        return error_argument("a sample refers to label set %u, which does not exist",
                              sample->labels);
    if (sample->depth > UINT32_MAX)
        return error_limit("a stack has more than 2^32 frames");
    for (size_t i = 0; i < sample->depth; i++)
        if (sample->stack[i] >= profile->locations.count)
            return error_argument("a sample refers to location %u, which does not exist",
                                  sample->stack[i]);
    struct sample_entry entry = {sample->stack, (uint32_t)sample->depth, sample->labels};
    return profile_add_sample(profile, entry, sample->values, id);
}

sp_error *sp_profile_add_sample(sp_profile *profile, const sp_sample *sample)
{
    return profile_add_numbered_sample(profile, sample, &(uint32_t){0});
}

sp_error *sp_profile_add_comment(sp_profile *profile, const char *comment)
{
    uint32_t text, id;
    TRY(intern_string(&profile->strings, comment, &text));
    ADD_UNIQUE(&profile->comments, &profile->comment_index, &text, &id);
    return NULL;
}

void profile_clear_comments(sp_profile *profile)
{
    profile->comments.count = 0;
    id_table_free(&profile->comment_index);
}

sp_error *sp_profile_add_source(sp_profile *profile, const sp_source *source)
{
    struct source_entry entry = {.first_line = source->first_line};
    uint32_t id;
    TRY(intern_string(&profile->source_strings, source->file, &entry.file));
    TRY(intern_string(&profile->source_strings, source->text, &entry.text));
    ADD_UNIQUE(&profile->sources, &profile->source_index, &entry, &id);
    return NULL;
}
