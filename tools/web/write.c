/* Writes page.html, with the JSON that data.js documents embedded in it. */
#include "assets.h"
#include "parts.h"
#include "sheets.h"
#include "tables.h"

#include "libsample/analysis/report/labels.h"
#include "libsample/analysis/source/excerpts.h"
#include "libsample/base/output.h"
#include "tools/common/messages.h"
#include "tools/common/view_options.h"
#include "tools/views/catalogue.h"
#include "tools/views/changes.h"
#include "tools/views/live_tables.h"

static void page_free(struct page *page)
{
    layout_free(&page->layout);
    reports_free(&page->reports);
    sources_free(&page->sources);
    warnings_free(&page->own_warnings);
    interner_free(&page->embedded);
}

static sp_error *put_excerpt(struct page *page, const struct excerpt *excerpt)
{
    uint32_t file;
    TRY(intern_string(&page->layout.strings, excerpt->source->path, &file));
    TRY(note_embedded(page, excerpt->source));
    fprintf(page->stream, "{\"file\":%u,\"first\":%" PRId64 ",\"lines\":[", file,
            excerpt->first_line);
    for (int64_t i = 0; i <= excerpt->last_line - excerpt->first_line; i++)
        put_code(page->stream, i ? "," : "",
                 source_line(excerpt->source, excerpt->first_line + i) ?: "");
    fputs("]}", page->stream);
    return NULL;
}

static sp_error *put_sources(struct page *page)
{
    SCOPED_MEMORY excerpt_vec excerpts = {0};
    TRY(excerpts_find(&page->sources, &page->stacks->selection, &excerpts));
    fputs(",\n\"excerpts\":[", page->stream);
    vec_each (excerpt, &excerpts) {
        fputs(excerpt == excerpts.items ? "" : ",", page->stream);
        TRY(put_excerpt(page, excerpt));
    }
    fputs("],\n\"fileNotes\":{", page->stream);
    vec_each (source, &page->sources.texts) {
        uint32_t file;
        TRY(intern_string(&page->layout.strings, (*source)->path, &file));
        fprintf(page->stream, "%s\"%u\":\"%s\"", source == page->sources.texts.items ? "" : ",",
                file, source_note(&page->sources, *source));
    }
    fputs("}", page->stream);
    return warn_of_sources(&page->own_warnings, &page->sources);
}

static void put_catalogue(const struct page *page)
{
    const struct view_request *first = &page->request->first_view;
    FILE *stream = page->stream;
    SCOPED_TEXT flags = {0};
    if (first->kind)
        add_view_flags(&flags, first);
    put_string(stream, ",\n\"firstView\":", first->kind ? first->kind->name : "overview");
    put_string(stream, ",\"firstFlags\":", skip_blanks(text_string(&flags)));
    fputs(",\"views\":[", stream);
    for (size_t i = 0; view_at(i); i++) {
        const struct view_kind *kind = view_at(i);
        put_string(stream, i ? ",{\"name\":" : "{\"name\":", kind->name);
        put_string(stream, ",\"title\":", kind->title);
        put_string(stream, ",\"help\":", kind->help);
        fprintf(stream, ",\"coversAllMetrics\":%d}", kind->covers_all_metrics);
    }
    fputs("]", stream);
}

/* The columns and phrases of the tables that the page fills itself. */
static void put_definitions(FILE *stream)
{
    static const char *const states[] = {STATE_NAMES};
    const struct {
        const char *name;
        struct column_list columns;
    } tables[] = {{"functions", function_columns},
                  {"groups", group_columns},
                  {"edges", edge_columns},
                  {"listing", listing_columns},
                  {"changes", function_change_columns},
                  {"lineChanges", line_change_columns}};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        fprintf(stream, "%s\"%s\":", i ? ",\n" : ",\n\"columns\":{", tables[i].name);
        put_columns(stream, tables[i].columns);
    }
    put_string(stream, "},\n\"phrases\":{\"heading\":", FUNCTION_HEADING);
    put_string(stream, ",\"callers\":", CALLERS_SUBJECT);
    put_string(stream, ",\"callees\":", CALLEES_SUBJECT);
    put_string(stream, ",\"noLine\":", NO_LINE_TEXT);
    put_string(stream, ",\"noLabel\":", NO_LABEL);
    fprintf(stream, "},\"minCallShare\":%g,\"warmPercent\":%d,\"hotPercent\":%d,\"states\":[",
            MIN_CALL_SHARE, WARM_PERCENT, HOT_PERCENT);
    for (size_t i = 0; i < COUNT_OF(states); i++)
        put_string(stream, i ? "," : "", states[i]);
    fputs("]", stream);
}

static sp_error *put_data(struct page *page)
{
    const struct interner *strings = &page->layout.strings;
    struct time_range range = selected_range(&page->stacks->selection);
    FILE *stream = page->stream;
    SCOPED_TEXT filters = {0};
    add_filter_options(&filters, page->request->options);
    put_string(stream, "{\"filters\":", skip_blanks(text_string(&filters)));
    fprintf(stream, ",\"range\":[%" PRId64 ",%" PRId64 "]", range.from_us, range.to_us);
    put_catalogue(page);
    put_definitions(stream);
    TRY(put_functions(page));
    TRY(put_labels(page));
    TRY(put_sources(page));
    if (page->request->diff)
        TRY(put_comparison(page));
    TRY(put_metrics(page));
    TRY(put_tables(&page->layout, stream));
    fputs(",\n\"strings\":[", stream);
    vec_each (key, &strings->keys)
        put_string(stream, key == strings->keys.items ? "" : ",", key->data);
    fputs("]}", stream);
    return text_check(&filters);
}

/* Copies the markup up to a placeholder such as @STYLE@, and skips the placeholder. */
static void put_markup(FILE *stream, const char **markup, const char *placeholder)
{
    const char *end = strstr(*markup, placeholder);
    fwrite(*markup, 1, (size_t)(end - *markup), stream);
    *markup = end + strlen(placeholder);
}

static sp_error *put_page(struct page *page)
{
    const char *markup = page_markup;
    put_markup(page->stream, &markup, "@STYLE@");
    fputs(page_style, page->stream);
    put_markup(page->stream, &markup, "@DATA@");
    TRY(put_data(page));
    put_markup(page->stream, &markup, "@SCRIPT@");
    fputs(page_script, page->stream);
    fputs(markup, page->stream);
    return NULL;
}

sp_error *write_page(const struct page_request *request, const char *path)
{
    const struct comparison *comparison = request->diff ? request->diff->comparison : NULL;
    const struct stacks *stacks =
        comparison ? &comparison->sides[NEW].profiles.items->stacks : &request->view->stacks;
    SCOPED(page_free)
    struct page page = {request,
                        stacks,
                        {stacks, .comparison = comparison},
                        .source_paths = request->load->sources};
    SCOPED(output_discard) struct output output = {0};
    page.source_paths.is_disabled = !request->has_source;
    page.sources = (struct sources){.profile = stacks->profile, .paths = &page.source_paths};
    if (!comparison)
        TRY(reports_fill(&page.reports, request, &page.source_paths));
    TRY(layout_build(&page.layout, &page.own_warnings));
    TRY(output_open(&output, path));
    page.stream = output.stream;
    TRY(put_page(&page));
    TRY(output_commit(&output));
    SCOPED_MEMORY string_vec embedded = {0};
    vec_each (file, &page.embedded.keys)
        TRY(vec_push(&embedded, file->data));
    say_embedded(&embedded);
    vec_each (warning, &page.own_warnings.list)
        TRY(warnings_add_copy(request->warnings, warning, ""));
    return NULL;
}
