#include "history.h"

#include "libsample/base/text.h"
#include "libsample/profile/conventions.h"

#include <math.h>

enum { PARTS_OF_A_RUN = 64 };
/* Smaller entries are dropped. They are most of a profile, and far below any reported change. */
#define MIN_ENTRY_SHARE 0.001

struct part_of_sample {
    uint32_t slice, sample; /* the sample is one of the selection's */
    double value;
};

struct row_sums {
    double costs[HISTORY_COSTS];
    size_t last_visit; /* so that a recursive function counts once */
    uint32_t function; /* plus 1, once it is known */
};

struct reduction {
    struct cost_history *history;
    const struct stacks *stacks;
    struct intervals intervals;
    VEC(struct part_of_sample) parts;

    /* The slice in progress: */
    struct row_sums *rows;
    id_vec used_rows;
    struct int_map line_index; /* (row, line) -> position in `lines` */
    VEC(struct history_entry) lines, entries;
    VEC(bool) is_used_mapping;
    id_vec binaries;
    double total;
    size_t visits;
};

static void reduction_free(struct reduction *reduction)
{
    intervals_free(&reduction->intervals);
    vec_free(&reduction->parts);
    free(reduction->rows);
    vec_free(&reduction->used_rows);
    int_map_free(&reduction->line_index);
    vec_free(&reduction->lines);
    vec_free(&reduction->entries);
    vec_free(&reduction->is_used_mapping);
    vec_free(&reduction->binaries);
}

void cost_history_free(struct cost_history *history)
{
    vec_free(&history->slices);
    vec_free(&history->functions);
    interner_free(&history->function_keys);
    interner_free(&history->strings);
    arena_free(&history->arena);
}

static bool is_in_range(const struct cost_history *history, int64_t start_ns, int64_t end_ns)
{
    int64_t middle_ns = start_ns + (end_ns - start_ns) / 2;
    return middle_ns >= history->range.from_ns && middle_ns < (history->range.to_ns ?: INT64_MAX);
}

sp_error *cost_history_set_range(struct cost_history *history, const sp_profile *profile,
                                 const char *time)
{
    SCOPED(intervals_free) struct intervals intervals = {0};
    struct time_range range;
    size_t kept = 0;
    TRY(time_range_resolve(time, profile, &range));
    TRY(intervals_find_or_run(profile, &intervals));
    history->range = time_range_on_clock(range, intervals.origin_ns);
    vec_each (slice, &history->slices)
        if (is_in_range(history, slice->start_ns, slice->end_ns))
            history->slices.items[kept++] = *slice;
    history->slices.count = kept;
    return NULL;
}

sp_error *history_find_intervals(const struct stacks *stacks, struct intervals *intervals)
{
    if (is_level_metric_name(stacks->type.name))
        return error_argument("a history shows rates, and '%s' is a size", stacks->type.name);
    TRY(intervals_find_or_run(stacks->profile, intervals));
    return intervals->list.count
               ? NULL
               : error_coded("no-clock", error_argument("the profile is not on the clock: it has "
                                                        "no date, or is a sum of separate runs"));
}

static sp_error *add_line(struct reduction *reduction, const struct frame *leaf, double value)
{
    if (leaf->line <= 0 || leaf->line > INT32_MAX ||
        leaf->file != reduction->stacks->rows.items[leaf->row].file)
        return NULL;
    uint64_t key = id_pair(leaf->row, (uint32_t)leaf->line);
    uint32_t at = int_map_get(&reduction->line_index, key);
    if (at == NO_ID) {
        at = (uint32_t)reduction->lines.count;
        TRY(int_map_put(&reduction->line_index, key, at));
        TRY(vec_push(&reduction->lines,
                     (struct history_entry){leaf->row, .line = (int32_t)leaf->line}));
    }
    reduction->lines.items[at].costs[SELF_COST] += (float)value;
    return NULL;
}

static sp_error *add_sample(struct reduction *reduction, size_t index, double value)
{
    const struct stacks *stacks = reduction->stacks;
    const uint32_t *first_frame = stacks->first_frame.items;
    sp_sample sample = stacks_sample(stacks, index);
    size_t visit = ++reduction->visits;
    if (value <= 0)
        return NULL;
    for (size_t i = 0; i < sample.depth; i++)
        for (uint32_t at = first_frame[sample.stack[i]]; at < first_frame[sample.stack[i] + 1];
             at++) {
            struct row_sums *row = &reduction->rows[stacks->frames.items[at].row];
            if (row->costs[INCLUSIVE_COST] == 0)
                TRY(vec_push(&reduction->used_rows, stacks->frames.items[at].row));
            row->costs[INCLUSIVE_COST] += row->last_visit == visit ? 0 : value;
            row->last_visit = visit;
        }
    const struct frame *leaf = &stacks->frames.items[first_frame[sample.stack[0]]];
    reduction->rows[leaf->row].costs[SELF_COST] += value;
    reduction->total += value;
    sp_mapping_id mapping = sample.stack[0] == stacks->no_stack
                                ? SP_NONE
                                : selected_location(&stacks->selection, sample.stack[0]).mapping;
    if (mapping != SP_NONE)
        reduction->is_used_mapping.items[mapping] = true;
    return add_line(reduction, leaf, value);
}

