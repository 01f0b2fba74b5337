/* --annotate and --source: each line's cost, beside its text. */
#include "report.h"

enum {
    HOTTEST_FUNCTIONS = 5,
    MATCHING_FUNCTIONS = 20,
    HOTTEST_LINES = 5,
    CONTEXT = 3,
    LONGEST_GAP = 12
};

struct annotation {
    struct report *report;
    struct sources sources;
    total_vec totals;
    line_total_vec lines; /* of the chosen functions */
    id_vec chosen;
    size_t unlisted;
};

static void annotation_free(struct annotation *annotation)
{
    sources_free(&annotation->sources);
    vec_free(&annotation->totals);
    vec_free(&annotation->lines);
    vec_free(&annotation->chosen);
}

static sp_error *choose_functions(struct annotation *annotation, const char *regex)
{
    struct report *report = annotation->report;
    const struct stacks *stacks = &report->view.stacks;
    SCOPED_MEMORY id_vec order = {0};
    SCOPED_MEMORY bool *has_lines = NULL;
    SCOPED_MEMORY bool *is_chosen = NULL;
    TRY(regex ? report_matching_rows(report, regex, annotation->totals.items, &order)
              : rank_rows(stacks, annotation->totals.items, false, 0, &order));
    TRY(allocate(has_lines, stacks->rows.count));
    TRY(allocate(is_chosen, stacks->rows.count));
    vec_each (line, &annotation->lines)
        has_lines[line->row] |= line->line > 0;
    size_t limit = report_limit(report, regex ? MATCHING_FUNCTIONS : HOTTEST_FUNCTIONS),
           without_lines = 0;
    vec_each (id, &order) {
        const struct row *row = &stacks->rows.items[*id];
        double percent = stacks_percent(stacks, annotation->totals.items[*id].self);
        if (!regex && (percent <= 0 || is_bracketed(row) ||
                       (percent < 1 && annotation->chosen.count && report->rows == ROWS_NOT_GIVEN)))
            continue;
        if (!has_lines[*id] && (regex || percent >= 5 || !annotation->chosen.count) &&
            !without_lines++)
            TRY(warn(&report->view.warnings, "no-lines",
                     "%s%s%s has no line numbers; those come from building with -g", row->name,
                     *row->library ? " in " : "", row->library));
        is_chosen[*id] = has_lines[*id] && annotation->chosen.count < limit;
        annotation->unlisted += has_lines[*id] && !is_chosen[*id];
        if (is_chosen[*id])
            TRY(vec_push(&annotation->chosen, *id));
    }
    size_t kept = 0;
    vec_each (line, &annotation->lines)
        if (is_chosen[line->row])
            annotation->lines.items[kept++] = *line;
    annotation->lines.count = kept;
    return NULL;
}

static int compare_by_cost(const void *left, const void *right)
{
    const struct line_total *a = left, *b = right;
    int order =
        2 * COMPARE(b->total.self, a->total.self) + COMPARE(b->total.inclusive, a->total.inclusive);
    return order ? order : 2 * COMPARE(a->row, b->row) + COMPARE(a->line, b->line);
}

static sp_error *text_of(struct annotation *annotation, const struct line_total *line,
                         const char **text)
{
    const struct source_text *source;
    TRY(sources_get(&annotation->sources, line->file, &source));
    *text = source_line(source, line->line);
    *text = *text ? *text : "";
    return NULL;
}

static sp_error *write_records(struct annotation *annotation, const line_total_vec *by_cost)
{
    struct records records = report_records(annotation->report, ROW_KEYS ",line,text");
    vec_each (line, by_cost) {
        const char *text;
        TRY(text_of(annotation, line, &text));
        record_row(&records, &annotation->report->view.stacks.rows.items[line->row], line->file,
                   line->total.self, line->total.inclusive);
        record_integer(&records, line->line);
        record_text(&records, text);
    }
    records_end(&records);
    return NULL;
}

static sp_error *write_hottest(struct annotation *annotation, const line_total_vec *by_cost)
{
    static const struct column columns[] = {{"In itself", COLUMN_NUMBER},
                                            {"share", COLUMN_NUMBER},
                                            {"Line", COLUMN_WORD},
                                            {"Source", COLUMN_CODE}};
    SCOPED_TABLE(table, columns);
    const struct stacks *stacks = &annotation->report->view.stacks;
    for (size_t i = 0;
         i < MIN(by_cost->count, (size_t)HOTTEST_LINES) && by_cost->items[i].total.self; i++) {
        const struct line_total *line = &by_cost->items[i];
        const char *text;
        TRY(text_of(annotation, line, &text));
        table_row(&table, style_for_share(stacks_percent(stacks, line->total.self)));
        table_share(&table, stacks, line->total.self);
        table_place(&table, line->file, line->line, "");
        table_code(&table, skip_blanks(text));
    }
    return table_print(&table, &annotation->report->terminal);
}

