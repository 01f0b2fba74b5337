/*
 * The output of Valgrind's massif: up to a hundred snapshots of the heap, each a list of KEY=VALUE.
 * Only the detailed ones have a tree (tree.h). Each snapshot becomes samples of `snapshot_space`,
 * and those of the peak and of the last one are repeated in metrics of their own.
 */
#include "tree.h"

#include "libsample/base/truncation_reason.h"
#include "libsample/profile/timeline.h"
#include "libsample/profile/unit_scale.h"

#include <math.h>

enum { DEFAULT_DEPTH = 30 }; /* of massif's --depth */
enum column { PEAK, PEAK_TOTAL, LAST, EVERY, COLUMN_COUNT };

struct snapshot {
    int64_t number, heap, extra, stacks;
    double time;
    bool is_complete, is_detailed, is_peak;
    size_t first_stack, stack_count;
};

struct reader {
    const struct conversion *conversion;
    struct text_lines lines;
    struct tree_reader trees;
    VEC(struct snapshot) snapshots;
    tree_stack_vec stacks;
    const char *time_unit;
};

static void reader_free(struct reader *reader)
{
    text_lines_free(&reader->lines);
    arena_free(&reader->trees.arena);
    vec_free(&reader->snapshots);
    vec_free(&reader->stacks);
}

static sp_error *read_tree(struct reader *reader, struct snapshot *snapshot, const char *kind)
{
    snapshot->first_stack = reader->stacks.count;
    snapshot->is_peak = equal(kind, "peak");
    snapshot->is_detailed = snapshot->is_peak || equal(kind, "detailed");
    if (snapshot->is_detailed)
        TRY(read_massif_tree(&reader->trees, &reader->stacks));
    snapshot->stack_count = reader->stacks.count - snapshot->first_stack;
    int64_t sum = 0;
    for (size_t i = snapshot->first_stack; i < reader->stacks.count; i++)
        sum += reader->stacks.items[i].bytes;
    snapshot->is_complete = !snapshot->is_detailed || sum == snapshot->heap;
    return NULL;
}

static bool read_amount(const char *line, const char *form, int64_t *amount)
{
    int64_t number;
    const char *rest = match_form(line, form, &number);
    bool is_valid = rest && !*rest && number >= 0 && number <= MAX_MOMENT_US;
    *amount = is_valid ? number : *amount;
    return is_valid;
}

/* An argument may have line breaks. What follows one is dropped, so that no warning quotes it. */
static sp_error *read_command(struct reader *reader, const char *first_line)
{
    for (const char *line; *(line = peek_line(&reader->lines)) &&
                           !starts_with(line, "time_unit:") && !starts_with(line, "snapshot=");)
        take_line(&reader->lines);
    return conversion_set_command(reader->conversion, reader->trees.profile, first_line);
}

/* heaptrack writes seconds, with a fraction. */
static bool read_time(const char *line, double *time)
{
    const char *number = match_form(line, "time=", NULL);
    char *end;
    if (!number)
        return false;
    *time = strtod(number, &end);
    return end > number && !*end;
}

static sp_error *read_line(struct reader *reader, const char *line)
{
    struct snapshot *last = reader->snapshots.count ? vec_last(&reader->snapshots) : NULL;
    const char *rest;
    int64_t number = 0;
    for (rest = line; starts_with(line, "desc:") && (rest = strstr(rest + 1, "--depth="));)
        if (match_form(rest, "--depth=#", &number) && number > 0)
            reader->trees.depth_limit = (size_t)number;
    if (is_comment_line(line) || starts_with(line, "desc:"))
        return NULL;
    if ((rest = match_form(line, "cmd:", NULL)))
        return read_command(reader, rest);
    if (read_amount(line, "snapshot=#", &number))
        return vec_push(&reader->snapshots, (struct snapshot){.number = number});
    if (last && (rest = match_form(line, "heap_tree=", NULL)))
        return read_tree(reader, last, rest);
    if ((rest = match_form(line, "time_unit:", NULL)))
        reader->time_unit = rest;
    else if (!last ||
             (!read_time(line, &last->time) && !read_amount(line, "mem_heap_B=#", &last->heap) &&
              !read_amount(line, "mem_heap_extra_B=#", &last->extra) &&
              !read_amount(line, "mem_stacks_B=#", &last->stacks)))
        reject_line(&reader->lines, "is not part of a snapshot");
    return NULL;
}

static sp_error *drop_incomplete(struct reader *reader)
{
    size_t count = reader->snapshots.count;
    reader->snapshots.count = 0;
    for (size_t i = 0; i < count; i++)
        if (reader->snapshots.items[i].is_complete)
            reader->snapshots.items[reader->snapshots.count++] = reader->snapshots.items[i];
    if (!reader->snapshots.count)
        return error_format("the file has no complete snapshot");
    return count == reader->snapshots.count
               ? NULL
               : warning_add(reader->trees.profile, reader->conversion->run.text, "cut",
                             "%zu of %zu snapshots are left out, as they are truncated or damaged",
                             count - reader->snapshots.count, count);
}

static int64_t total_of(const struct snapshot *snapshot)
{
    return snapshot->heap + snapshot->extra + snapshot->stacks;
}

/* massif looks for a peak only at a free, and marks it if it exceeds the last one by 1%. */
static const struct snapshot *find_peak(const struct reader *reader)
{
    const struct snapshot *largest = reader->snapshots.items, *marked = NULL;
    vec_each (snapshot, &reader->snapshots) {
        if (2 * total_of(snapshot) + snapshot->is_detailed > 2 * total_of(largest))
            largest = snapshot;
        marked = snapshot->is_peak ? snapshot : marked;
    }
    return marked && total_of(largest) - total_of(marked) <= total_of(marked) / 100 ? marked
                                                                                    : largest;
}

