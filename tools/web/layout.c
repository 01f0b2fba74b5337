#include "layout.h"

#include "libsample/analysis/select/time_range.h"
#include "libsample/profile/conventions.h"

/* The state for adding one profile to the layout. */
struct input {
    const struct stacks *stacks;
    const struct compared_profile *entry; /* or NULL */
    int side;
    struct runs runs;
    uint32_t first_run;
    moment_vec moments;
    id_vec frames, frame_ids, path;
    id_vec samples; /* by the profile's sample */
};

static void input_free(struct input *input)
{
    runs_free(&input->runs);
    vec_free(&input->moments);
    vec_free(&input->frames);
    vec_free(&input->frame_ids);
    vec_free(&input->path);
    vec_free(&input->samples);
}

void layout_free(struct layout *layout)
{
    interner_free(&layout->strings);
    interner_free(&layout->frames);
    interner_free(&layout->samples);
    labels_free(&layout->labels);
    vec_free(&layout->label_ids);
    vec_free(&layout->metrics);
    prefix_tree_free(&layout->nodes);
    vec_free(&layout->values);
    vec_free(&layout->runs);
    vec_free(&layout->moments);
}

static sp_error *add_frame(struct layout *layout, const struct input *input, uint32_t position,
                           uint32_t *id)
{
    const struct stacks *stacks = input->stacks;
    const struct frame *frame = &stacks->frames.items[position];
    struct page_frame key = {input->entry ? input->entry->functions.items[position] : frame->row,
                             .line = (int32_t)MAX(MIN(frame->line, INT32_MAX), 0)};
    const char *file = frame->file;
    if (input->entry || stacks->is_difference) {
        /* Drop the lines, so that the two sides' stacks merge even if the code has moved. */
        key.line = 0;
        file = "";
    }
    TRY(intern_string(&layout->strings, file, &key.file));
    return intern(&layout->frames, &key, sizeof key, id);
}

static sp_error *find_node(struct layout *layout, struct input *input, const sp_sample *sample,
                           uint32_t *node)
{
    TRY(stacks_expand(input->stacks, sample, &input->frames));
    size_t depth = input->path.count = input->frames.count;
    TRY(vec_reserve(&input->path, depth));
    for (size_t i = 0; i < depth; i++) {
        uint32_t position = input->frames.items[depth - 1 - i];
        uint32_t *frame = &input->frame_ids.items[position];
        if (*frame == NO_ID)
            TRY(add_frame(layout, input, position, frame));
        input->path.items[i] = *frame;
    }
    return prefix_tree_add(&layout->nodes, &input->path, node);
}

/* Adds the values of the whole run, because the page applies the time range itself. */
static sp_error *add_values(struct layout *layout, const struct input *input, uint32_t id,
                            const sp_sample *whole)
{
    size_t width = layout->metrics.count;
    double scale = input->entry ? input->entry->scale : 1;
    TRY(vec_extend_to(&layout->values, (id + (size_t)1) * width));
    for (size_t i = 0; i < width; i++) {
        const struct stacks *metric = input->entry ? input->stacks : &layout->metrics.items[i];
        struct page_value *value = &layout->values.items[id * width + i];
        value->sum += scale * (double)whole->values[metric->metric];
        value->variance += scale * scale * stacks_variance(metric, whole);
    }
    return NULL;
}

static sp_error *add_sample(struct layout *layout, struct input *input, uint32_t source)
{
    const struct stacks *stacks = input->stacks;
    uint32_t index = selected_index(&stacks->selection, source);
    if (index == NO_ID)
        return NULL;
    sp_sample whole = sp_profile_sample(stacks->profile, source),
              shown = stacks_sample(stacks, index);
    uint32_t run = input->runs.of_labels.items[whole.labels];
    if (input->entry && is_outlier_run(layout->comparison, input->side, input->entry, run))
        return NULL;
    struct page_sample key = {.labels = layout->label_ids.items[whole.labels],
                              .run = input->entry || layout->has_times ? input->first_run + run : 0,
                              .source = layout->has_times ? source : 0};
    if (!input->entry && stacks->is_difference &&
        equal(label_find(stacks->profile, whole.labels, LABEL_BASE).text, "true"))
        key.run = (uint32_t)layout->runs.count - 1;
    TRY(find_node(layout, input, &shown, &key.node));
    TRY(intern(&layout->samples, &key, sizeof key, &input->samples.items[source]));
    return add_values(layout, input, input->samples.items[source], &whole);
}