static void add_line(struct table *table, const struct stacks *stacks,
                     const struct source_text *source, int64_t number, const struct total *total)
{
    const char *text = source_line(source, number);
    if (!text && !total)
        return;
    table_row(table,
              !total ? STYLE_DIM : style_for_share(stacks_percent(stacks, total->inclusive)));
    table_share(table, stacks, total ? total->self : 0);
    table_share(table, stacks, total ? total->inclusive : 0);
    if (number > 0)
        table_cell(table, "%" PRId64, number);
    else
        table_cell(table, "?");
    table_code(table, text ? text : number > 0 ? "" : "(code that the compiler gave no line)");
}

/* Lists the lines from `first` up to `end`, which share a function and a file. */
static sp_error *write_file_part(struct annotation *annotation, const struct line_total *first,
                                 const struct line_total *end)
{
    static const struct column columns[] = {
        {"In itself", COLUMN_DETAIL}, {"share", COLUMN_NUMBER}, {"With callees", COLUMN_DETAIL},
        {"share", COLUMN_NUMBER},     {"Line", COLUMN_NUMBER},  {"Source", COLUMN_CODE},
    };
    SCOPED_TABLE(table, columns);
    const struct report *report = annotation->report;
    const struct row *row = &report->view.stacks.rows.items[first->row];
    const struct source_text *source;
    TRY(sources_get(&annotation->sources, first->file, &source));
    print_line(&report->terminal, STYLE_NONE, "%s%s", first->file,
               source->has_changed   ? " (changed since; lines may be off)"
               : source->lines.count ? ""
                                     : " (not found)");
    int64_t next = equal(first->file, row->file) ? row->line : 0; /* the first line not yet shown */
    for (const struct line_total *line = first; line < end; line++) {
        int64_t number = MIN(line->line, (int64_t)INT32_MAX);
        if (number > 0 && (next <= 0 || number - next > LONGEST_GAP)) {
            for (int64_t i = 0; next > 0 && i < CONTEXT; i++)
                add_line(&table, &report->view.stacks, source, next + i, NULL);
            if (next > 0 && source->lines.count) {
                table_row(&table, STYLE_DIM);
                for (size_t i = 0; i < COUNT_OF(columns) - 1; i++)
                    table_name(&table, 0, i + 2 == COUNT_OF(columns) ? "..." : "");
            }
            next = number - CONTEXT;
        }
        for (; next < number; next++)
            add_line(&table, &report->view.stacks, source, next, NULL);
        add_line(&table, &report->view.stacks, source, line->line, &line->total);
        next = number > 0 ? number + 1 : next;
    }
    for (int64_t i = 0; next > 0 && i < CONTEXT; i++) {
        const char *previous = source_line(source, next + i - 1);
        if (previous && *previous == '}')
            break;
        add_line(&table, &report->view.stacks, source, next + i, NULL);
    }
    return table_print(&table, &report->terminal);
}

static sp_error *write_function(struct annotation *annotation, uint32_t id)
{
    const struct report *report = annotation->report;
    report_function_heading(report, id, &annotation->totals.items[id]);
    const struct line_total *all_end = annotation->lines.items + annotation->lines.count;
    for (const struct line_total *first = annotation->lines.items, *end = first; first < all_end;
         first = end) {
        while (end < all_end && end->row == first->row && equal(end->file, first->file))
            end++;
        if (first->row == id)
            TRY(write_file_part(annotation, first, end));
    }
    return NULL;
}

sp_error *show_source(struct report *report, const char *regex)
{
    SCOPED(annotation_free)
    struct annotation annotation = {
        .report = report,
        .sources = {.profile = report->view.stacks.profile, .paths = &report->load->sources}};
    SCOPED_MEMORY line_total_vec by_cost = {0};
    TRY(totals_by_row(&report->view.stacks, &annotation.totals));
    TRY(totals_by_line(&report->view.stacks, &annotation.lines));
    TRY(choose_functions(&annotation, regex));
    TRY(vec_append(&by_cost, annotation.lines.items, annotation.lines.count));
    vec_sort(&by_cost, compare_by_cost);
    report_begin(report);
    if (report->format != FORMAT_TEXT)
        TRY(write_records(&annotation, &by_cost));
    else if (!regex)
        TRY(write_hottest(&annotation, &by_cost));
    for (size_t i = 0; report->format == FORMAT_TEXT && i < annotation.chosen.count; i++)
        TRY(write_function(&annotation, annotation.chosen.items[i]));
    report_more_functions(report, regex ? annotation.unlisted : 0);
    return warn_of_sources(&report->view.warnings, &annotation.sources);
}