/* Paths and lines differ between builds, so a function is known by its name alone. */
static sp_error *find_function(struct reduction *reduction, uint32_t *id)
{
    struct cost_history *history = reduction->history;
    const struct row *row = &reduction->stacks->rows.items[*id];
    uint32_t *known = &reduction->rows[*id].function, key[2];
    if (!*known) {
        TRY(intern_string(&history->strings, row_plain_name(row), &key[0]));
        TRY(intern_string(&history->strings, row->scope, &key[1]));
        TRY(intern(&history->function_keys, key, sizeof key, known));
        if ((*known)++ == history->functions.count) {
            struct row copy = {interned(&history->strings, key[0]), .line = row->line,
                               .scope = row->scope ? interned(&history->strings, key[1]) : NULL};
            TRY(intern_copy(&history->strings, row->system_name, &copy.system_name));
            TRY(intern_copy(&history->strings, row->file, &copy.file));
            TRY(intern_copy(&history->strings, row->library, &copy.library));
            TRY(vec_push(&history->functions, copy));
        }
    }
    *id = *known - 1;
    return NULL;
}

static sp_error *list_binaries(struct reduction *reduction)
{
    reduction->binaries.count = 0;
    for (sp_mapping_id id = 0; id < reduction->is_used_mapping.count; id++) {
        sp_mapping mapping = sp_profile_mapping(reduction->stacks->profile, id);
        if (!reduction->is_used_mapping.items[id] || !*mapping.build_id)
            continue;
        SCOPED_TEXT binary = {0};
        text_printf(&binary, "%s %s", base_name(mapping.file), mapping.build_id);
        TRY(text_check(&binary));
        TRY(vec_push(&reduction->binaries, 0));
        TRY(intern_string(&reduction->history->strings, text_string(&binary),
                          vec_last(&reduction->binaries)));
        reduction->is_used_mapping.items[id] = false;
    }
    return NULL;
}

/* Requires the lock. */
static sp_error *store_slice(struct reduction *reduction, const struct clock_span *span)
{
    struct cost_history *history = reduction->history;
    const struct stacks *stacks = reduction->stacks;
    struct slice slice = {span->start_ns, span->end_ns, .total = reduction->total};
    if (stacks->precision == PRECISION_SAMPLED && stacks->variance > 0 && stacks->total > 0) {
        slice.samples = slice.total * (double)stacks->total / stacks->variance;
        slice.raw_samples = slice.total / (double)stacks->total * stacks->raw_samples;
    }
    vec_each (entry, &reduction->entries)
        TRY(find_function(reduction, &entry->function));
    TRY(list_binaries(reduction));
    TRY(intern_string(&history->strings, interned(&reduction->intervals.runs, span->run),
                      &slice.run));
    slice.entry_count = (uint32_t)reduction->entries.count;
    slice.binary_count = (uint32_t)reduction->binaries.count;
    TRY(allocated(slice.entries = arena_copy(&history->arena, reduction->entries.items,
                                             slice.entry_count * sizeof *slice.entries)));
    TRY(allocated(slice.binaries = arena_copy(&history->arena, reduction->binaries.items,
                                              slice.binary_count * sizeof *slice.binaries)));
    return vec_push(&history->slices, slice);
}

static sp_error *finish_slice(struct reduction *reduction, const struct clock_span *span)
{
    double least = MIN_ENTRY_SHARE * reduction->total;
    reduction->entries.count = 0;
    vec_each (id, &reduction->used_rows) {
        double *costs = reduction->rows[*id].costs;
        if (costs[INCLUSIVE_COST] >= least)
            TRY(vec_push(&reduction->entries,
                         (struct history_entry){*id, .costs = {(float)costs[SELF_COST],
                                                               (float)costs[INCLUSIVE_COST]}}));
        costs[SELF_COST] = costs[INCLUSIVE_COST] = 0;
    }
    vec_each (line, &reduction->lines)
        if (line->costs[SELF_COST] >= least)
            TRY(vec_push(&reduction->entries, *line));
    pthread_mutex_lock(&reduction->history->lock);
    sp_error *error = is_in_range(reduction->history, span->start_ns, span->end_ns)
                          ? store_slice(reduction, span)
                          : NULL;
    pthread_mutex_unlock(&reduction->history->lock);
    int_map_free(&reduction->line_index);
    reduction->used_rows.count = reduction->lines.count = 0;
    reduction->total = 0;
    return error;
}

static sp_error *cut_into_parts(struct reduction *reduction)
{
    __typeof__(&reduction->intervals.list) list = &reduction->intervals.list;
    struct clock_span whole = list->items[0];
    struct clock_range range = reduction->history->range;
    int64_t start_ns = MAX(whole.start_ns, range.from_ns),
            part_ns = (MIN(whole.end_ns, range.to_ns ?: INT64_MAX) - start_ns) / PARTS_OF_A_RUN;
    reduction->history->is_cut = true;
    list->count = part_ns < NS_PER_US;
    for (int64_t i = 0; part_ns >= NS_PER_US && i < PARTS_OF_A_RUN; i++)
        TRY(vec_push(list, (struct clock_span){start_ns + i * part_ns, start_ns + (i + 1) * part_ns,
                                               whole.run}));
    return NULL;
}

