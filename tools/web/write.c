/* Writes page.html, with the JSON that data.js documents embedded in it. */
#include "assets.h"
#include "tables.h"

#include "libsample/analysis/select/ownership.h"
#include "libsample/analysis/select/units.h"
#include "libsample/analysis/source/excerpts.h"
#include "libsample/analysis/timeline/bursts.h"
#include "libsample/base/escape.h"
#include "libsample/profile/unit_scale.h"

enum { MAX_BURSTS = 100 };

struct page {
    struct export *export;
    const struct page_comparison *diff; /* or NULL */
    struct layout layout;
    struct interner embedded;
    FILE *stream;
};

static void page_free(struct page *page)
{
    layout_free(&page->layout);
    interner_free(&page->embedded);
}

/* Control characters become visible escapes, as in terminal reports. */
static void put_string(FILE *stream, const char *before, const char *text)
{
    SCOPED_TEXT plain = {0};
    text_add_escaped(&plain, text, ESCAPE_PLAIN);
    fputs(before, stream);
    put_escaped(stream, text_string(&plain), ESCAPE_SCRIPT);
}

static void put_metrics(const struct page *page)
{
    static const char *const kinds[] = {
        [UNIT_OTHER] = "count", [UNIT_TIME] = "time", [UNIT_SIZE] = "size"};
    const struct layout *layout = &page->layout;
    FILE *stream = page->stream;
    fprintf(stream, ",\"metric\":%zu,\"metrics\":[", page->diff ? 0 : page->export->stacks->metric);
    vec_each (metric, &layout->metrics) {
        struct unit_scale scale = unit_scale_of(metric->type.unit);
        put_string(stream, metric == layout->metrics.items ? "{\"name\":" : ",{\"name\":",
                   metric->type.name);
        put_string(stream, ",\"title\":", metric_title(metric->type));
        put_string(stream, ",\"unit\":", metric->type.unit);
        fprintf(stream,
                ",\"kind\":\"%s\",\"factor\":%" PRId64 ",\"isDifference\":%d,\"isSampled\":%d,"
                "\"isHeap\":%d,\"weight\":%.17g,\"counter\":%d}",
                kinds[scale.kind], scale.factor, !page->diff && metric->is_difference,
                metric->precision == PRECISION_SAMPLED, metric->kind == METRIC_KIND_HEAP,
                metric->mean_weight,
                page->diff || metric->count_metric == SIZE_MAX ? -1 : (int)metric->count_metric);
    }
    fputs("]", stream);
}

static sp_error *put_functions(struct page *page)
{
    const struct comparison *comparison = page->layout.comparison;
    const struct stacks *stacks = page->export->stacks;
    SCOPED(ownership_free) struct ownership ownership = {0};
    TRY(ownership_of(stacks->profile, &ownership));
    fputs(",\n\"functions\":[", page->stream);
    for (size_t i = 0; i < (comparison ? comparison->functions.count : stacks->rows.count); i++) {
        const struct row *row =
            comparison ? &comparison->functions.items[i].row : &stacks->rows.items[i];
        uint32_t file, library;
        TRY(intern_string(&page->layout.strings, row->file, &file));
        TRY(intern_string(&page->layout.strings, base_name(row->library), &library));
        put_string(page->stream, i ? ",[" : "[", row->name);
        fprintf(page->stream, ",%u,%u,%" PRId64 ",%d]", file, library, row->line,
                owner_of_row(&ownership, row));
    }
    fputs("]", page->stream);
    return NULL;
}

static void put_threads(const struct page *page)
{
    fputs(",\n\"threads\":[", page->stream);
    vec_each (thread, &page->layout.threads) {
        put_string(page->stream, thread == page->layout.threads.items ? "[" : ",[", thread->name);
        fprintf(page->stream, ",%" PRId64 "]", thread->tid);
    }
    fputs("]", page->stream);
}

static sp_error *put_bursts(const struct page *page)
{
    const struct stacks *stacks = page->export->stacks;
    SCOPED(lanes_free) struct lanes lanes = {0};
    SCOPED_MEMORY call_span_vec bursts = {0};
    if (!page->diff && page->layout.has_times && equal(stacks->type.unit, "nanoseconds")) {
        TRY(lanes_build(stacks, page->export->warnings, &lanes));
        TRY(bursts_find(stacks, &lanes, &bursts));
    }
    fprintf(page->stream, ",\n\"burstCount\":%zu,\"bursts\":[", bursts.count);
    bursts.count = MIN(bursts.count, (size_t)MAX_BURSTS);
    vec_each (burst, &bursts)
        fprintf(page->stream, "%s[%u,%d,%" PRId64 ",%" PRId64 "]", burst == bursts.items ? "" : ",",
                burst->row, (int)layout_thread_of(&page->layout, burst->lane->tid), burst->start_us,
                burst->end_us);
    fputs("]", page->stream);
    return NULL;
}

static sp_error *note_embedded(struct page *page, const struct source_text *source)
{
    const char *origin = source->is_embedded ? source->path : source->found;
    uint32_t id;
    TRY(intern_string(&page->embedded, origin, &id));
    if (id < page->export->embedded_files.count)
        return NULL;
    TRY(allocated(origin = arena_string(&page->export->sources->arena, origin)));
    return vec_push(&page->export->embedded_files, origin);
}

