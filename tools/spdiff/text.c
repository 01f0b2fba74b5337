/* Human-readable output: text for a terminal, or Markdown for a pull request. */
#include "summary.h"

#include "libsample/analysis/select/units.h"
#include "tools/common/advice.h"
#include "tools/common/shorten.h"

#include <math.h>

enum { MAX_PATH_FRAMES = 8, MAX_PATH_NAME_WIDTH = 40, MAX_MOVES_LISTED = 3 };

struct page {
    const struct diff *diff;
    struct terminal terminal;
    bool is_markdown;
    const char *unit;
};

PRINTF_LIKE(3)
static void write_paragraph(const struct page *page, enum style style, const char *format, ...)
{
    SCOPED_TEXT text = {0};
    TEXT_ADD_ARGUMENTS(&text, format);
    if (!page->is_markdown)
        return print_line(&page->terminal, style, "%s", text_string(&text));
    const char *emphasis = style == STYLE_DIM || style == STYLE_NONE ? "" : "**";
    fputs(emphasis, page->terminal.stream);
    put_escaped(page->terminal.stream, text_string(&text), ESCAPE_MARKDOWN);
    fprintf(page->terminal.stream, "%s\n\n", emphasis);
}

static sp_error *write_table(const struct page *page, struct table *table)
{
    return page->is_markdown ? table_print_markdown(table, page->terminal.stream)
                             : table_print(table, &page->terminal);
}

static enum style style_of(const struct change *change)
{
    return change->verdict == VERDICT_INCREASE   ? STYLE_HOT
           : change->verdict == VERDICT_DECREASE ? STYLE_GOOD
                                                 : STYLE_DIM;
}

static void write_findings(const struct page *page)
{
    static const enum style gate_styles[] = {
        [GATE_PASS] = STYLE_GOOD, [GATE_FAIL] = STYLE_HOT, [GATE_UNSURE] = STYLE_WARM};
    const struct measure *measures[SHOWN_MEASURES];
    SCOPED_TEXT line = {0};
    for (int side = BASE; side <= NEW; side++) {
        double runs = page->diff->comparison.sides[side].runs;
        write_paragraph(page, STYLE_NONE, "%s %s (%.0f run%s)",
                        side == BASE ? "Base:" : "New: ", page->diff->names[side], runs,
                        runs == 1 ? "" : "s");
    }
    for (size_t i = 0, count = measures_in_order(page->diff, measures); i < count; i++) {
        const struct change *change = &measures[i]->change;
        enum style plain = i ? STYLE_NONE : STYLE_BOLD;
        describe_measure(measures[i], &line);
        write_paragraph(page, change->verdict == VERDICT_NOISE ? plain : style_of(change), "%s",
                        text_string(&line));
        text_truncate(&line, 0);
    }
    if (!has_gate(page->diff))
        return;
    describe_gate(page->diff, &line);
    write_paragraph(page, gate_styles[page->diff->gate.answer], "%s", text_string(&line));
}

static void add_change(const struct page *page, struct table *table, const struct change *change,
                       const char *presence)
{
    double margin = fmax(change->high - growth_of(change), growth_of(change) - change->low);
    table_row(table, style_of(change));
    table_cell(table, "%s", format_value(change->base, page->unit).text);
    table_cell(table, "%s", format_value(change->new, page->unit).text);
    table_cell(table, "%s", format_change(growth_of(change), page->unit).text);
    table_cell(table, "%s", format_value(margin, page->unit).text);
    if (change->verdict == VERDICT_NOISE)
        table_cell(table, "noise");
    else if (*presence || change->base <= 0)
        table_cell(table, "%s", *presence ? presence : "from 0");
    else
        table_cell(table, "%+.1f%%", 100 * (change->new / change->base - 1));
}

