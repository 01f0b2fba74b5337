/* speedscope's "sampled" profiles: one per thread, in time order if there are timestamps. */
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

/* A profile's stacks are streamed. Its weights are buffered, because they follow the stacks. */
typedef VEC(int64_t) weight_vec;

static void begin_profile(const struct export *export, const char *name, FILE *stream)
{
    fputs("{\"type\": \"sampled\", \"name\": ", stream);
    put_escaped(stream, name, ESCAPE_JSON);
    fprintf(stream, ", \"unit\": \"%s\", \"samples\": [", unit_of(export->stacks->type.unit));
}

static sp_error *add_stack(weight_vec *weights, const uint32_t *rows, size_t depth, int64_t weight,
                           FILE *stream)
{
    fputs(weights->count ? ",\n[" : "\n[", stream);
    for (size_t i = 0; i < depth; i++)
        fprintf(stream, i ? ",%u" : "%u", rows[i]);
    fputs("]", stream);
    return vec_push(weights, weight);
}

static void end_profile(const struct export *export, const weight_vec *weights, FILE *stream)
{
    int64_t total = 0;
    fputs("],\n\"weights\": [", stream);
    vec_each (weight, weights) {
        fputs(weight == weights->items ? "" : ",", stream);
        put_weight(export, *weight, stream);
        total += *weight;
    }
    fputs("], \"startValue\": 0, \"endValue\": ", stream);
    put_weight(export, total, stream);
    fputs("}", stream);
}

/* Writes one profile of the stacks whose value has the given sign. */
static sp_error *write_sums(const struct export *export, const struct chained_tree *tree, int sign,
                            const char *prefix, FILE *stream)
{
    SCOPED_MEMORY weight_vec weights = {0};
    SCOPED_TEXT name = {0};
    text_printf(&name, "%s%s", prefix, export->title);
    begin_profile(export, text_string(&name), stream);
    for (uint32_t id = 0; (id = tree_next(&tree->nodes, id, true));) {
        const struct tree_node *node = &tree->nodes.items[id];
        struct chain path = path_to(tree, node);
        if (sign * node->self > 0)
            TRY(add_stack(&weights, path.rows, path.length, sign * node->self, stream));
    }
    end_profile(export, &weights, stream);
    return text_check(&name);
}

/* speedscope rejects negative weights, so a difference is written as two profiles. */
static sp_error *write_aggregated(const struct export *export, FILE *stream)
{
    SCOPED(chained_tree_free) struct chained_tree tree = {0};
    bool has_negatives = false;
    TRY(chained_tree_build(export->stacks, false, TREE_BY_COST, &tree));
    vec_each (node, &tree.nodes)
        has_negatives |= node->self < 0;
    TRY(write_sums(export, &tree, 1, has_negatives ? "Increases. " : "", stream));
    fputs(has_negatives ? ",\n" : "", stream);
    return has_negatives ? write_sums(export, &tree, -1, "Decreases. ", stream) : NULL;
}

static sp_error *write_thread(const struct export *export, const struct replay *replay,
                              const struct replayed_thread *thread, FILE *stream)
{
    const struct stacks *stacks = export->stacks;
    SCOPED(arena_free) struct arena arena = {0};
    SCOPED_MEMORY weight_vec weights = {0};
    SCOPED_MEMORY id_vec innermost_first = {0};
    SCOPED_MEMORY id_vec rows = {0};
    const char *name = lane_label(&arena, &thread->lane);
    TRY(allocated(name));
    name = replay->threads.count == 1 ? export->title
                                      : arena_printf(&arena, "%s %" PRId64, name, thread->lane.tid);
    TRY(allocated(name));
    begin_profile(export, name, stream);
    vec_each (step, &thread->steps) {
        if (weights.count && step->sample == step[-1].sample) {
            *vec_last(&weights) += step->value;
            continue;
        }
        TRY(stacks_expand_rows(stacks, step->sample, &innermost_first));
        rows.count = 0;
        for (size_t i = innermost_first.count; i-- > 0;)
            TRY(vec_push(&rows, innermost_first.items[i]));
        TRY(add_stack(&weights, rows.items, rows.count, step->value, stream));
    }
    end_profile(export, &weights, stream);
    return NULL;
}

static bool splits_by_thread(const struct replay *replay)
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
    SCOPED(replay_free) struct replay replay = {0};
    TRY(replay_build(export->stacks, export->warnings, &replay));
    fprintf(stream,
            "{\"$schema\": \"https://www.speedscope.app/file-format-schema.json\", \"exporter\": "
            "\"libsample@%s\",\n\"shared\": {\"frames\": [",
            sp_version());
    write_frames(export->stacks, stream);
    fputs("]},\n\"profiles\": [", stream);
    bool is_by_thread = splits_by_thread(&replay);
    if (is_by_thread)
        vec_each (thread, &replay.threads) {
            fputs(thread == replay.threads.items ? "" : ",\n", stream);
            TRY(write_thread(export, &replay, thread, stream));
        }
    else
        TRY(write_aggregated(export, stream));
    fputs(replay.has_times && is_by_thread ? "]}\n" : "], \"inTimeOrder\": false}\n", stream);
    return replay.has_times ? warn_of_untimed_steps(export->stacks, &replay, export->warnings)
                            : NULL;
}
