#include "copy.h"
#include "merger.h"
#include "timeline.h"
#include "unit_scale.h"

#include "libsample/base/text.h"

struct column {
    size_t source; /* SIZE_MAX if the input lacks the metric */
    int64_t factor;
};

/* One input, with maps from its ids to the sum's. An id maps to SP_NONE until first needed. */
struct input {
    sp_merger *merger;
    const sp_profile *profile;
    struct intervals intervals;
    size_t known_labels; /* the sum's label sets before this input */
    id_vec strings, mappings, functions, locations, labels, samples;
    /* Profiles of one program have long runs of entries in the same order, and merged profiles are
     * fully sorted. So the sum's entry after the last match is tried before hashing. */
    struct {
        uint32_t string, function, location, sample;
    } next;

    VEC(struct column) columns;
    id_vec stack;
    VEC(sp_line) lines;
    VEC(struct label_entry) label_entries;
    VEC(int64_t) values;
};

static void input_free(struct input *input)
{
    void *arrays[] = {input->strings.items,   input->mappings.items, input->functions.items,
                      input->locations.items, input->labels.items,   input->columns.items,
                      input->stack.items,     input->lines.items,    input->label_entries.items,
                      input->values.items,    input->samples.items};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        free(arrays[i]);
    intervals_free(&input->intervals);
}

sp_error *sp_merger_new(unsigned flags, sp_merger **result)
{
    SCOPED(release_merger) sp_merger *merger = NULL;
    *result = NULL;
    if (flags & ~(unsigned)SP_MERGE_DROP_LABELS)
        return error_argument("unknown merge flags 0x%x", flags);
    TRY(allocate(merger, 1));
    merger->flags = flags;
    merger->drops_timeline = flags & SP_MERGE_DROP_LABELS;
    TRY(sp_profile_new(&merger->sum));
    *result = TAKE(merger);
    return NULL;
}

void merger_drop_timeline(sp_merger *merger)
{
    merger->drops_timeline = true;
}

void sp_merger_free(sp_merger *merger)
{
    if (!merger)
        return;
    sp_profile_free(merger->sum);
    vec_free(&merger->is_shared);
    vec_free(&merger->mappings);
    vec_free(&merger->clock_moments);
    keyed_free(&merger->facts);
    interner_free(&merger->mapping_keys);
    interner_free(&merger->fact_strings);
    int_map_free(&merger->seen_runs);
    free(merger);
}

static sp_error *map_string(struct input *input, uint32_t *id)
{
    uint32_t *mapped = &input->strings.items[*id];
    const struct interned *string = &input->profile->strings.keys.items[*id];
    struct interner *strings = &input->merger->sum->strings;
    if (*mapped == SP_NONE) {
        uint32_t *next = &input->next.string;
        if (*next >= strings->keys.count ||
            !interned_is(strings, *next, string->data, string->size))
            TRY(intern(strings, string->data, string->size, next));
        *mapped = (*next)++;
    }
    *id = *mapped;
    return NULL;
}

static sp_error *scale(int64_t *value, int64_t factor)
{
    return __builtin_mul_overflow(*value, factor, value)
               ? error_limit("a value overflows 64 bits in the finer unit")
               : NULL;
}

static void list_metrics(struct text *text, const sp_profile *profile, const bool *wanted)
{
    const char *separator = "";
    for (size_t i = 0; i < profile->metrics.count; i++)
        if (!wanted || wanted[i]) {
            text_printf(text, "%s%s/%s", separator, sp_profile_metric(profile, i).name,
                        sp_profile_metric(profile, i).unit);
            separator = ", ";
        }
}

/* Names may repeat, or be empty; the n-th of a name then matches the n-th. */
static size_t find_metric(const sp_profile *sum, size_t index, const sp_profile *profile)
{
    sp_metric wanted = sp_profile_metric(sum, index);
    size_t earlier = 0;
    for (size_t i = 0; i < index; i++)
        earlier += same_metric(sp_profile_metric(sum, i), wanted);
    for (size_t i = 0; i < profile->metrics.count; i++)
        if (same_metric(sp_profile_metric(profile, i), wanted) && !earlier--)
            return i;
    return SIZE_MAX;
}