#define CHANGE_COLUMNS                                                          \
    {"Base", COLUMN_DETAIL}, {"New", COLUMN_NUMBER}, {"Change", COLUMN_NUMBER}, \
        {"+/-", COLUMN_DETAIL},                                                 \
    {                                                                           \
        "Verdict", COLUMN_NUMBER                                                \
    }

static void write_noise(const struct page *page)
{
    const struct diff *diff = page->diff;
    const struct comparison *comparison = &diff->comparison;
    const struct change *total = total_change(comparison);
    double largest = largest_undetected_change(comparison, &diff->by_function);
    size_t significant = diff->by_function.significant_count,
           count = diff->by_function.order.count - significant;
    SCOPED_TEXT line = {0};
    bool has_change = significant || diff->regressions.count;
    for (int id = 0; id < SHOWN_MEASURES; id++)
        has_change |= comparison->measures[id].change.verdict != VERDICT_NOISE;
    text_printf(&line, "%s%zu %sfunction%s within noise",
                has_change ? "" : "No significant change: ", count, significant ? "other " : "",
                count == 1 ? " is" : "s are");
    if (largest > 0 && total->base > 0)
        text_printf(&line, "%s could hide a change of up to %s (%.1f%% of the total)",
                    has_run_variance(&comparison->design) ? ", which" : "; sampling error alone",
                    format_value(largest, page->unit).text, 100 * largest / total->base);
    if (count)
        write_paragraph(page, STYLE_DIM, "%s.", text_string(&line));
}

static void write_move(const struct page *page, uint32_t function, const struct move *move)
{
    const struct diff *diff = page->diff;
    SCOPED_TEXT line = {0};
    add_shortened(&line, row_of(diff, function)->name, page->terminal.width / 2);
    if (round(move->cost) >= round(shown_change(&diff->by_function, function)->low))
        text_add(&line, " grew, but only by cost that moved from ");
    else
        text_printf(&line, " grew, but %s of that moved from ",
                    format_value(move->cost, page->unit).text);
    add_shortened(&line, move->source == NO_ID ? "elsewhere" : row_of(diff, move->source)->name,
                  page->terminal.width / 2);
    write_paragraph(page, STYLE_DIM, "%s.", text_string(&line));
}

/* Explains which of the increases in the table are not regressions. */
static void write_moves(const struct page *page, size_t shown)
{
    const struct function_changes *changes = &page->diff->by_function;
    size_t count = 0;
    for (size_t i = 0; i < shown; i++) {
        const struct move *move = &changes->moved[changes->shown].items[changes->order.items[i]];
        if (move->cost > 0 && ++count <= MAX_MOVES_LISTED)
            write_move(page, changes->order.items[i], move);
    }
    if (count > MAX_MOVES_LISTED)
        write_paragraph(page, STYLE_DIM, "%zu more grew by cost that moved.",
                        count - MAX_MOVES_LISTED);
}

static void write_regression(const struct page *page, const struct regression *regression)
{
    const id_vec *path = &regression->path;
    SCOPED_TEXT line = {0};
    describe_regression(page->diff, regression, &line);
    write_paragraph(page, STYLE_BOLD, "%s", text_string(&line));
    size_t first = path->count - MIN(path->count, (size_t)MAX_PATH_FRAMES);
    for (size_t i = first; i < path->count; i++)
        first = equal(row_of(page->diff, path->items[i])->name, "main") ? i : first;
    text_truncate(&line, 0);
    text_printf(&line,
                "Top call path (%s): ", format_change(regression->path_growth, page->unit).text);
    for (size_t i = first; i < path->count; i++) {
        const char *name = row_of(page->diff, path->items[i])->name;
        if (i > first && path->items[i] == path->items[i - 1])
            continue;
        text_add(&line, i > first ? " > " : first && !equal(name, "main") ? "... > " : "");
        add_shortened(&line, name, MIN(page->terminal.width / 2, (size_t)MAX_PATH_NAME_WIDTH));
    }
    if (path->count > first + 1)
        write_paragraph(page, STYLE_NONE, "%s", text_string(&line));
}

