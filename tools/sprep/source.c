/* --annotate and --source: each line's cost, beside its text. */
#include "report.h"

#include "libsample/analysis/source/annotation.h"
#include "libsample/analysis/source/listing.h"

enum { HOTTEST_FUNCTIONS = 5, MATCHING_FUNCTIONS = 20 };

static sp_error *text_of(struct sources *sources, const struct line_total *line, const char **text)
{
    const struct source_text *source;
    TRY(sources_get(sources, line->file, &source));
    *text = source_line(source, line->line) ?: "";
    return NULL;
}

static sp_error *write_records(const struct report *report, struct sources *sources,
                               const line_total_vec *by_cost)
{
    struct records records = report_records(report, ROW_KEYS ",line,text");
    vec_each (line, by_cost) {
        const char *text;
        TRY(text_of(sources, line, &text));
        record_row(&records, &report->view.stacks.rows.items[line->row], line->file,
                   line->total.self, line->total.inclusive);
        record_integer(&records, line->line);
        record_text(&records, text);
    }
    return NULL;
}

static sp_error *write_hottest(const struct report *report, struct sources *sources,
                               const line_total_vec *by_cost)
{
    static const struct column columns[] = {{"Self", COLUMN_NUMBER},
                                            {"share", COLUMN_NUMBER},
                                            {"Line", COLUMN_WORD},
                                            {"Source", COLUMN_CODE}};
    SCOPED_TABLE(table, columns);
    const struct stacks *stacks = &report->view.stacks;
    for (size_t i = 0;
         i < MIN(by_cost->count, (size_t)HOTTEST_LINES) && by_cost->items[i].total.self; i++) {
        const struct line_total *line = &by_cost->items[i];
        const char *text;
        TRY(text_of(sources, line, &text));
        table_row(&table, style_for_share(stacks_percent(stacks, line->total.self)));
        table_share(&table, stacks, line->total.self);
        table_place(&table, line->file, line->line, "");
        table_code(&table, skip_blanks(text));
    }
    return table_print(&table, &report->terminal);
}

static void add_gap(struct table *table)
{
    table_row(table, STYLE_DIM);
    for (size_t i = 0; i + 2 < table->column_count; i++)
        table_name(table, 0, "");
    table_name(table, 0, "...");
}

static void add_line(struct table *table, const struct stacks *stacks,
                     const struct listing_row *line)
{
    const struct total *total = line->total;
    table_row(table,
              !total ? STYLE_DIM : style_for_share(stacks_percent(stacks, total->inclusive)));
    table_share(table, stacks, total ? total->self : 0);
    table_share(table, stacks, total ? total->inclusive : 0);
    if (line->number > 0)
        table_cell(table, "%" PRId64, line->number);
    else
        table_cell(table, "?");
    table_code(table, line->text         ? line->text
                      : line->number > 0 ? ""
                                         : "(code without a line number)");
}

static sp_error *write_listing(const struct report *report, const struct listing *listing)
{
    static const struct column columns[] = {
        {"Self", COLUMN_DETAIL},  {"share", COLUMN_NUMBER}, {"Inclusive", COLUMN_DETAIL},
        {"share", COLUMN_NUMBER}, {"Line", COLUMN_NUMBER},  {"Source", COLUMN_CODE},
    };
    SCOPED_TABLE(table, columns);
    const struct source_text *source = listing->source;
    print_line(&report->terminal, STYLE_NONE, "%s%s", source->path,
               source->has_changed   ? " (changed since; lines may be off)"
               : source->lines.count ? ""
                                     : " (not found)");
    vec_each (line, &listing->rows)
        if (line->is_gap)
            add_gap(&table);
        else
            add_line(&table, &report->view.stacks, line);
    return table_print(&table, &report->terminal);
}

static sp_error *write_function(const struct report *report, struct sources *sources,
                                const struct annotated_function *function)
{
    report_function_heading(report, function->row, &function->total);
    for (const struct line_total *next = function->first; next < function->end;) {
        SCOPED(listing_free) struct listing listing = {0};
        TRY(listing_query(sources, &report->view.stacks.rows.items[function->row], &next,
                          function->end, &listing));
        TRY(write_listing(report, &listing));
    }
    return NULL;
}

sp_error *show_source(struct report *report, const char *regex)
{
    SCOPED(sources_free)
    struct sources sources = {.profile = report->view.stacks.profile,
                              .paths = &report->load->sources};
    SCOPED(annotation_free) struct annotation annotation = {0};
    struct annotation_request request = {
        .regex = regex,
        .limit = report_limit(report, regex ? MATCHING_FUNCTIONS : HOTTEST_FUNCTIONS),
        .is_overview = report->rows == ROWS_NOT_GIVEN};
    TRY(annotation_query(&report->view.stacks, request, &report->view.warnings, &annotation));
    report_begin(report);
    if (report->format != FORMAT_TEXT)
        TRY(write_records(report, &sources, &annotation.by_cost));
    else if (!regex)
        TRY(write_hottest(report, &sources, &annotation.by_cost));
    for (size_t i = 0; report->format == FORMAT_TEXT && i < annotation.functions.count; i++)
        TRY(write_function(report, &sources, &annotation.functions.items[i]));
    report_more(report, regex ? annotation.unlisted : 0, " functions match");
    return warn_of_sources(&report->view.warnings, &sources);
}
