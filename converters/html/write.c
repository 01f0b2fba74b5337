/* Lays the profile out as the JSON that model.js describes, inside page.html. */
#include "assets.h"
#include "page.h"

#include "libsample/analysis/excerpts.h"
#include "libsample/base/escape.h"
#include "libsample/profile/conventions.h"
#include "libsample/profile/unit_scale.h"

struct page {
    struct export *export;
    const struct page_comparison *diff; /* or NULL */
    struct interner strings, frames, threads, samples;
    struct int_map node_of_child;
    id_vec nodes; /* pairs of parent and frame */
    size_t width; /* values in a sample */
    VEC(double) values;
};

static void page_free(struct page *page)
{
    struct interner *interners[] = {&page->strings, &page->frames, &page->threads, &page->samples};
    for (size_t i = 0; i < COUNT_OF(interners); i++)
        interner_free(interners[i]);
    int_map_free(&page->node_of_child);
    vec_free(&page->nodes);
    vec_free(&page->values);
}

static sp_error *thread_of(struct page *page, const sp_profile *profile, sp_labels_id labels,
                           uint32_t *id)
{
    SCOPED_TEXT name = {0};
    sp_label tid = label_find(profile, labels, "tid"), comm = label_find(profile, labels, "comm");
    text_add(&name, comm.key ? comm.text : label_find(profile, labels, "thread_name").text);
    /* Ids differ from run to run, so a comparison goes by names alone. */
    if (tid.key && !page->diff && !page->export->stacks->is_difference)
        text_printf(&name, " (%" PRId64 ")", tid.number);
    TRY(text_check(&name));
    return intern_string(&page->threads, text_string(&name), id);
}

/* `functions` gives each frame's function where that is not its row. */
static sp_error *node_of(struct page *page, const struct stacks *stacks, const uint32_t *functions,
                         const id_vec *frames, id_vec *known_frames, uint32_t *node)
{
    *node = 0;
    for (size_t i = frames->count; i-- > 0;) {
        const struct frame *frame = &stacks->frames.items[frames->items[i]];
        uint32_t *id = &known_frames->items[frames->items[i]], parent = *node;
        if (*id == SP_NONE) {
            /* In a difference, the sides' stacks must meet though their lines have shifted. */
            bool is_net = stacks->is_difference && !functions;
            uint32_t key[] = {functions ? functions[frames->items[i]] : frame->row, 0,
                              is_net ? 0 : (uint32_t)frame->line};
            TRY(intern_string(&page->strings,
                              is_net ? stacks->rows.items[frame->row].file : frame->file, &key[1]));
            TRY(intern(&page->frames, key, sizeof key, id));
        }
        *node = int_map_get(&page->node_of_child, id_pair(parent, *id));
        if (*node != SP_NONE)
            continue;
        *node = (uint32_t)(page->nodes.count / 2);
        TRY(int_map_put(&page->node_of_child, id_pair(parent, *id), *node));
        TRY(vec_append(&page->nodes, ((uint32_t[]){parent, *id}), 2));
    }
    return NULL;
}

/* A profile fills every column. One `entry` of a comparison fills its side's, scaled to a run. */
static sp_error *add_samples(struct page *page, const struct stacks *stacks,
                             const struct compared_profile *entry, int side)
{
    const uint32_t *functions = entry ? entry->functions.items : NULL;
    SCOPED_MEMORY id_vec frames = {0};
    SCOPED_MEMORY id_vec known_frames = {0};
    TRY(ids_reset(&known_frames, stacks->frames.count));
    for (size_t i = 0; i < stacks->sample_count; i++) {
        sp_sample sample = stacks_sample(stacks, i);
        uint32_t key[2], id;
        TRY(stacks_expand(stacks, &sample, &frames));
        TRY(node_of(page, stacks, functions, &frames, &known_frames, &key[0]));
        TRY(thread_of(page, stacks->profile, sample.labels, &key[1]));
        TRY(intern(&page->samples, key, sizeof key, &id));
        TRY(vec_extend_to(&page->values, (id + 1) * page->width));
        double *values = &page->values.items[id * page->width];
        for (size_t metric = 0; !entry && metric < page->width; metric++)
            values[metric] += (double)sample.values[metric];
        if (entry)
            values[side] += cost_per_run(page->diff->comparison, side, entry, &sample);
    }
    return NULL;
}