static sp_error *put_sources(struct page *page)
{
    struct export *export = page->export;
    FILE *stream = page->stream;
    SCOPED_MEMORY excerpt_vec excerpts = {0};
    if (export->sources)
        TRY(excerpts_find(export->sources, &export->stacks->selection, &excerpts));
    fputs(",\n\"sources\":[", stream);
    vec_each (excerpt, &excerpts) {
        const struct source_text *source = excerpt->source;
        uint32_t file;
        TRY(intern_string(&page->layout.strings, source->path, &file));
        TRY(note_embedded(page, source));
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

static sp_error *put_matched_lines(struct page *page)
{
    struct line_match *match = &page->layout.lines;
    vec_each (line, &match->lines) {
        const char *text = page->export->sources ? line->text : "";
        const struct source_text *source;
        if (*text) {
            TRY(sources_get(&match->sources[line->lines[NEW] ? NEW : BASE], line->file, &source));
            TRY(note_embedded(page, source));
        }
        fprintf(page->stream, "%s[%u,%" PRId64 ",%" PRId64 ",%d,",
                line == match->lines.items ? "" : ",", line->function, line->lines[BASE],
                line->lines[NEW], line->is_inferred);
        put_escaped(page->stream, text, ESCAPE_SCRIPT);
        fputs("]", page->stream);
    }
    return page->export->sources
               ? warn_of_unverified_sources(page->export->warnings, &match->sources[BASE])
               : NULL;
}

static sp_error *put_comparison(struct page *page)
{
    const struct design *design = &page->diff->comparison->design;
    FILE *stream = page->stream;
    fputs(",\n\"comparison\":{\"findings\":", stream);
    put_escaped(stream, page->diff->findings, ESCAPE_SCRIPT);
    fprintf(stream, ",\"isInclusive\":%d,\"testNumber\":%u,\"shapes\":[", page->diff->inclusive,
            design->stage);
    for (int side = BASE; side <= NEW; side++)
        fprintf(stream, "%s{\"runs\":%.17g,\"groups\":%.17g,\"weight\":%.17g}", side ? "," : "",
                design->sides[side].runs, design->sides[side].observations,
                design->sides[side].sample_weight);
    fputs("],\n\"lines\":[", stream);
    TRY(put_matched_lines(page));
    fputs("]}", stream);
    return NULL;
}

static sp_error *put_heading(const struct page *page)
{
    const struct stacks *stacks = page->export->stacks;
    struct time_range range = selected_range(&stacks->selection);
    SCOPED_TEXT subject = {0};
    if (page->diff)
        text_printf(&subject, "%s: ", page->export->title);
    else
        describe_commands(&subject, stacks->profile);
    put_string(page->stream, "{\"subject\":", text_string(&subject));
    put_string(page->stream, ",\"filters\":", page->export->filters);
    fprintf(page->stream, ",\"range\":[%" PRId64 ",%" PRId64 "]", range.from_us, range.to_us);
    return text_check(&subject);
}

static sp_error *put_data(struct page *page)
{
    const struct interner *strings = &page->layout.strings;
    const struct warnings *warnings = page->export->warnings;
    FILE *stream = page->stream;
    TRY(put_heading(page));
    put_metrics(page);
    put_threads(page);
    TRY(put_functions(page));
    TRY(put_bursts(page));
    TRY(put_sources(page));
    if (page->diff)
        TRY(put_comparison(page));
    TRY(put_tables(&page->layout, stream));
    fputs(",\n\"strings\":[", stream);
    vec_each (key, &strings->keys)
        put_string(stream, key == strings->keys.items ? "" : ",", key->data);
    fputs("],\n\"warnings\":[", stream);
    SCOPED_TEXT text = {0};
    vec_each (warning, &warnings->list)
        put_string(stream, warning == warnings->list.items ? "" : ",",
                   page->export->format_warning(&text, warning));
    fputs("]}", stream);
    return NULL;
}

/* Copies the markup up to a placeholder such as @STYLE@, and skips the placeholder. */
static void put_markup(FILE *stream, const char **markup, const char *placeholder)
{
    const char *end = strstr(*markup, placeholder);
    fwrite(*markup, 1, (size_t)(end - *markup), stream);
    *markup = end + strlen(placeholder);
}

sp_error *write_html_comparison(struct export *export, const struct page_comparison *changes,
                                FILE *stream)
{
    SCOPED(page_free)
    struct page page = {export,
                        changes,
                        {export, .comparison = changes ? changes->comparison : NULL},
                        .stream = stream};
    const char *markup = page_markup;
    TRY(layout_build(&page.layout));
    put_markup(stream, &markup, "@STYLE@");
    fputs(page_style, stream);
    put_markup(stream, &markup, "@DATA@");
    TRY(put_data(&page));
    put_markup(stream, &markup, "@SCRIPT@");
    fputs(page_script, stream);
    fputs(markup, stream);
    return NULL;
}

sp_error *write_html(struct export *export, FILE *stream)
{
    return write_html_comparison(export, NULL, stream);
}
