/* speedscope's "sampled" profile. The order of its samples is not that of time. */
#include "converters/export.h"
#include "libsample/analysis/tree.h"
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

/* Of the stacks whose value has this sign. */
static sp_error *write_part(const struct export *export, const tree_vec *tree, int sign,
                            const char *prefix, FILE *stream)
{
    SCOPED_MEMORY id_vec path = {0};
    SCOPED_VEC(int64_t) weights = {0};
    SCOPED_TEXT name = {0};
    int64_t total = 0;
    vec_each (node, tree)
        total += MAX(sign * node->self, 0);
    text_printf(&name, "%s%s", prefix, export->title);
    fputs("{\"type\": \"sampled\", \"name\": ", stream);
    put_escaped(stream, text_string(&name), ESCAPE_JSON);
    fprintf(stream,
            ", \"unit\": \"%s\", \"startValue\": 0, \"endValue\": %" PRId64 ", \"samples\": [",
            unit_of(export->stacks->type.unit), total);
    for (uint32_t id = tree_next(tree, 0, true); id; id = tree_next(tree, id, true)) {
        if (sign * tree->items[id].self <= 0)
            continue;
        TRY(tree_path(tree, id, &path));
        vec_each (row, &path)
            fprintf(stream, "%s%u", row != path.items ? "," : weights.count ? ",\n[" : "\n[", *row);
        fputs("]", stream);
        TRY(vec_push(&weights, sign * tree->items[id].self));
    }
    fputs("],\n\"weights\": [", stream);
    vec_each (weight, &weights)
        fprintf(stream, "%s%" PRId64, weight == weights.items ? "" : ",", *weight);
    fputs("]}", stream);
    return text_check(&name);
}

sp_error *write_speedscope(struct export *export, FILE *stream)
{
    SCOPED_MEMORY tree_vec tree = {0};
    TRY(tree_build(export->stacks, false, TREE_BY_COST, &tree));
    fprintf(stream,
            "{\"$schema\": \"https://www.speedscope.app/file-format-schema.json\", \"exporter\": "
            "\"libsample@%s\",\n\"shared\": {\"frames\": [",
            sp_version());
    write_frames(export->stacks, stream);
    fputs("]},\n\"profiles\": [", stream);
    /* speedscope refuses a negative weight, so a difference takes two profiles. */
    bool has_losses = false;
    vec_each (node, &tree)
        has_losses |= node->self < 0;
    TRY(write_part(export, &tree, 1, has_losses ? "What grew. " : "", stream));
    fputs(has_losses ? ",\n" : "", stream);
    if (has_losses)
        TRY(write_part(export, &tree, -1, "What shrank. ", stream));
    fputs("]}\n", stream);
    return NULL;
}
