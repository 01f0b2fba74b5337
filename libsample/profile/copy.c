#include "copy.h"

#include "timeline.h"

sp_error *copier_start(struct copier *copier, const sp_profile *from, sp_profile *to)
{
    copier->from = from;
    copier->to = to;
    TRY(ids_reset(&copier->mappings, sp_profile_mapping_count(from)));
    for (sp_mapping_id id = 0; id < copier->mappings.count; id++) {
        sp_mapping mapping = sp_profile_mapping(from, id);
        mapping.flags |= copier->added_flags.count ? copier->added_flags.items[id] : 0;
        TRY(sp_profile_add_mapping(to, &mapping, &copier->mappings.items[id]));
    }
    TRY(ids_reset(&copier->functions, sp_profile_function_count(from)));
    TRY(ids_reset(&copier->locations, sp_profile_location_count(from)));
    return ids_reset(&copier->labels, sp_profile_labels_count(from));
}

void copier_free(struct copier *copier)
{
    id_vec *vecs[] = {&copier->mappings, &copier->functions, &copier->locations,
                      &copier->labels,   &copier->stack,     &copier->added_flags};
    for (size_t i = 0; i < COUNT_OF(vecs); i++)
        vec_free(vecs[i]);
    vec_free(&copier->lines);
}

sp_error *copy_metadata(const sp_profile *from, bool (*filter)(const char *comment),
                        sp_profile **to)
{
    sp_header header = sp_profile_header(from);
    TRY(sp_profile_new(to));
    TRY(sp_profile_set_header(*to, &header));
    for (size_t i = 0; i < sp_profile_metric_count(from); i++)
        TRY(sp_profile_add_metric(*to, sp_profile_metric(from, i).name,
                                  sp_profile_metric(from, i).unit));
    for (size_t i = 0; i < sp_profile_comment_count(from); i++)
        if (!filter || filter(sp_profile_comment(from, i)))
            TRY(sp_profile_add_comment(*to, sp_profile_comment(from, i)));
    return NULL;
}

sp_error *copy_sources(const sp_profile *from, sp_profile *to)
{
    for (size_t i = 0; i < sp_profile_source_count(from); i++) {
        sp_source source = sp_profile_source(from, i);
        TRY(sp_profile_add_source(to, &source));
    }
    return NULL;
}

sp_error *copy_location(struct copier *copier, sp_location location, sp_location_id *id)
{
    copier->lines.count = 0;
    if (copier->drops_inlines && location.line_count) {
        location.lines += location.line_count - 1;
        location.line_count = 1;
    }
    TRY(vec_append(&copier->lines, location.lines, location.line_count));
    vec_each (line, &copier->lines) {
        sp_function function = sp_profile_function(copier->from, line->function);
        uint32_t *mapped = &copier->functions.items[line->function];
        if (*mapped == SP_NONE)
            TRY(sp_profile_add_function(copier->to, &function, mapped));
        line->function = *mapped;
    }
    location.lines = copier->lines.items;
    location.mapping =
        location.mapping == SP_NONE ? SP_NONE : copier->mappings.items[location.mapping];
    return sp_profile_add_location(copier->to, &location, id);
}

static sp_error *copy_label_set(struct copier *copier, sp_labels_id from, sp_labels_id *id)
{
    SCOPED_VEC(sp_label) labels = {0};
    for (size_t i = 0; i < sp_labels_size(copier->from, from); i++)
        TRY(vec_push(&labels, sp_labels_get(copier->from, from, i)));
    if (copier->extra_label)
        TRY(vec_push(&labels, *copier->extra_label));
    return sp_profile_add_labels(copier->to, labels.items, labels.count, id);
}

sp_error *copy_sample(struct copier *copier, sp_sample sample)
{
    TRY(vec_reserve(&copier->stack, sample.depth));
    for (size_t i = 0; i < sample.depth; i++) {
        uint32_t *mapped = &copier->locations.items[sample.stack[i]];
        if (*mapped == SP_NONE)
            TRY(copy_location(copier, sp_profile_location(copier->from, sample.stack[i]), mapped));
        copier->stack.items[i] = *mapped;
    }
    sample.stack = copier->stack.items;
    uint32_t *labels = &copier->labels.items[sample.labels];
    if (*labels == SP_NONE)
        TRY(copy_label_set(copier, sample.labels, labels));
    sample.labels = *labels;
    return profile_add_numbered_sample(copier->to, &sample, &copier->last_sample);
}

sp_error *copy_timed_samples(struct copier *copier,
                             bool (*filter)(const void *context, const sp_sample *sample),
                             const void *context)
{
    SCOPED_MEMORY id_vec copies = {0};
    SCOPED_MEMORY moment_vec moments = {0};
    TRY(ids_reset(&copies, sp_profile_sample_count(copier->from)));
    for (size_t i = 0; i < copies.count; i++) {
        sp_sample sample = sp_profile_sample(copier->from, i);
        if (filter && !filter(context, &sample))
            continue;
        TRY(copy_sample(copier, sample));
        copies.items[i] = copier->last_sample;
    }
    bool is_damaged;
    TRY(profile_salvage_moments(copier->from, &moments, &is_damaged));
    vec_each (moment, &moments) {
        if ((moment->sample = copies.items[moment->sample]) != NO_ID)
            TRY(profile_add_moment(copier->to, *moment));
    }
    return is_damaged ? warn_timeline_dropped(copier->from, copier->to) : NULL;
}