static sp_error *take_finer_unit(struct input *input, size_t index, struct column *column)
{
    sp_profile *sum = input->merger->sum;
    int64_t ours = unit_scale_of(sp_profile_metric(sum, index).unit).factor;
    int64_t theirs = unit_scale_of(sp_profile_metric(input->profile, column->source).unit).factor;
    column->factor = MAX(theirs / ours, 1);
    if (theirs >= ours)
        return NULL;
    for (size_t i = 0; i < sum->samples.count; i++)
        TRY(scale(&profile_values(sum, i)[index], ours / theirs));
    sum->metrics.items[index].unit = input->profile->metrics.items[column->source].unit;
    return map_string(input, &sum->metrics.items[index].unit);
}

static sp_error *match_metrics(struct input *input)
{
    sp_merger *merger = input->merger;
    const sp_profile *profile = input->profile;
    for (size_t i = 0; !merger->input_count && i < profile->metrics.count; i++) {
        TRY(sp_profile_add_metric(merger->sum, sp_profile_metric(profile, i).name,
                                  sp_profile_metric(profile, i).unit));
        TRY(vec_push(&merger->is_shared, true));
    }
    if (!merger->input_count)
        TRY(sp_profile_find_metric(profile, NULL, &merger->default_metric));
    bool any = false;
    for (size_t i = 0; i < merger->is_shared.count; i++) {
        size_t source =
            merger->is_shared.items[i] ? find_metric(merger->sum, i, profile) : SIZE_MAX;
        TRY(vec_push(&input->columns, (struct column){.source = source}));
        any |= source != SIZE_MAX;
    }
    if (!any) {
        SCOPED_TEXT sets = {0};
        list_metrics(&sets, profile, NULL);
        text_add(&sets, ", and the profiles before it have ");
        list_metrics(&sets, merger->sum, merger->is_shared.items);
        TRY(text_check(&sets));
        return error_argument("no metric in common: it has %s", text_string(&sets));
    }
    for (size_t i = 0; i < input->columns.count; i++) {
        merger->is_shared.items[i] = input->columns.items[i].source != SIZE_MAX;
        if (merger->is_shared.items[i])
            TRY(take_finer_unit(input, i, &input->columns.items[i]));
    }
    return vec_extend_to(&input->values, input->columns.count);
}

/* Keeps the string that sorts first, but prefers any string to the empty one. */
static void keep_min_string(const sp_profile *sum, uint32_t *kept, uint32_t other)
{
    if (other && (!*kept || strcmp(profile_string(sum, other), profile_string(sum, *kept)) < 0))
        *kept = other;
}

static sp_error *merge_header(struct input *input)
{
    sp_profile *sum = input->merger->sum;
    struct header_entry *ours = &sum->header, theirs = input->profile->header;
    uint32_t *strings[] = {&theirs.period_type.name, &theirs.period_type.unit, &theirs.drop_frames,
                           &theirs.keep_frames, &theirs.doc_url};
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        TRY(map_string(input, strings[i]));
    if (theirs.time_ns && (!ours->time_ns || theirs.time_ns < ours->time_ns))
        ours->time_ns = theirs.time_ns;
    TRY(add_checked(&ours->duration_ns, theirs.duration_ns));
    double our_period = (double)ours->period *
                        (double)unit_scale_of(profile_string(sum, ours->period_type.unit)).factor;
    double their_period =
        (double)theirs.period *
        (double)unit_scale_of(profile_string(sum, theirs.period_type.unit)).factor;
    if (!input->merger->input_count || their_period > our_period) {
        ours->period = theirs.period;
        ours->period_type = theirs.period_type;
    }
    keep_min_string(sum, &ours->drop_frames, theirs.drop_frames);
    keep_min_string(sum, &ours->keep_frames, theirs.keep_frames);
    keep_min_string(sum, &ours->doc_url, theirs.doc_url);
    return NULL;
}