static sp_error *write_functions(const struct page *page)
{
    const struct diff *diff = page->diff;
    const struct column columns[] = {
        CHANGE_COLUMNS,
        {diff->inclusive ? "Function (inclusive)" : "Function (self)", COLUMN_NAME},
        {"Where", COLUMN_OPTIONAL}};
    SCOPED_TABLE(table, columns);
    vec_each (regression, &diff->regressions)
        write_regression(page, regression);
    fputs(diff->regressions.count && !page->is_markdown ? "\n" : "", page->terminal.stream);
    size_t limit = diff->rows == ROWS_NOT_GIVEN ? DEFAULT_ROWS : diff->rows;
    size_t shown = MIN(diff->by_function.significant_count, limit ? limit : SIZE_MAX);
    for (size_t i = 0; i < shown; i++) {
        uint32_t id = diff->by_function.order.items[i];
        const struct row *row = row_of(diff, id);
        add_change(page, &table, shown_change(&diff->by_function, id), diff_presence(diff, id));
        table_name(&table, 0, row->name);
        table_place(&table, row->file, row->line, row->library);
    }
    TRY(write_table(page, &table));
    if (shown < diff->by_function.significant_count)
        write_paragraph(page, STYLE_DIM, "%zu more changed significantly; -n 0 shows all.",
                        diff->by_function.significant_count - shown);
    write_moves(page, shown);
    write_noise(page);
    return NULL;
}

/* Writes the lines of one function, starting at `*next`, and advances it. */
static sp_error *write_lines(const struct page *page, size_t *next)
{
    static const struct column columns[] = {CHANGE_COLUMNS,
                                            {"Base line", COLUMN_DETAIL},
                                            {"Line", COLUMN_NUMBER},
                                            {"Source (inclusive)", COLUMN_CODE}};
    SCOPED_TABLE(table, columns);
    const struct diff *diff = page->diff;
    const struct matched_line *lines = diff->by_line.match.lines.items, *first = &lines[*next];
    write_paragraph(page, STYLE_BOLD, "%s (%s)", row_of(diff, first->function)->name, first->file);
    for (; *next < diff->by_line.match.lines.count && lines[*next].function == first->function;
         ++*next) {
        const struct matched_line *line = &lines[*next];
        add_change(page, &table, &diff->by_line.changes.items[*next],
                   !line->lines[BASE]  ? "added"
                   : !line->lines[NEW] ? "removed"
                                       : "");
        table_cell(&table, "%.0" PRId64, line->lines[BASE]);
        table_cell(&table, "%.0" PRId64, line->lines[NEW]);
        table_code(&table, line->text);
    }
    return write_table(page, &table);
}

static void list_warnings(FILE *stream, const struct warnings *warnings)
{
    SCOPED_TEXT text = {0};
    vec_each (warning, &warnings->list) {
        if (warning->is_minor)
            continue;
        fputs("- Warning: ", stream);
        put_escaped(stream, advised_warning(&text, warning), ESCAPE_MARKDOWN);
        fputs("\n", stream);
    }
    const char *rest = minor_warnings(&text, warnings);
    if (rest)
        fprintf(stream, "- %s; see sprep --info\n", rest);
}

sp_error *write_diff_text(const struct diff *diff, FILE *stream)
{
    struct page page = {diff, terminal_of(stream), diff->format == DIFF_MARKDOWN,
                        diff->comparison.metric.unit};
    write_findings(&page);
    fputs(page.is_markdown ? "" : "\n", stream);
    if (!diff->by_line.changes.count)
        TRY(write_functions(&page));
    for (size_t next = 0; next < diff->by_line.match.lines.count;)
        TRY(write_lines(&page, &next));
    if (page.is_markdown)
        list_warnings(stream, &diff->warnings);
    return NULL;
}
