/* speedscope's "sampled" profiles: one for each thread, in the order of time where that is known.
 */
#include "converters/export/export.h"
#include "libsample/analysis/report/tree.h"
#include "libsample/analysis/timeline/activity.h"
#include "libsample/analysis/timeline/replay.h"
#include "libsample/base/escape.h"

static const char *unit_of(const char *unit)
{
    static const char *const known[] = {"nanoseconds", "microseconds", "milliseconds", "seconds",
                                        "bytes"};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (equal(unit, known[i]))
            return unit;
    return "none";
}

static void write_frames(const struct stacks *stacks, FILE *stream)
{
    vec_each (row, &stacks->rows) {
        fputs(row == stacks->rows.items ? "\n{\"name\": " : ",\n{\"name\": ", stream);
        put_escaped(stream, row->name, ESCAPE_JSON);
        if (*row->file) {
            fputs(", \"file\": ", stream);
            put_escaped(stream, row->file, ESCAPE_JSON);
        }
        if (row->line > 0)
            fprintf(stream, ", \"line\": %" PRId64, row->line);
        fputs("}", stream);
    }
}

/* One profile as it is written: its stacks at once, and their weights at the end. */
struct part {
    FILE *stream;
    VEC(int64_t) weights;
};

static void part_free(struct part *part)
{
    vec_free(&part->weights);
}

static void part_begin(const struct export *export, const char *name, FILE *stream)
{
    fputs("{\"type\": \"sampled\", \"name\": ", stream);
    put_escaped(stream, name, ESCAPE_JSON);
    fprintf(stream, ", \"unit\": \"%s\", \"samples\": [", unit_of(export->stacks->type.unit));
}

static sp_error *part_add(struct part *part, const uint32_t *rows, size_t depth, int64_t weight)
{
    fputs(part->weights.count ? ",\n[" : "\n[", part->stream);
    for (size_t i = 0; i < depth; i++)
        fprintf(part->stream, i ? ",%u" : "%u", rows[i]);
    fputs("]", part->stream);
    return vec_push(&part->weights, weight);
}

static void part_end(const struct part *part)
{
    int64_t total = 0;
    fputs("],\n\"weights\": [", part->stream);
    vec_each (weight, &part->weights) {
        fprintf(part->stream, "%s%" PRId64, weight == part->weights.items ? "" : ",", *weight);
        total += *weight;
    }
    fprintf(part->stream, "], \"startValue\": 0, \"endValue\": %" PRId64 "}", total);
}

/* Of the stacks whose value has this sign. */
static sp_error *write_sums(const struct export *export, const struct chained_tree *tree, int sign,
                            const char *prefix, FILE *stream)
{
    SCOPED(part_free) struct part part = {.stream = stream};
    SCOPED_TEXT name = {0};
    text_printf(&name, "%s%s", prefix, export->title);
    part_begin(export, text_string(&name), stream);
    for (uint32_t id = 0; (id = tree_next(&tree->nodes, id, true));) {
        const struct tree_node *node = &tree->nodes.items[id];
        struct chain path = path_to(tree, node);
        if (sign * node->self > 0)
            TRY(part_add(&part, path.rows, path.length, sign * node->self));
    }
    part_end(&part);
    return text_check(&name);
}

/* speedscope refuses a negative weight, so a difference takes two profiles. */
static sp_error *write_all_together(const struct export *export, FILE *stream)
{
    SCOPED_CHAINED_TREE tree = {0};
    bool has_losses = false;
    TRY(chained_tree_build(export->stacks, false, TREE_BY_COST, &tree));
    vec_each (node, &tree.nodes)
        has_losses |= node->self < 0;
    TRY(write_sums(export, &tree, 1, has_losses ? "What grew. " : "", stream));
    fputs(has_losses ? ",\n" : "", stream);
    return has_losses ? write_sums(export, &tree, -1, "What shrank. ", stream) : NULL;
}

static sp_error *write_thread(const struct export *export, const struct replay *replay,
                              const struct replayed_thread *thread, FILE *stream)
{
    const struct stacks *stacks = export->stacks;
    SCOPED(arena_free) struct arena arena = {0};
    SCOPED(part_free) struct part part = {.stream = stream};
    SCOPED_MEMORY id_vec frames = {0};
    SCOPED_MEMORY id_vec rows = {0};
    const char *name = lane_label(&arena, &thread->lane);
    TRY(allocated(name));
    name = replay->threads.count == 1 ? export->title
                                      : arena_printf(&arena, "%s %" PRId64, name, thread->lane.tid);
    TRY(allocated(name));
    part_begin(export, name, stream);
    vec_each (step, &thread->steps) {
        if (part.weights.count && step->sample == step[-1].sample) {
            *vec_last(&part.weights) += step->value;
            continue;
        }
        sp_sample sample = stacks_sample(stacks, step->sample);
        TRY(stacks_expand(stacks, &sample, &frames));
        rows.count = 0;
        for (size_t i = frames.count; i-- > 0;)
            TRY(vec_push(&rows, stacks->frames.items[frames.items[i]].row));
        TRY(part_add(&part, rows.items, rows.count, step->value));
    }
    part_end(&part);
    return NULL;
}

static bool goes_by_thread(const struct replay *replay)
{
    bool has_threads = false;
    vec_each (thread, &replay->threads) {
        has_threads |= thread->lane.tid != 0;
        vec_each (step, &thread->steps)
            if (step->value < 0)
                return false;
    }
    return replay->has_times || has_threads;
}

sp_error *write_speedscope(struct export *export, FILE *stream)
{
    SCOPED_REPLAY replay = {0};
    TRY(replay_build(export->stacks, export->warnings, &replay));
    fprintf(stream,
            "{\"$schema\": \"https://www.speedscope.app/file-format-schema.json\", \"exporter\": "
            "\"libsample@%s\",\n\"shared\": {\"frames\": [",
            sp_version());
    write_frames(export->stacks, stream);
    fputs("]},\n\"profiles\": [", stream);
    if (goes_by_thread(&replay))
        vec_each (thread, &replay.threads) {
            fputs(thread == replay.threads.items ? "" : ",\n", stream);
            TRY(write_thread(export, &replay, thread, stream));
        }
    else
        TRY(write_all_together(export, stream));
    fputs("]}\n", stream);
    return replay.has_times ? warn_of_untimed_steps(export->stacks, &replay, export->warnings)
                            : NULL;
}