static sp_error *merge_mapping(struct input *input, struct mapping_entry entry, uint32_t *id)
{
    sp_merger *merger = input->merger;
    TRY(map_string(input, &entry.file));
    TRY(map_string(input, &entry.build_id));
    uint64_t key[] = {entry.build_id, entry.build_id ? 0 : entry.file, entry.offset};
    TRY(intern(&merger->mapping_keys, key, sizeof key, id));
    if (*id == merger->mappings.count)
        TRY(vec_push(&merger->mappings, (struct merged_mapping){.entry = entry}));
    struct merged_mapping *merged = &merger->mappings.items[*id];
    merged->is_program |= id == input->mappings.items;
    merged->entry.start = MIN(merged->entry.start, entry.start);
    merged->size = MAX(merged->size, entry.limit - entry.start);
    merged->entry.flags &= entry.flags;
    keep_min_string(merger->sum, &merged->entry.file, entry.file);
    return NULL;
}

/* `lines` has room for the entry's. */
static struct location_entry map_location(const struct input *input, struct location_entry entry,
                                          sp_line *lines)
{
    for (size_t i = 0; i < entry.line_count; i++) {
        lines[i] = entry.lines[i];
        lines[i].function = input->functions.items[lines[i].function];
    }
    entry.lines = lines;
    if (entry.mapping != SP_NONE) {
        entry.address -= input->profile->mappings.items[entry.mapping].start;
        entry.mapping = input->mappings.items[entry.mapping];
    }
    return entry;
}

static sp_error *merge_locations(struct input *input, const uint32_t *batch, size_t count)
{
    const struct location_entry *sources = input->profile->locations.items;
    struct location_entry entries[LOCATION_BATCH];
    sp_profile *sum = input->merger->sum;
    uint32_t *next = &input->next.location;
    size_t line_count = 0;
    for (size_t i = 0; i < count; i++)
        line_count += sources[batch[i]].line_count;
    TRY(vec_reserve(&input->lines, line_count));
    for (size_t i = 0, used = 0; i < count; used += entries[i++].line_count)
        entries[i] = map_location(input, sources[batch[i]], input->lines.items + used);
    for (size_t i = 0, fetched = 0; i < count; i++) {
        if (*next >= sum->locations.count ||
            !same_location(&sum->locations.items[*next], &entries[i])) {
            if (!fetched++)
                profile_prefetch_locations(sum, entries + i, count - i);
            TRY(profile_add_location(sum, entries[i], next));
        }
        input->locations.items[batch[i]] = (*next)++;
    }
    return NULL;
}

/* These labels distinguish heap samples from CPU samples, and determine their sampling error. */
static bool is_heap_weight_label(const sp_profile *profile, sp_labels_id labels, uint32_t key)
{
    const char *name = profile_string(profile, key);
    return (equal(name, LABEL_EVENT) || equal(name, LABEL_RATE) || equal(name, LABEL_BYTES)) &&
           is_heap_metric_name(label_find(profile, labels, LABEL_EVENT).text);
}

/* A timed call's length is in its labels. */
static bool is_call_weight_label(const sp_profile *profile, uint32_t key)
{
    const char *name = profile_string(profile, key);
    return equal(name, LABEL_CALL) || equal(name, LABEL_CALL_TIME) ||
           equal(name, LABEL_CALL_ELAPSED) || equal(name, LABEL_CALL_RECURSIVE) ||
           equal(name, LABEL_CALL_ESTIMATED);
}

static bool is_time_on_clock(const struct input *input, sp_labels_id labels, uint32_t key)
{
    const char *name = profile_string(input->profile, key);
    return input->intervals.list.count &&
           (equal(name, LABEL_CALL_START) || equal(name, LABEL_CALL_END)) &&
           intervals_have_run(&input->intervals,
                              label_find(input->profile, labels, LABEL_RUN).text);
}

