#include "layout.h"

#include "libsample/analysis/report/labels.h"
#include "libsample/analysis/select/time_range.h"
#include "libsample/analysis/timeline/activity.h"
#include "libsample/profile/conventions.h"

/* One profile on its way in. */
struct part {
    const struct stacks *stacks;
    const struct compared_profile *entry; /* or NULL */
    int side;
    const struct int_map *matches; /* (function, line) -> its place among the matched lines */
    struct runs runs;
    uint32_t first_run;
    moment_vec moments;
    id_vec frames, known_frames, path;
    id_vec threads; /* by label set */
    id_vec samples; /* by the profile's sample */
};

static void part_free(struct part *part)
{
    runs_free(&part->runs);
    vec_free(&part->moments);
    vec_free(&part->frames);
    vec_free(&part->known_frames);
    vec_free(&part->path);
    vec_free(&part->threads);
    vec_free(&part->samples);
}

void layout_free(struct layout *layout)
{
    struct interner *interners[] = {&layout->strings, &layout->frames, &layout->samples,
                                    &layout->thread_keys};
    for (size_t i = 0; i < COUNT_OF(interners); i++)
        interner_free(interners[i]);
    line_match_free(&layout->lines);
    vec_free(&layout->metrics);
    prefix_tree_free(&layout->nodes);
    vec_free(&layout->values);
    vec_free(&layout->threads);
    vec_free(&layout->runs);
    vec_free(&layout->moments);
    arena_free(&layout->arena);
}

uint32_t layout_thread_of(const struct layout *layout, int64_t tid)
{
    char key[24];
    return interner_find(&layout->thread_keys, key,
                         (size_t)snprintf(key, sizeof key, "%" PRId64, tid));
}

static sp_error *find_thread(struct layout *layout, struct part *part, uint32_t sample,
                             uint32_t *id)
{
    const struct stacks *stacks = part->stacks;
    sp_sample own = stacks_sample(stacks, sample);
    double weight = fabs((double)own.values[stacks->metric]);
    uint32_t *known = &part->threads.items[own.labels];
    if (*known != NO_ID && weight <= layout->threads.items[*known].heaviest)
        return *id = *known, NULL;
    struct lane lane;
    lane_identify(stacks, sample, &lane);
    lane.comm =
        *lane.comm ? lane.comm : label_find(stacks->profile, own.labels, "thread_name").text;
    /* Ids differ from run to run, so a comparison goes by names alone. */
    lane.tid = part->entry || stacks->is_difference ? 0 : lane.tid;
    lane.command = lane.tid ? lane.command : "";
    SCOPED_TEXT key = {0};
    if (lane.tid)
        text_printf(&key, "%" PRId64, lane.tid);
    else
        text_printf(&key, "name:%s", lane.comm);
    TRY(text_check(&key));
    TRY(intern_string(&layout->thread_keys, text_string(&key), known));
    TRY(vec_extend_to(&layout->threads, *known + (size_t)1));
    struct page_thread *thread = &layout->threads.items[ *id = *known];
    if (!thread->name || weight > thread->heaviest)
        *thread = (struct page_thread){lane_label(&layout->arena, &lane), lane.tid, weight};
    return allocated(thread->name);
}

static sp_error *add_frame(struct layout *layout, const struct part *part, uint32_t position,
                           uint32_t *id)
{
    const struct stacks *stacks = part->stacks;
    const struct frame *frame = &stacks->frames.items[position];
    struct page_frame key = {part->entry ? part->entry->functions.items[position] : frame->row,
                             .line = (int32_t)MAX(MIN(frame->line, INT32_MAX), 0)};
    const char *file = frame->file;
    if (!part->entry && stacks->is_difference) {
        /* The sides' stacks must meet though their lines have shifted. */
        key.line = 0;
        file = stacks->rows.items[frame->row].file;
    }
    uint32_t match =
        part->entry ? int_map_get(part->matches, id_pair(key.function, (uint32_t)key.line)) : NO_ID;
    if (match != NO_ID) {
        const struct matched_line *line = &layout->lines.lines.items[match];
        key.line = line->lines[NEW] ? (int32_t)MIN(line->lines[NEW], INT32_MAX) : -key.line;
        file = line->file;
    }
    TRY(intern_string(&layout->strings, file, &key.file));
    return intern(&layout->frames, &key, sizeof key, id);
}

static sp_error *find_node(struct layout *layout, struct part *part, const sp_sample *sample,
                           uint32_t *node)
{
    TRY(stacks_expand(part->stacks, sample, &part->frames));
    size_t depth = part->path.count = part->frames.count;
    TRY(vec_reserve(&part->path, depth));
    for (size_t i = 0; i < depth; i++) {
        uint32_t position = part->frames.items[depth - 1 - i];
        uint32_t *frame = &part->known_frames.items[position];
        if (*frame == NO_ID)
            TRY(add_frame(layout, part, position, frame));
        part->path.items[i] = *frame;
    }
    return prefix_tree_add(&layout->nodes, &part->path, node);
}

/* The values are those of all time, as the page applies any range itself. */
static sp_error *add_values(struct layout *layout, const struct part *part, uint32_t id,
                            const sp_sample *whole)
{
    size_t width = layout->metrics.count;
    double scale = part->entry ? part->entry->scale : 1;
    TRY(vec_extend_to(&layout->values, (id + (size_t)1) * width));
    for (size_t i = 0; i < width; i++) {
        const struct stacks *metric = part->entry ? part->stacks : &layout->metrics.items[i];
        struct page_value *value = &layout->values.items[id * width + i];
        value->sum += scale * (double)whole->values[metric->metric];
        value->variance += scale * scale * stacks_variance(metric, whole);
    }
    return NULL;
}

