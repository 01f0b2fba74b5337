/* The comparison for people: on a terminal, or as Markdown for a pull request. */
#include "diff.h"

#include "libsample/analysis/units.h"
#include "tools/common/advice.h"
#include "tools/common/shorten.h"

#include <math.h>

enum { USUAL_ROWS = 25, PATHS_SHOWN = 3, PATH_FRAMES = 8, NAME_IN_PROSE = 80 };

struct page {
    const struct diff *diff;
    struct terminal terminal;
    bool is_markdown;
    const char *unit;
};

static void write_paragraph(const struct page *page, enum style style, const struct text *text)
{
    if (!page->is_markdown)
        return print_line(&page->terminal, style, "%s", text_string(text));
    fputs(style == STYLE_DIM || style == STYLE_NONE ? "" : "**", page->terminal.stream);
    put_escaped(page->terminal.stream, text_string(text), ESCAPE_MARKDOWN);
    fputs(style == STYLE_DIM || style == STYLE_NONE ? "\n\n" : "**\n\n", page->terminal.stream);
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

void describe_total(const struct diff *diff, struct text *line)
{
    const struct change *total = diff_total(diff);
    const char *unit = diff->comparison.metric.unit;
    text_printf(line, "%s per run: %s to %s, %s", metric_title(diff->comparison.metric),
                format_value(total->base, unit).text, format_value(total->new, unit).text,
                total->verdict == VERDICT_NOISE      ? "within noise"
                : total->verdict == VERDICT_INCREASE ? "an increase"
                                                     : "a decrease");
    if (total->base > 0)
        text_printf(line, " (%+.1f%%; 95%% interval %+.1f%% to %+.1f%%)",
                    100 * (total->new / total->base - 1), 100 * total->low / total->base,
                    100 * total->high / total->base);
}

static void write_total(const struct page *page)
{
    const struct diff *diff = page->diff;
    const struct change *total = diff_total(diff);
    SCOPED_TEXT line = {0};
    for (int side = BASE; side <= NEW; side++) {
        double runs = diff->comparison.sides[side].shape.runs;
        text_cut(&line, 0);
        text_printf(&line, "%s %s (%.0f run%s)",
                    side == BASE ? "Base:" : "New: ", diff->names[side], runs,
                    runs == 1 ? "" : "s");
        write_paragraph(page, STYLE_NONE, &line);
    }
    text_cut(&line, 0);
    describe_total(diff, &line);
    write_paragraph(page, total->verdict == VERDICT_NOISE ? STYLE_BOLD : style_of(total), &line);
}

static void add_change(const struct page *page, struct table *table, const struct change *change,
                       const char *presence)
{
    table_row(table, style_of(change));
    table_cell(table, "%s", format_value(change->base, page->unit).text);
    table_cell(table, "%s", format_value(change->new, page->unit).text);
    table_cell(table, "%s", format_change(change->new - change->base, page->unit).text);
    table_cell(table, "%s", format_value((change->high - change->low) / 2, page->unit).text);
    if (change->verdict == VERDICT_NOISE || *presence || change->base <= 0)
        table_cell(table, "%s",
                   change->verdict == VERDICT_NOISE ? "noise"
                   : *presence                      ? presence
                                                    : "from 0");
    else
        table_cell(table, "%+.1f%%", 100 * (change->new / change->base - 1));
}

#define CHANGE_COLUMNS                                                          \
    {"Base", COLUMN_DETAIL}, {"New", COLUMN_NUMBER}, {"Change", COLUMN_NUMBER}, \
        {"+/-", COLUMN_DETAIL},                                                 \
    {                                                                           \
        "Verdict", COLUMN_NUMBER                                                \
    }

static void add_name(struct text *line, const char *name, size_t width)
{
    SCOPED_TEXT plain = {0};
    text_add_escaped(&plain, name, ESCAPE_PLAIN);
    add_shortened(line, text_string(&plain), width);
}

static void write_noise(const struct page *page)
{
    const struct diff *diff = page->diff;
    uint32_t function;
    double largest = largest_hidden_change(&diff->by_function, &function);
    size_t count = diff->by_function.order.count - diff->by_function.real_count;
    SCOPED_TEXT line = {0};
    text_printf(&line, "%s%zu %sfunction%s within noise",
                diff->by_function.real_count ? "" : "No change can be shown: ", count,
                diff->by_function.real_count ? "other " : "", count == 1 ? " is" : "s are");
    if (largest > 0 && diff_total(diff)->base > 0) {
        text_printf(&line, "; a change of up to %s (%.1f%% of the total) could be hiding, in ",
                    format_value(largest, page->unit).text, 100 * largest / diff_total(diff)->base);
        add_name(&line, diff->comparison.functions.items[function].row.name, NAME_IN_PROSE);
    }
    text_add(&line, ".");
    if (count)
        write_paragraph(page, STYLE_DIM, &line);
}

static sp_error *write_grown_path(const struct page *page, uint32_t function)
{
    const struct comparison *comparison = &page->diff->comparison;
    SCOPED_MEMORY id_vec path = {0};
    SCOPED_TEXT line = {0};
    double growth;
    TRY(comparison_grown_path(comparison, function, page->diff->inclusive, &path, &growth));
    size_t first = path.count - MIN(path.count, (size_t)PATH_FRAMES);
    for (size_t i = first; i < path.count; i++)
        first = equal(comparison->functions.items[path.items[i]].row.name, "main") ? i : first;
    text_printf(&line, "Grew most (%s) through: ", format_change(growth, page->unit).text);
    for (size_t i = first; i < path.count; i++) {
        const char *name = comparison->functions.items[path.items[i]].row.name;
        text_add(&line, i > first ? " > " : first && !equal(name, "main") ? "... > " : "");
        add_name(&line, name, page->terminal.width / 2);
    }
    if (path.count > 1)
        write_paragraph(page, STYLE_NONE, &line);
    return NULL;
}

static sp_error *write_functions(const struct page *page)
{
    const struct diff *diff = page->diff;
    const struct column columns[] = {
        CHANGE_COLUMNS,
        {diff->inclusive ? "Function, with callees" : "Function, in itself", COLUMN_NAME},
        {"Where", COLUMN_ASIDE}};
    SCOPED_TABLE(table, columns);
    size_t shown =
        MIN(diff->by_function.real_count, diff->rows == ROWS_NOT_GIVEN ? (size_t)USUAL_ROWS
                                          : diff->rows                 ? diff->rows
                                                                       : SIZE_MAX);
    for (size_t i = 0; i < shown; i++) {
        uint32_t id = diff->by_function.order.items[i];
        const struct row *row = &diff->comparison.functions.items[id].row;
        add_change(page, &table, &diff->by_function.changes.items[id], diff_presence(diff, id));
        table_name(&table, 0, row->name);
        table_place(&table, row->file, row->line, row->library);
    }
    TRY(write_table(page, &table));
    SCOPED_TEXT line = {0};
    text_printf(&line, "%zu smaller changes are real too; -n 0 shows all.",
                diff->by_function.real_count - shown);
    if (shown < diff->by_function.real_count)
        write_paragraph(page, STYLE_DIM, &line);
    write_noise(page);
    for (size_t i = 0, paths = 0; i < shown && paths < PATHS_SHOWN; i++)
        if (diff->by_function.changes.items[diff->by_function.order.items[i]].verdict ==
                VERDICT_INCREASE &&
            ++paths)
            TRY(write_grown_path(page, diff->by_function.order.items[i]));
    return NULL;
}

/* Writes the lines of one function, from *next on. */
static sp_error *write_lines(const struct page *page, size_t *next)
{
    static const struct column columns[] = {CHANGE_COLUMNS,
                                            {"Was", COLUMN_DETAIL},
                                            {"Line", COLUMN_NUMBER},
                                            {"Source, with callees", COLUMN_CODE}};
    SCOPED_TABLE(table, columns);
    const struct diff *diff = page->diff;
    const struct matched_line *lines = diff->by_line.match.lines.items, *first = &lines[*next];
    SCOPED_TEXT title = {0};
    text_printf(&title, "%s (%s)", diff->comparison.functions.items[first->function].row.name,
                first->file);
    write_paragraph(page, STYLE_BOLD, &title);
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
        if (warning->is_aside)
            continue;
        fputs("- Warning: ", stream);
        put_escaped(stream, advised_warning(&text, warning), ESCAPE_MARKDOWN);
        fputs("\n", stream);
    }
    const char *rest = warnings_aside_line(&text, warnings);
    if (rest)
        fprintf(stream, "- %s\n", rest);
}

sp_error *write_for_people(const struct diff *diff, FILE *stream)
{
    struct page page = {diff, terminal_of(stream), diff->format == DIFF_MARKDOWN,
                        diff->comparison.metric.unit};
    write_total(&page);
    fputs(page.is_markdown ? "" : "\n", stream);
    if (!diff->by_line.changes.count)
        TRY(write_functions(&page));
    for (size_t next = 0; next < diff->by_line.match.lines.count;)
        TRY(write_lines(&page, &next));
    if (page.is_markdown)
        list_warnings(stream, &diff->warnings);
    return NULL;
}
