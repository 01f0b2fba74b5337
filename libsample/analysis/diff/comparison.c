#include "comparison.h"

void comparison_free(struct comparison *comparison)
{
    each_profile (entry, comparison) {
        stacks_free(&entry->stacks);
        runs_free(&entry->runs);
        vec_free(&entry->functions);
    }
    vec_free(&comparison->sides[BASE].profiles);
    vec_free(&comparison->sides[NEW].profiles);
    vec_free(&comparison->functions);
    for (int id = 0; id < MEASURE_COUNT; id++) {
        vec_free(&comparison->measures[id].sides[BASE]);
        vec_free(&comparison->measures[id].sides[NEW]);
    }
}

sp_error *comparison_each_stack(const struct comparison *comparison,
                                sp_error *(*visit)(void *, const struct compared_stack *),
                                void *context)
{
    SCOPED_MEMORY id_vec frames = {0};
    SCOPED_MEMORY id_vec functions = {0};
    each_profile (entry, comparison)
        for (size_t i = 0; i < entry->stacks.sample_count; i++) {
            sp_sample sample = stacks_sample(&entry->stacks, i);
            double cost = cost_per_run(comparison, side, entry, &sample);
            if (cost == 0)
                continue;
            TRY(stacks_expand(&entry->stacks, &sample, &frames));
            functions.count = 0;
            vec_each (frame, &frames)
                TRY(vec_push(&functions, entry->functions.items[*frame]));
            TRY(visit(context,
                      &(struct compared_stack){side, entry, frames.items, functions.items,
                                               frames.count, side == NEW ? cost : -cost, i}));
        }
    return NULL;
}
