#include "breakdown.h"

#include "blind_spots.h"

#include "libsample/profile/conventions.h"
#include "libsample/profile/runs.h"

#include <math.h>

static sp_error *add_labels(const sp_profile *profile, sp_labels_id labels, double percent,
                            struct breakdown *shares)
{
    sp_label state = label_find(profile, labels, "state"),
             run = label_find(profile, labels, LABEL_RUN);
    shares->running += !state.key || equal(state.text, "running") ? percent : 0;
    shares->runnable += equal(state.text, "runnable") ? percent : 0;
    if (!run.key) {
        shares->without_run += percent;
        return NULL;
    }
    uint32_t id;
    TRY(intern_string(&shares->runs, run.text, &id));
    TRY(vec_extend_to(&shares->of_run, id + 1));
    shares->of_run.items[id] += percent;
    return NULL;
}

sp_error *breakdown_measure(const struct stacks *stacks, struct breakdown *shares)
{
    const sp_profile *profile = stacks->profile;
    SCOPED_VEC(double) of_labels = {0};
    SCOPED_VEC(size_t) counted_until = {0};
    TRY(vec_extend_to(&of_labels, sp_profile_labels_count(profile)));
    TRY(vec_extend_to(&counted_until, sp_profile_mapping_count(profile)));
    TRY(vec_extend_to(&shares->of_mapping, sp_profile_mapping_count(profile)));
    for (size_t i = 0; i < stacks->sample_count; i++) {
        sp_sample sample = selected_sample(&stacks->selection, i);
        double percent = fabs(stacks_percent(stacks, sample.values[stacks->metric]));
        of_labels.items[sample.labels] += percent;
        for (size_t depth = 0; depth < sample.depth; depth++) {
            sp_mapping_id id = selected_location(&stacks->selection, sample.stack[depth]).mapping;
            if (id == SP_NONE || counted_until.items[id] > i)
                continue;
            counted_until.items[id] = i + 1;
            shares->of_mapping.items[id] += percent;
        }
    }
    for (sp_labels_id labels = 0; labels < of_labels.count; labels++)
        if (of_labels.items[labels] > 0)
            TRY(add_labels(profile, labels, of_labels.items[labels], shares));
    if (stacks->kind != METRIC_KIND_WALL)
        return NULL;
    SCOPED(blind_spots_free) struct blind_spots spots = {0};
    TRY(blind_spots_find(stacks, &spots));
    shares->denied_waits = stacks_percent(stacks, spots.unsampled_by_cause[UNSAMPLED_DENIED]);
    return NULL;
}

void breakdown_free(struct breakdown *shares)
{
    interner_free(&shares->runs);
    vec_free(&shares->of_run);
    vec_free(&shares->of_mapping);
}