/* A snapshot lasts until the next one. Returns 0 if the unit is instructions or bytes. */
static size_t moment_of(const struct reader *reader, const struct snapshot *snapshot,
                        sp_moment *moment)
{
    struct unit_scale unit = unit_scale_of(reader->time_unit);
    double scale = (double)unit.factor / NS_PER_US, start = round(snapshot->time * scale);
    double end =
        snapshot == vec_last(&reader->snapshots) ? start + 1000 : round(snapshot[1].time * scale);
    if (unit.kind != UNIT_TIME || !(start >= 0 && start <= end && end <= MAX_MOMENT_US))
        return 0;
    *moment = (sp_moment){0, (int64_t)start, (int64_t)(end - start), 1};
    return 1;
}

static sp_error *add_sample(const struct reader *reader, const struct snapshot *snapshot,
                            struct tree_stack stack, unsigned columns)
{
    sp_profile *profile = reader->trees.profile;
    int64_t values[COLUMN_COUNT];
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        values[i] = columns & 1u << i ? stack.bytes : 0;
    sp_label labels[] = {{LABEL_RUN, .text = reader->conversion->run.text},
                         {LABEL_SNAPSHOT, .number = snapshot->number, .unit = "id"},
                         {LABEL_CUT, .text = truncation_reason_name(TRUNCATION_TOO_DEEP)}};
    sp_sample sample = {stack.frames, stack.depth, .values = values};
    sp_moment moment = {0};
    size_t moment_count = moment_of(reader, snapshot, &moment);
    TRY(sp_profile_add_labels(profile, labels, COUNT_OF(labels) - !stack.is_truncated,
                              &sample.labels));
    return sp_profile_add_timed_sample(profile, &sample, &moment, moment_count);
}

static sp_error *add_bracketed(const struct reader *reader, const struct snapshot *snapshot,
                               const char *name, int64_t bytes, unsigned columns)
{
    sp_location_id id;
    if (!bytes)
        return NULL;
    TRY(profile_add_named_location(reader->trees.profile, name, &id));
    return add_sample(reader, snapshot, (struct tree_stack){&id, 1, bytes, false}, columns);
}

static sp_error *add_snapshots(const struct reader *reader)
{
    const struct snapshot *peak = find_peak(reader);
    vec_each (snapshot, &reader->snapshots) {
        unsigned columns = 1u << EVERY | (snapshot == peak ? 1u << PEAK | 1u << PEAK_TOTAL : 0) |
                           (snapshot == vec_last(&reader->snapshots) ? 1u << LAST : 0);
        for (size_t i = 0; i < snapshot->stack_count; i++)
            TRY(add_sample(reader, snapshot, reader->stacks.items[snapshot->first_stack + i],
                           columns));
        if (!snapshot->is_detailed)
            TRY(add_bracketed(reader, snapshot, FRAME_NOT_DETAILED, snapshot->heap, columns));
    }
    TRY(add_bracketed(reader, peak, "[allocator overhead]", peak->extra, 1u << PEAK_TOTAL));
    TRY(add_bracketed(reader, peak, "[stacks]", peak->stacks, 1u << PEAK_TOTAL));
    return peak->is_detailed || !peak->heap
               ? NULL
               : warning_add(reader->trees.profile, reader->conversion->run.text, "undetailed-peak",
                             "massif took no stacks at the largest snapshot, number %" PRId64,
                             peak->number);
}

static sp_error *read_massif(struct conversion *conversion, sp_profile **profile)
{
    static const char *const metrics[COLUMN_COUNT] = {METRIC_PEAK_SPACE, METRIC_PEAK_TOTAL,
                                                      METRIC_INUSE_SPACE, METRIC_SNAPSHOT_SPACE};
    TRY(profile_begin_without_metrics(profile));
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        TRY(sp_profile_add_metric(*profile, metrics[i], "bytes"));
    TRY(sp_profile_set_header(*profile, &(sp_header){.default_metric = METRIC_PEAK_SPACE}));
    TRY(fact_set_number(*profile, conversion->run.text, FACT_HEAP_RATE, 1));
    SCOPED(reader_free) struct reader reader = {conversion, .time_unit = ""};
    reader.trees =
        (struct tree_reader){&reader.lines, *profile, .limits = &conversion->options->limits,
                             .depth_limit = DEFAULT_DEPTH};
    TRY(text_lines_split(&conversion->bytes, &reader.lines));
    for (const char *line; (line = take_line(&reader.lines));)
        TRY(error_at_line(&reader.lines, read_line(&reader, line)));
    TRY(drop_incomplete(&reader));
    TRY(add_snapshots(&reader));
    return reader.lines.bad.count ? bad_lines_report(&reader.lines.bad, conversion, *profile)
                                  : NULL;
}

static bool is_description(const char *line)
{
    return starts_with(line, "desc:");
}

static bool is_first_snapshot(const char *line)
{
    return equal(line, "snapshot=0");
}

/* A cachegrind file has a description too, and heaptrack may put it last. */
static bool recognizes_massif(struct bytes start)
{
    return first_line_is(start, is_first_snapshot) ||
           (first_line_is(start, is_description) && bytes_contain(start, "time_unit:"));
}

const struct converter massif_converter = {"massif", .is_text = true,
                                           .recognizes = recognizes_massif, .read = read_massif};