/* Control characters are shown as escapes, as in the terminal. */
static void put_string(FILE *stream, const char *before, const char *text)
{
    SCOPED_TEXT plain = {0};
    text_add_escaped(&plain, text, ESCAPE_PLAIN);
    fputs(before, stream);
    put_escaped(stream, text_string(&plain), ESCAPE_SCRIPT);
}

static void put_strings(FILE *stream, const char *member, const struct interner *strings)
{
    fprintf(stream, ",\n\"%s\":[", member);
    vec_each (key, &strings->keys)
        put_string(stream, key == strings->keys.items ? "" : ",", key->data);
    fputs("]", stream);
}

static void put_ids(FILE *stream, const uint32_t *ids, size_t count, bool is_first)
{
    for (size_t i = 0; i < count; i++)
        fprintf(stream, is_first && !i ? "%u" : ",%u", ids[i]);
}

static void put_metrics(const struct page *page, FILE *stream)
{
    const struct stacks *stacks = page->export->stacks;
    fprintf(stream, ",\"metric\":%zu,\"metrics\":[", page->diff ? NEW : stacks->metric);
    for (size_t i = 0; i < page->width; i++) {
        sp_metric metric = page->diff ? (sp_metric){i == BASE ? "base" : "new",
                                                    page->diff->comparison->metric.unit}
                                      : sp_profile_metric(stacks->profile, i);
        struct unit_scale scale = unit_scale_of(metric.unit);
        put_string(stream, i ? ",{\"name\":" : "{\"name\":", metric.name);
        fprintf(stream, ",\"kind\":\"%s\",\"factor\":%" PRId64 ",\"base\":%.17g}",
                scale.kind == UNIT_TIME   ? "time"
                : scale.kind == UNIT_SIZE ? "size"
                                          : "count",
                scale.factor, page->diff ? 0 : stacks_base_total(stacks, i));
    }
    fputs("]", stream);
}

static sp_error *put_functions(struct page *page, FILE *stream)
{
    const struct page_comparison *diff = page->diff;
    size_t count = diff ? diff->comparison->functions.count : page->export->stacks->rows.count;
    fputs(",\n\"functions\":[", stream);
    for (size_t i = 0; i < count; i++) {
        const struct row *row =
            diff ? &diff->comparison->functions.items[i].row : &page->export->stacks->rows.items[i];
        uint32_t file, library;
        TRY(intern_string(&page->strings, row->file, &file));
        TRY(intern_string(&page->strings, base_name(row->library), &library));
        put_string(stream, i ? ",[" : "[", row->name);
        fprintf(stream, ",%u,%u,%" PRId64, file, library, row->line);
        if (diff)
            fprintf(stream, ",%d,%.15g,%.15g", diff->changes[i].verdict, diff->changes[i].base,
                    diff->changes[i].new);
        fputs("]", stream);
    }
    fputs("]", stream);
    return NULL;
}