static sp_error *add_sample(struct layout *layout, struct part *part, uint32_t source)
{
    const struct stacks *stacks = part->stacks;
    uint32_t index = selected_index(&stacks->selection, source);
    if (index == NO_ID)
        return NULL;
    sp_sample whole = sp_profile_sample(stacks->profile, source),
              shown = stacks_sample(stacks, index);
    uint32_t run = part->runs.of_labels.items[whole.labels];
    if (part->entry && is_left_out(layout->comparison, part->side, part->entry, run))
        return NULL;
    const char *state = label_find(stacks->profile, whole.labels, "state").text;
    struct page_sample key = {.state = *state ? (uint32_t)state_index(state) : 0,
                              .run = part->entry || layout->has_times ? part->first_run + run : 0,
                              .source = layout->has_times ? source : 0};
    if (!part->entry && stacks->is_difference &&
        equal(label_find(stacks->profile, whole.labels, LABEL_BASE).text, "true"))
        key.run = (uint32_t)layout->runs.count - 1;
    TRY(find_node(layout, part, &shown, &key.node));
    TRY(find_thread(layout, part, index, &key.thread));
    TRY(intern(&layout->samples, &key, sizeof key, &part->samples.items[source]));
    return add_values(layout, part, part->samples.items[source], &whole);
}

static sp_error *add_runs(struct layout *layout, struct part *part)
{
    SCOPED_MEMORY address_vec lengths = {0};
    TRY(runs_find(part->stacks->profile, &part->runs));
    TRY(find_run_lengths(part->stacks->profile, &part->runs, &part->moments, &lengths));
    part->first_run = (uint32_t)layout->runs.count;
    for (size_t i = 0; i < lengths.count; i++)
        TRY(vec_push(&layout->runs, (struct page_run){part->side, part->runs.counts.items[i],
                                                      (int64_t)lengths.items[i]}));
    return NULL;
}

static sp_error *add_part(struct layout *layout, struct part given)
{
    SCOPED(part_free) struct part part = given;
    const sp_profile *profile = part.stacks->profile;
    if (layout->has_times)
        TRY(profile_list_moments(profile, &part.moments));
    TRY(add_runs(layout, &part));
    /* The base's samples in a difference. */
    if (!part.entry && part.stacks->is_difference)
        TRY(vec_push(&layout->runs, (struct page_run){.side = BASE}));
    TRY(ids_reset(&part.known_frames, part.stacks->frames.count));
    TRY(ids_reset(&part.threads, sp_profile_labels_count(profile)));
    TRY(ids_reset(&part.samples, sp_profile_sample_count(profile)));
    for (uint32_t source = 0; source < part.samples.count; source++)
        TRY(add_sample(layout, &part, source));
    vec_each (moment, &part.moments)
        if ((moment->sample = part.samples.items[moment->sample]) != NO_ID)
            TRY(vec_push(&layout->moments, *moment));
    return NULL;
}

static bool has_times(const struct stacks *stacks, struct warnings *warnings)
{
    SCOPED_MEMORY moment_vec moments = {0};
    return !stacks->is_difference && profile_has_timeline(stacks->profile) &&
           succeeded(list_moments_of_all_runs(stacks->profile, warnings, &moments));
}

static sp_error *add_profile(struct layout *layout)
{
    const struct stacks *stacks = layout->export->stacks;
    TRY(vec_extend_to(&layout->metrics, sp_profile_metric_count(stacks->profile)));
    for (size_t i = 0; i < layout->metrics.count; i++) {
        layout->metrics.items[i].selection = stacks->selection;
        stacks_total_of(&layout->metrics.items[i], i);
    }
    layout->has_times = has_times(stacks, layout->export->warnings);
    return add_part(layout, (struct part){.stacks = stacks, .side = NEW});
}

static sp_error *match_all_lines(struct layout *layout)
{
    static const struct source_paths nowhere = {0};
    const struct sources *sources = layout->export->sources;
    SCOPED_MEMORY id_vec functions = {0};
    for (uint32_t i = 0; i < layout->comparison->functions.count; i++)
        TRY(vec_push(&functions, i));
    return lines_match(&layout->lines, layout->comparison, &functions,
                       sources ? sources->paths : &nowhere);
}

static sp_error *add_side(struct layout *layout, int side)
{
    SCOPED(int_map_free) struct int_map matches = {0};
    vec_each (line, &layout->lines.lines)
        if (line->lines[side])
            TRY(int_map_put(&matches, id_pair(line->function, (uint32_t)line->lines[side]),
                            (size_t)(line - layout->lines.lines.items)));
    vec_each (entry, &layout->comparison->sides[side].profiles)
        TRY(add_part(layout, (struct part){&entry->stacks, entry, side, .matches = &matches}));
    return NULL;
}

static sp_error *add_comparison(struct layout *layout)
{
    TRY(vec_push(&layout->metrics, *layout->export->stacks));
    layout->metrics.items[0].type = layout->comparison->metric;
    layout->has_times = true;
    each_profile (entry, layout->comparison)
        layout->has_times &= has_times(&entry->stacks, layout->export->warnings);
    TRY(match_all_lines(layout));
    TRY(add_side(layout, BASE));
    return add_side(layout, NEW);
}

sp_error *layout_build(struct layout *layout)
{
    return layout->comparison ? add_comparison(layout) : add_profile(layout);
}
