#include "replay.h"

#include "libsample/profile/conventions.h"

struct builder {
    const struct stacks *stacks;
    struct replay *replay;
    id_vec thread_of_labels;
    VEC(double) assigned; /* by sample: the value already assigned to steps */
};

static void builder_free(struct builder *builder)
{
    vec_free(&builder->thread_of_labels);
    vec_free(&builder->assigned);
}

void replay_free(struct replay *replay)
{
    vec_each (thread, &replay->threads)
        vec_free(&thread->steps);
    vec_free(&replay->threads);
}

static struct replayed_thread *thread_of(const struct builder *builder, uint32_t sample)
{
    sp_labels_id labels = stacks_sample(builder->stacks, sample).labels;
    return &builder->replay->threads.items[builder->thread_of_labels.items[labels]];
}

static int64_t assigned_to(const struct builder *builder, uint32_t sample)
{
    double assigned = builder->assigned.items[sample];
    int64_t value = stacks_value(builder->stacks, sample);
    /* Rounding error in the sum must not show up as untimed value. */
    return assigned > 0 && assigned >= (double)value * (1 - 1e-9) ? value : llround(assigned);
}

static sp_error *add_step(struct builder *builder, struct step step)
{
    struct replayed_thread *thread = thread_of(builder, step.sample);
    if (!step.value)
        return NULL;
    if (!thread->lane.comm)
        lane_identify(builder->stacks, step.sample, &thread->lane);
    thread->total += step.value;
    return vec_push(&thread->steps, step);
}

static sp_error *add_lane(struct builder *builder, const struct lane *lane)
{
    struct replayed_thread *thread = thread_of(builder, lane->first->sample);
    if (!thread->lane.tid) {
        thread->lane = *lane;
        thread->lane.first = thread->lane.end = NULL;
    }
    each_span (span, lane) {
        int64_t before = assigned_to(builder, span->sample);
        builder->assigned.items[span->sample] += span->value;
        TRY(add_step(builder,
                     (struct step){span->start_us, span->duration_us,
                                   assigned_to(builder, span->sample) - before, span->sample}));
    }
    return NULL;
}

static int compare_threads(const void *left, const void *right)
{
    const struct replayed_thread *a = left, *b = right;
    return 4 * COMPARE(b->total, a->total) + 2 * COMPARE(a->lane.tid, b->lane.tid) +
           COMPARE(a->steps.items->sample, b->steps.items->sample);
}

/* In a single-threaded profile, samples without a tid join that thread, so it shows the total. */
static void merge_into_only_thread(const sp_profile *profile, id_vec *thread_of_labels)
{
    uint32_t only = NO_ID;
    for (sp_labels_id id = 0; id < thread_of_labels->count; id++) {
        if (!label_find(profile, id, "tid").number)
            continue;
        if (only != NO_ID && only != thread_of_labels->items[id])
            return;
        only = thread_of_labels->items[id];
    }
    vec_each (thread, thread_of_labels)
        *thread = only == NO_ID ? *thread : only;
}

static sp_error *find_lanes(const struct stacks *stacks, struct warnings *warnings,
                            struct lanes *lanes)
{
    sp_error *error = stacks->is_difference ? NULL : lanes_build(stacks, warnings, lanes);
    if (!error || !error_code(error) || !equal(error_code(error), "no-times"))
        return error;
    sp_error_free(error);
    return NULL;
}

sp_error *replay_build(const struct stacks *stacks, struct warnings *warnings,
                       struct replay *replay)
{
    SCOPED(builder_free) struct builder builder = {stacks, .replay = replay};
    SCOPED(lanes_free) struct lanes lanes = {0};
    size_t count, kept = 0;
    TRY(find_lanes(stacks, warnings, &lanes));
    TRY(number_threads(stacks->profile, &builder.thread_of_labels, &count));
    merge_into_only_thread(stacks->profile, &builder.thread_of_labels);
    TRY(vec_extend_to(&replay->threads, count));
    TRY(vec_extend_to(&builder.assigned, stacks->sample_count));
    replay->has_times = lanes.list.count > 0;
    vec_each (lane, &lanes.list)
        TRY(add_lane(&builder, lane));
    for (uint32_t i = 0; i < stacks->sample_count; i++) {
        int64_t untimed = stacks_value(stacks, i) - assigned_to(&builder, i);
        replay->untimed += untimed;
        TRY(add_step(&builder, (struct step){SP_NO_TIME, 0, untimed, i}));
    }
    vec_each (thread, &replay->threads)
        if (thread->steps.count)
            replay->threads.items[kept++] = *thread;
    replay->threads.count = kept;
    vec_sort(&replay->threads, compare_threads);
    return NULL;
}

sp_error *warn_of_untimed_steps(const struct stacks *stacks, const struct replay *replay,
                                struct warnings *warnings)
{
    double percent = stacks_percent(stacks, replay->untimed);
    if (!replay->has_times)
        return warn(
            warnings, "order",
            "the profile has no timestamps, so the exported samples are in arbitrary order");
    if (percent < MINOR_PERCENT)
        return NULL;
    return warn_of_share(
        warnings, "order", percent,
        "%.0f%% of the total has no timestamp and is placed at the end of its thread", percent);
}