static int compare_by_run(const void *left, const void *right)
{
    const struct clock_span *a = left, *b = right;
    return 2 * COMPARE(a->run, b->run) + COMPARE(a->start_ns, b->start_ns);
}

/* The moment has its times, and `value` is all of its part of the sample. */
static sp_error *divide_moment(struct reduction *reduction, sp_moment moment, uint32_t run,
                               double value)
{
    const struct intervals *intervals = &reduction->intervals;
    const struct clock_span *spans = intervals->list.items;
    int64_t origin_us = intervals->origin_ns / NS_PER_US;
    size_t first = 0;
    for (size_t end = intervals->list.count; first < end;) {
        size_t middle = (first + end) / 2;
        bool is_earlier = spans[middle].run != run
                              ? spans[middle].run < run
                              : spans[middle].end_ns / NS_PER_US - origin_us <= moment.start_us;
        first = is_earlier ? middle + 1 : first;
        end = is_earlier ? end : middle;
    }
    for (size_t i = first; i < intervals->list.count && spans[i].run == run; i++) {
        double before = share_before(moment.start_us, moment.duration_us,
                                     spans[i].start_ns / NS_PER_US - origin_us),
               through = share_before(moment.start_us, moment.duration_us,
                                      spans[i].end_ns / NS_PER_US - origin_us);
        if (through > before)
            TRY(vec_push(&reduction->parts,
                         (struct part_of_sample){
                             (uint32_t)i,
                             selected_index(&reduction->stacks->selection, moment.sample),
                             value * (through - before)}));
        if (through >= 1)
            break;
    }
    return NULL;
}

static int compare_parts(const void *left, const void *right)
{
    const struct part_of_sample *a = left, *b = right;
    return 2 * COMPARE(a->slice, b->slice) + COMPARE(a->sample, b->sample);
}

static sp_error *divide_samples(struct reduction *reduction)
{
    const struct stacks *stacks = reduction->stacks;
    const sp_profile *profile = stacks->profile;
    struct intervals *intervals = &reduction->intervals;
    SCOPED_MEMORY moment_vec moments = {0};
    SCOPED_VEC(double) weights = {0};
    SCOPED_MEMORY id_vec run_of_labels = {0};
    TRY(profile_list_moments(profile, &moments));
    TRY(vec_extend_to(&weights, sp_profile_sample_count(profile)));
    vec_each (moment, &moments)
        weights.items[moment->sample] += (double)moment->weight;
    for (size_t i = 0; i < weights.count; i++)
        if (weights.items[i] == 0)
            TRY(vec_push(&moments, (sp_moment){i, SP_NO_TIME, 0, 1}));
    for (sp_labels_id id = 0; id < sp_profile_labels_count(profile); id++) {
        const char *run = label_find(profile, id, LABEL_RUN).text;
        TRY(vec_push(&run_of_labels, interner_find(&intervals->runs, run, strlen(run))));
    }
    vec_sort(&intervals->list, compare_by_run);
    vec_each (moment, &moments) {
        sp_sample sample = sp_profile_sample(profile, moment->sample);
        double share = (double)moment->weight / fmax(weights.items[moment->sample], 1);
        if (selected_index(&stacks->selection, moment->sample) != NO_ID)
            TRY(divide_moment(
                reduction,
                moment_spread(*moment, sp_profile_header(profile).duration_ns / NS_PER_US),
                run_of_labels.items[sample.labels], share * (double)sample.values[stacks->metric]));
    }
    vec_sort(&reduction->parts, compare_parts);
    return NULL;
}

sp_error *cost_history_add(struct cost_history *history, const struct stacks *stacks, bool may_cut)
{
    SCOPED(reduction_free) struct reduction reduction = {history, .stacks = stacks};
    const __typeof__(reduction.intervals.list) *spans = &reduction.intervals.list;
    TRY(history_find_intervals(stacks, &reduction.intervals));
    TRY(allocate(reduction.rows, stacks->rows.count));
    TRY(vec_extend_to(&reduction.is_used_mapping, sp_profile_mapping_count(stacks->profile)));
    if (spans->count == 1 && !(may_cut && profile_has_timeline(stacks->profile))) {
        for (size_t i = 0; i < stacks->sample_count; i++)
            TRY(add_sample(&reduction, i, (double)stacks_value(stacks, i)));
        return finish_slice(&reduction, spans->items);
    }
    if (spans->count == 1)
        TRY(cut_into_parts(&reduction));
    TRY(divide_samples(&reduction));
    const struct part_of_sample *parts = reduction.parts.items;
    for (size_t slice = 0, i = 0; slice < spans->count; slice++) {
        for (; i < reduction.parts.count && parts[i].slice == slice; i++)
            TRY(add_sample(&reduction, parts[i].sample, parts[i].value));
        TRY(finish_slice(&reduction, &spans->items[slice]));
    }
    return NULL;
}
