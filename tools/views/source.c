/* --annotate and --source: each line's cost, beside its text. */
#include "live_tables.h"
#include "report.h"

#include "libsample/analysis/report/edges.h"
#include "libsample/analysis/select/ownership.h"
#include "libsample/analysis/source/annotation.h"
#include "libsample/analysis/source/listing.h"

enum { HOTTEST_FUNCTIONS = 5, MATCHING_FUNCTIONS = 20 };

struct line_row {
    struct entry entry;
    const char *number, *text;
};

static const struct field keys[] = {ENTRY_KEYS, FIELD(entry, line), FIELD(line_row, text)};

static const struct sheet_column hottest_columns[] = {
    COST_COLUMNS("Self", COLUMN_NUMBER, COLUMN_NUMBER, self),
    PLACE_COLUMN("Line", COLUMN_WORD),
    {"Source", COLUMN_CODE, AS_TEXT, .field = FIELD(line_row, text)},
};

static const struct sheet_column columns[] = {
    COST_COLUMNS("Self", COLUMN_DETAIL, COLUMN_NUMBER, self),
    COST_COLUMNS("Inclusive", COLUMN_DETAIL, COLUMN_NUMBER, inclusive),
    {"Line", COLUMN_NUMBER, AS_TEXT, .field = FIELD(line_row, number)},
    {"Source", COLUMN_CODE, AS_TEXT, .field = FIELD(line_row, text)},
};

const struct column_list listing_columns = COLUMNS(columns);

/* Scripts get every line in the order of cost, and people the first few. */
static sp_error *add_by_cost(struct report *report, const line_total_vec *lines, size_t shown)
{
    const struct stacks *stacks = &report->view->stacks;
    SCOPED_TEXT unlined = {0};
    sheet_set_keys(&report->sheet, keys);
    begin_table(&report->sheet, stacks, line_row, COLUMNS(hottest_columns));
    for (size_t i = 0; i < lines->count; i++) {
        const struct line_total *line = &lines->items[i];
        const struct source_text *source;
        TRY(sources_get(report->sources, line->file, &source));
        struct line_row row = {{&stacks->rows.items[line->row], NULL, line->file, line->line,
                                line->total.self, line->total.inclusive,
                                .style = style_for_cost(stacks, line->total.self), .is_line = true},
                               .text = source_line(source, line->line) ?: ""};
        sheet_record_row(&report->sheet, &row.entry);
        text_truncate(&unlined, 0);
        text_printf(&unlined, "%s (no lines)", row.entry.function->name);
        row.text = line->line > 0 ? skip_blanks(row.text) : text_string(&unlined);
        if (i < shown && line->total.self)
            sheet_show_row(&report->sheet, &row.entry);
    }
    return NULL;
}

/* The calls that one function makes, the costliest first. */
struct calls {
    const struct stacks *stacks;
    uint32_t function;
    edge_vec edges;
    struct ownership ownership;
};

static void calls_free(struct calls *calls)
{
    vec_free(&calls->edges);
    ownership_free(&calls->ownership);
}

static bool is_in_kernel(const struct calls *calls, uint32_t row)
{
    return owner_of_row(&calls->ownership, &calls->stacks->rows.items[row]) == OWNER_KERNEL;
}

/* Any line can enter the kernel by an interrupt or a fault, which is not a call. */
static const struct row *callee_of(const struct calls *calls, const struct entry *line)
{
    vec_each (edge, &calls->edges) {
        if (edge->caller != calls->function || edge->line != line->line ||
            !equal(edge->file, line->file) ||
            is_in_kernel(calls, edge->callee) > is_in_kernel(calls, edge->caller))
            continue;
        return fabs((double)edge->value) > MIN_CALL_SHARE * fabs((double)line->inclusive)
                   ? &calls->stacks->rows.items[edge->callee]
                   : NULL;
    }
    return NULL;
}

static void add_line(struct report *report, const char *file, const struct listing_row *line,
                     const struct calls *calls)
{
    char number[24] = "?";
    struct total total = line->total ? *line->total : (struct total){0};
    struct line_row row = {{&calls->stacks->rows.items[calls->function], .file = file,
                            .line = line->number, .self = total.self, .inclusive = total.inclusive,
                            .is_line = true},
                           line->is_gap ? "..." : number,
                           line->text
                               ?: line->number > 0 || line->is_gap ? ""
                                                                   : NO_LINE_TEXT};
    if (line->number > 0)
        snprintf(number, sizeof number, "%" PRId64, line->number);
    row.entry.style = line->total ? style_for_cost(calls->stacks, total.inclusive) : STYLE_DIM;
    row.entry.callee = line->total ? callee_of(calls, &row.entry) : NULL;
    sheet_show_row(&report->sheet, &row.entry);
}

const char *source_note(const struct sources *sources, const struct source_text *source)
{
    return source->is_withheld || sources->paths->is_disabled ? " (not included)"
           : source->has_changed                              ? " (changed since; lines may be off)"
           : source->lines.count                              ? ""
                                                              : " (not found)";
}

static void add_listing(struct report *report, const struct listing *listing,
                        const struct calls *calls)
{
    const struct source_text *source = listing->source;
    sheet_sentence(&report->sheet, STYLE_NONE, "%s%s", source->path,
                   source_note(report->sources, source));
    begin_table(&report->sheet, calls->stacks, line_row, listing_columns);
    vec_each (line, &listing->rows)
        add_line(report, source->path, line, calls);
}

static sp_error *add_function(struct report *report, const struct annotated_function *function)
{
    const struct stacks *stacks = &report->view->stacks;
    SCOPED(calls_free) struct calls calls = {stacks, .function = function->row};
    /* Only a screen can follow a call, and finding them takes a pass over all stacks. */
    if (report->medium == MEDIUM_SCREEN) {
        TRY(ownership_of(stacks->profile, &calls.ownership));
        TRY(edges_build_for(stacks, function->row, &calls.edges, &(bool){false}));
    }
    add_function_heading(report, function->row, &function->total);
    for (const struct line_total *next = function->first; next < function->end;) {
        SCOPED(listing_free) struct listing listing = {0};
        TRY(listing_query(report->sources, &stacks->rows.items[function->row], &next, function->end,
                          &listing));
        add_listing(report, &listing, &calls);
    }
    return NULL;
}

static sp_error *fill_source(struct report *report)
{
    const char *regex = report->request.argument;
    SCOPED(annotation_free) struct annotation annotation = {0};
    struct annotation_request request = {
        .regex = regex,
        .limit = section_limit(report, regex ? MATCHING_FUNCTIONS : HOTTEST_FUNCTIONS),
        .is_overview = report->request.rows == ROWS_NOT_GIVEN};
    TRY(annotation_query(&report->view->stacks, request, report->warnings, &annotation));
    TRY(add_by_cost(report, &annotation.by_cost, regex ? 0 : HOTTEST_LINES));
    vec_each (function, &annotation.functions)
        TRY(add_function(report, function));
    if (!annotation.functions.count)
        sheet_sentence(&report->sheet, STYLE_NONE, "There are no line numbers to show%s.",
                       report->view->stacks.selection.is_mine ? " in your own code" : "");
    sheet_more(&report->sheet, regex ? annotation.unlisted : 0, "functions match");
    return warn_of_sources(report->warnings, report->sources);
}

const struct view_kind annotate_view = {
    "annotate", "Lines", "the source of the hottest functions, line by line", .fill = fill_source};
const struct view_kind source_view = {
    "source",    "Source",        "the source of the matching functions",
    fill_source, TAKES_FUNCTIONS, .key = 's'};