static sp_error *add_runs(struct layout *layout, struct input *input)
{
    SCOPED_MEMORY address_vec lengths = {0};
    TRY(runs_find(input->stacks->profile, &input->runs));
    if (input->entry)
        TRY(runs_join_intervals(input->stacks->profile, &input->runs));
    TRY(find_run_lengths(input->stacks->profile, &input->runs, &input->moments, &lengths));
    input->first_run = (uint32_t)layout->runs.count;
    for (size_t i = 0; i < lengths.count; i++)
        TRY(vec_push(&layout->runs, (struct page_run){input->side, input->runs.counts.items[i],
                                                      (int64_t)lengths.items[i]}));
    return NULL;
}

static sp_error *add_input(struct layout *layout, struct input initial)
{
    SCOPED(input_free) struct input input = initial;
    const sp_profile *profile = input.stacks->profile;
    if (layout->has_times)
        TRY(profile_list_moments(profile, &input.moments));
    TRY(add_runs(layout, &input));
    /* An extra run holds the base's samples in a difference profile. */
    if (!input.entry && input.stacks->is_difference)
        TRY(vec_push(&layout->runs, (struct page_run){.side = BASE}));
    TRY(ids_reset(&input.frame_ids, input.stacks->frames.count));
    TRY(labels_add(&layout->labels, input.stacks, &layout->label_ids));
    TRY(ids_reset(&input.samples, sp_profile_sample_count(profile)));
    for (uint32_t source = 0; source < input.samples.count; source++)
        TRY(add_sample(layout, &input, source));
    vec_each (moment, &input.moments)
        if ((moment->sample = input.samples.items[moment->sample]) != NO_ID)
            TRY(vec_push(&layout->moments, *moment));
    return NULL;
}

static bool has_times(const struct stacks *stacks, struct warnings *warnings)
{
    SCOPED_MEMORY moment_vec moments = {0};
    return !stacks->is_difference && profile_has_timeline(stacks->profile) &&
           succeeded(list_moments_of_all_runs(stacks->profile, warnings, &moments));
}

static sp_error *add_profile(struct layout *layout, struct warnings *warnings)
{
    const struct stacks *stacks = layout->stacks;
    TRY(vec_extend_to(&layout->metrics, sp_profile_metric_count(stacks->profile)));
    for (size_t i = 0; i < layout->metrics.count; i++) {
        layout->metrics.items[i].selection = stacks->selection;
        stacks_total_of(&layout->metrics.items[i], i);
    }
    layout->has_times = has_times(stacks, warnings);
    return add_input(layout, (struct input){.stacks = stacks, .side = NEW});
}

static sp_error *add_comparison(struct layout *layout, struct warnings *warnings)
{
    TRY(vec_push(&layout->metrics, *layout->stacks));
    layout->metrics.items[0].type = layout->comparison->metric;
    layout->has_times = true;
    each_profile (entry, layout->comparison)
        layout->has_times &= has_times(&entry->stacks, warnings);
    each_profile (entry, layout->comparison)
        TRY(add_input(layout, (struct input){&entry->stacks, entry, .side = side}));
    return NULL;
}

sp_error *layout_build(struct layout *layout, struct warnings *warnings)
{
    layout->labels.has_ids = !layout->comparison && !layout->stacks->is_difference;
    return layout->comparison ? add_comparison(layout, warnings) : add_profile(layout, warnings);
}