static sp_error *put_sources(struct page *page, FILE *stream)
{
    struct export *export = page->export;
    SCOPED_MEMORY excerpt_vec excerpts = {0};
    if (export->sources)
        TRY(excerpts_find(export->sources, &export->stacks->selection, &excerpts));
    fputs(",\n\"sources\":[", stream);
    vec_each (excerpt, &excerpts) {
        const struct source_text *source = excerpt->source;
        const char *origin = source->is_embedded ? source->path : source->found;
        uint32_t file;
        TRY(intern_string(&page->strings, source->path, &file));
        if (excerpt == excerpts.items || excerpt[-1].source != source)
            TRY(vec_push(&export->embedded_files, origin));
        fprintf(stream, "%s{\"file\":%u,\"changed\":%d,\"first\":%" PRId64 ",\"lines\":[",
                excerpt == excerpts.items ? "" : ",", file, source->has_changed,
                excerpt->first_line);
        for (int64_t i = 0; i <= excerpt->last_line - excerpt->first_line; i++) {
            const char *line = source_line(source, excerpt->first_line + i);
            fputs(i ? "," : "", stream);
            put_escaped(stream, line ? line : "", ESCAPE_SCRIPT);
        }
        fputs("]}", stream);
    }
    fputs("]", stream);
    return export->sources ? warn_of_sources(export->warnings, export->sources) : NULL;
}

static sp_error *put_data(struct page *page, FILE *stream)
{
    put_string(stream, "{\"title\":", page->export->title);
    fprintf(stream, ",\"compares\":%s",
            !page->diff             ? "null"
            : page->diff->inclusive ? "\"with callees\""
                                    : "\"in itself\"");
    fputs(",\"findings\":", stream);
    put_escaped(stream, page->diff ? page->diff->findings : "", ESCAPE_SCRIPT);
    put_metrics(page, stream);
    TRY(put_functions(page, stream));
    TRY(put_sources(page, stream));
    put_strings(stream, "strings", &page->strings);
    put_strings(stream, "threads", &page->threads);
    fputs(",\n\"frames\":[", stream);
    vec_each (frame, &page->frames.keys)
        put_ids(stream, frame->data, 3, frame == page->frames.keys.items);
    fputs("],\n\"nodes\":[", stream);
    put_ids(stream, page->nodes.items, page->nodes.count, true);
    fputs("],\n\"samples\":[", stream);
    for (size_t i = 0; i < page->samples.keys.count; i++) {
        put_ids(stream, interned(&page->samples, i), 2, i == 0);
        for (size_t column = 0; column < page->width; column++)
            fprintf(stream, ",%.17g", page->values.items[i * page->width + column]);
    }
    fputs("],\n\"warnings\":[", stream);
    SCOPED_TEXT text = {0};
    vec_each (warning, &page->export->warnings->list)
        put_string(stream, warning == page->export->warnings->list.items ? "" : ",",
                   page->export->word_warning(&text, warning));
    fputs("]}", stream);
    return NULL;
}

/* Copies the markup up to the next slot, such as @STYLE@, and steps over that. */
static void put_markup(FILE *stream, const char **markup, const char *slot)
{
    const char *end = strstr(*markup, slot);
    fwrite(*markup, 1, (size_t)(end - *markup), stream);
    *markup = end + strlen(slot);
}

static sp_error *put_page(struct page *page, FILE *stream)
{
    const char *markup = page_markup;
    put_markup(stream, &markup, "@STYLE@");
    fputs(page_style, stream);
    put_markup(stream, &markup, "@DATA@");
    TRY(put_data(page, stream));
    put_markup(stream, &markup, "@SCRIPT@");
    fputs(page_script, stream);
    fputs(markup, stream);
    return NULL;
}

sp_error *write_html(struct export *export, FILE *stream)
{
    SCOPED(page_free)
    struct page page = {.export = export,
                        .width = sp_profile_metric_count(export->stacks->profile)};
    TRY(vec_extend_to(&page.nodes, 2));
    TRY(add_samples(&page, export->stacks, NULL, 0));
    return put_page(&page, stream);
}

sp_error *write_html_comparison(struct export *export, const struct page_comparison *changes,
                                FILE *stream)
{
    SCOPED(page_free) struct page page = {.export = export, .diff = changes, .width = 2};
    TRY(vec_extend_to(&page.nodes, 2));
    each_profile (entry, changes->comparison)
        TRY(add_samples(&page, &entry->stacks, entry, side));
    return put_page(&page, stream);
}
