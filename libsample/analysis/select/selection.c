#include "selection.h"

void selection_free(struct selection *selection)
{
    vec_free(&selection->samples);
    vec_free(&selection->locations);
    vec_free(&selection->mappings);
    vec_free(&selection->functions);
    vec_free(&selection->labels);
    vec_free(&selection->passes_labels);
    vec_free(&selection->unfocused);
    vec_free(&selection->of_original);
    vec_free(&selection->timed_values);
    vec_free(&selection->spread_values);
    arena_free(&selection->arena);
}

sp_error *selection_by_labels(const struct selection *selection, struct selection *wider)
{
    const sp_profile *profile = selection->profile;
    *wider = selection_of_all(profile);
    wider->is_partial = selection->timed_values.count > 0;
    vec_each (passes, &selection->passes_labels)
        wider->is_partial |= !*passes;
    if (!wider->is_partial)
        return NULL;
    for (sp_location_id id = 0; id < sp_profile_location_count(profile); id++)
        TRY(vec_push(&wider->locations, sp_profile_location(profile, id)));
    for (size_t i = 0; i < sp_profile_sample_count(profile); i++) {
        sp_sample sample = original_sample(selection, i);
        if (selection->passes_labels.items[sample.labels])
            TRY(vec_push(&wider->samples, sample));
    }
    return NULL;
}

static struct id_list list_of(const struct selection *selection, const id_vec *part, size_t all)
{
    return selection->is_partial ? (struct id_list){part->items, part->count}
                                 : (struct id_list){NULL, all};
}

struct id_list selected_mappings(const struct selection *selection)
{
    return list_of(selection, &selection->mappings, sp_profile_mapping_count(selection->profile));
}

struct id_list selected_functions(const struct selection *selection)
{
    return list_of(selection, &selection->functions, sp_profile_function_count(selection->profile));
}

struct id_list selected_labels(const struct selection *selection)
{
    return list_of(selection, &selection->labels, sp_profile_labels_count(selection->profile));
}

sp_error *selection_copy_sample(const struct selection *selection, struct copier *copier,
                                sp_sample sample)
{
    for (size_t i = 0; selection->is_partial && i < sample.depth; i++) {
        uint32_t *known = &copier->locations.items[sample.stack[i]];
        if (*known == SP_NONE)
            TRY(copy_location(copier, selected_location(selection, sample.stack[i]), known));
    }
    return copy_sample(copier, sample);
}