/* Sorted by key, so that producers who order labels differently still agree. */
static sp_error *merge_labels(struct input *input, sp_labels_id source, sp_labels_id *id)
{
    sp_profile *sum = input->merger->sum;
    size_t count;
    const struct label_entry *labels = profile_labels(input->profile, source, &count);
    size_t kept = 0;
    TRY(vec_extend_to(&input->label_entries, count));
    struct label_entry *sorted = input->label_entries.items;
    for (size_t i = 0; i < count; i++) {
        struct label_entry label = labels[i];
        if (input->merger->flags & SP_MERGE_DROP_LABELS &&
            !is_heap_weight_label(input->profile, source, label.key) &&
            !is_call_weight_label(input->profile, label.key))
            continue;
        if ((label.is_unix_time = is_time_on_clock(input, source, label.key)))
            TRY(add_checked(&label.number, input->intervals.origin_ns));
        TRY(map_string(input, &label.key));
        TRY(map_string(input, &label.text));
        TRY(map_string(input, &label.unit));
        size_t at = kept++;
        for (; at &&
               strcmp(profile_string(sum, sorted[at - 1].key), profile_string(sum, label.key)) > 0;
             at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = label;
    }
    return intern(&sum->label_sets, sorted, kept * sizeof *sorted, id);
}

static void mark_used_entries(struct input *input)
{
    const sp_profile *profile = input->profile;
    uint32_t *locations = input->locations.items;
    vec_each (sample, &profile->samples)
        for (size_t i = 0, depth = sample->depth; i < depth; i++)
            locations[sample->stack[i]] = 0;
    for (size_t id = 0; id < profile->locations.count; id++) {
        const struct location_entry *location = &profile->locations.items[id];
        for (size_t i = 0; locations[id] != SP_NONE && i < location->line_count; i++)
            input->functions.items[location->lines[i].function] = 0;
    }
}

static sp_error *merge_used_functions(struct input *input)
{
    sp_profile *sum = input->merger->sum;
    const struct function_entry *entries = input->profile->functions.items;
    uint32_t *ids = input->functions.items;
    id_table_warm(&sum->strings.index, input->strings.count);
    id_table_warm(&sum->function_index, input->functions.count);
    for (size_t i = 0; i < input->functions.count; i++) {
        if (ids[i] == SP_NONE)
            continue;
        struct function_entry entry = entries[i];
        TRY(map_string(input, &entry.name));
        TRY(map_string(input, &entry.system_name));
        TRY(map_string(input, &entry.file));
        uint32_t *next = &input->next.function;
        if (*next >= sum->functions.count ||
            memcmp(&sum->functions.items[*next], &entry, sizeof entry) != 0)
            TRY(profile_add_function(sum, &entry, next));
        ids[i] = (*next)++;
    }
    return NULL;
}

static sp_error *merge_used_locations(struct input *input)
{
    uint32_t batch[LOCATION_BATCH];
    size_t count = 0;
    id_table_warm(&input->merger->sum->location_index, input->locations.count);
    for (uint32_t i = 0; i < input->locations.count; i++) {
        if (input->locations.items[i] != SP_NONE)
            batch[count++] = i;
        if (count == LOCATION_BATCH || i + 1 == input->locations.count) {
            TRY(merge_locations(input, batch, count));
            count = 0;
        }
    }
    return NULL;
}

static sp_error *merge_sample(struct input *input, size_t index)
{
    const sp_profile *profile = input->profile;
    struct sample_entry entry = profile->samples.items[index];
    TRY(vec_reserve(&input->stack, entry.depth));
    for (size_t i = 0; i < entry.depth; i++)
        input->stack.items[i] = input->locations.items[entry.stack[i]];
    uint32_t *labels = &input->labels.items[entry.labels];
    if (*labels == SP_NONE)
        TRY(merge_labels(input, entry.labels, labels));
    for (size_t i = 0; i < input->columns.count; i++) {
        const struct column *column = &input->columns.items[i];
        input->values.items[i] =
            column->factor ? profile_values(profile, index)[column->source] : 0;
        TRY(scale(&input->values.items[i], column->factor));
    }
    sp_profile *sum = input->merger->sum;
    uint32_t *next = &input->next.sample;
    entry = (struct sample_entry){input->stack.items, entry.depth, *labels};
    /* With new labels, it can equal only a sample of the same input; sorting will find those. */
    TRY(*labels >= input->known_labels
            ? profile_append_sample(sum, entry, input->values.items, next)
        : *next < sum->samples.count && same_sample(&sum->samples.items[*next], &entry)
            ? profile_add_values(sum, *next, input->values.items)
            : profile_add_sample(sum, entry, input->values.items, next));
    return vec_push(&input->samples, (*next)++);
}

static sp_error *merge_timeline(struct input *input)
{
    sp_merger *merger = input->merger;
    moment_vec *moments = &merger->sum->moments;
    size_t first = moments->count;
    bool is_damaged;
    if (merger->drops_timeline)
        return NULL;
    TRY(profile_salvage_moments(input->profile, moments, &is_damaged));
    if (input->intervals.list.count)
        TRY(merge_clock_moments(merger, input->profile, &input->intervals, &input->samples, first));
    else
        for (size_t i = first; i < moments->count; i++)
            moments->items[i].sample = input->samples.items[moments->items[i].sample];
    if (!is_damaged)
        return NULL;
    SCOPED_PROFILE *note = NULL;
    TRY(sp_profile_new(&note));
    TRY(warn_timeline_dropped(input->profile, note));
    return merge_comment(merger, sp_profile_comment(note, 0));
}

sp_error *sp_merger_add(sp_merger *merger, const sp_profile *profile)
{
    if (merger->is_closed)
        return error_argument("the merger has finished or failed");
    merger->is_closed = true;
    SCOPED(input_free)
    struct input input = {
        .merger = merger, .profile = profile, .known_labels = merger->sum->label_sets.keys.count};
    TRY(ids_reset(&input.strings, profile->strings.keys.count));
    TRY(ids_reset(&input.mappings, profile->mappings.count));
    TRY(ids_reset(&input.functions, profile->functions.count));
    TRY(ids_reset(&input.locations, profile->locations.count));
    TRY(ids_reset(&input.labels, profile->label_sets.keys.count));
    TRY(match_metrics(&input));
    TRY(merge_header(&input));
    TRY(intervals_find(profile, &input.intervals));
    TRY(merge_intervals(merger, &input.intervals));
    TRY(merge_comments(merger, profile, &input.intervals));
    for (size_t i = 0; i < profile->mappings.count; i++)
        TRY(merge_mapping(&input, profile->mappings.items[i], &input.mappings.items[i]));
    /* One table at a time, so that memory is read sequentially. */
    mark_used_entries(&input);
    TRY(merge_used_functions(&input));
    TRY(merge_used_locations(&input));
    id_table_warm(&merger->sum->sample_index, profile->samples.count);
    for (size_t i = 0; i < profile->samples.count; i++)
        TRY(merge_sample(&input, i));
    TRY(merge_timeline(&input));
    TRY(copy_sources(profile, merger->sum));
    merger->input_count++;
    merger->is_closed = false;
    return NULL;
}

size_t sp_merger_repeated_runs(const sp_merger *merger)
{
    return merger->repeated_runs;
}

sp_error *sp_merger_finish(sp_merger *merger, sp_profile **result)
{
    *result = NULL;
    if (merger->is_closed || !merger->input_count)
        return error_argument(merger->is_closed ? "the merger has finished or failed"
                                                : "there is nothing to merge");
    merger->is_closed = true;
    SCOPED_PROFILE *profile = NULL;
    TRY(sp_profile_new(&profile));
    sp_header header = sp_profile_header(merger->sum);
    for (size_t i = 0; i < merger->is_shared.count; i++) {
        sp_metric metric = sp_profile_metric(merger->sum, i);
        if (!merger->is_shared.items[i])
            continue;
        TRY(sp_profile_add_metric(profile, metric.name, metric.unit));
        if (i == merger->default_metric || !merger->is_shared.items[merger->default_metric])
            header.default_metric = metric.name;
    }
    TRY(sp_profile_set_header(profile, &header));
    TRY(write_merged_comments(merger, profile));
    TRY(rebase_clock_moments(merger));
    TRY(write_merged_entries(merger, profile));
    TRY(sp_profile_validate(profile));
    *result = TAKE(profile);
    return NULL;
}
