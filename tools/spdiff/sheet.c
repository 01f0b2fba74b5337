/* The result for people, as a sheet: text, Markdown and the page all render it. */
#include "summary.h"

#include "libsample/analysis/select/units.h"
#include "tools/common/shorten.h"
#include "tools/views/report.h"

#include <math.h>

enum { MAX_PATH_FRAMES = 8, MAX_PATH_NAME_WIDTH = 40, MAX_MOVES_LISTED = 3 };

struct writer {
    const struct diff *diff;
    struct sheet *sheet;
    size_t width;
    const char *unit;
};

static void add_findings(const struct writer *writer)
{
    static const enum style gate_styles[] = {
        [GATE_PASS] = STYLE_GOOD, [GATE_FAIL] = STYLE_HOT, [GATE_UNSURE] = STYLE_WARM};
    const struct measure *measures[MEASURE_COUNT];
    SCOPED_TEXT line = {0};
    for (int side = BASE; side <= NEW; side++) {
        double runs = writer->diff->comparison.sides[side].runs;
        sheet_sentence(writer->sheet, STYLE_NONE, "%s %s (%.0f run%s)",
                       side == BASE ? "Base:" : "New: ", writer->diff->names[side], runs,
                       runs == 1 ? "" : "s");
    }
    for (size_t i = 0, count = measures_in_order(writer->diff, measures); i < count; i++) {
        const struct change *change = &measures[i]->change;
        enum style plain = i ? STYLE_NONE : STYLE_BOLD;
        describe_measure(measures[i], &line);
        sheet_sentence(writer->sheet,
                       change->verdict == VERDICT_NOISE ? plain : style_of_change(change), "%s",
                       text_string(&line));
        text_truncate(&line, 0);
    }
    describe_timed_calls(writer->diff, &line);
    if (line.chars.count)
        sheet_sentence(writer->sheet, STYLE_BOLD, "%s", text_string(&line));
    text_truncate(&line, 0);
    if (!has_gate(writer->diff))
        return;
    describe_gate(writer->diff, &line);
    sheet_sentence(writer->sheet, gate_styles[writer->diff->gate.answer], "%s", text_string(&line));
}

static void add_noise(const struct writer *writer)
{
    const struct diff *diff = writer->diff;
    const struct comparison *comparison = &diff->comparison;
    const struct change *total = total_change(comparison);
    double largest = largest_undetected_change(comparison, &diff->by_function);
    size_t significant = diff->by_function.significant_count,
           count = diff->by_function.order.count - significant;
    SCOPED_TEXT line = {0};
    bool has_change = significant || diff->regressions.count;
    for (int id = 0; id < MEASURE_COUNT; id++)
        has_change |=
            id != MEASURE_BLIND_SPOTS && comparison->measures[id].change.verdict != VERDICT_NOISE;
    text_printf(&line, "%s%zu %sfunction%s within noise",
                has_change ? "" : "No significant change: ", count, significant ? "other " : "",
                count == 1 ? " is" : "s are");
    if (largest > 0 && total->base > 0)
        text_printf(&line, "%s could hide a change of up to %s (%.1f%% of the total)",
                    has_run_variance(&comparison->design) ? ", which" : "; sampling error alone",
                    format_value(largest, writer->unit).text, 100 * largest / total->base);
    if (count)
        sheet_sentence(writer->sheet, STYLE_DIM, "%s.", text_string(&line));
}

static void add_move(const struct writer *writer, uint32_t function, const struct move *move)
{
    const struct diff *diff = writer->diff;
    SCOPED_TEXT line = {0};
    add_shortened(&line, row_of(diff, function)->name, writer->width / 2);
    if (round(move->cost) >= round(shown_change(&diff->by_function, function)->low))
        text_add(&line, " grew, but only by cost that moved from ");
    else
        text_printf(&line, " grew, but %s of that moved from ",
                    format_value(move->cost, writer->unit).text);
    add_shortened(&line, move->source == NO_ID ? "elsewhere" : row_of(diff, move->source)->name,
                  writer->width / 2);
    sheet_sentence(writer->sheet, STYLE_DIM, "%s.", text_string(&line));
}

/* Explains which of the increases in the table are not regressions. */
static void add_moves(const struct writer *writer, size_t shown)
{
    const struct function_changes *changes = &writer->diff->by_function;
    size_t count = 0;
    for (size_t i = 0; i < shown; i++) {
        const struct move *move = &changes->moved[changes->shown].items[changes->order.items[i]];
        if (move->cost > 0 && ++count <= MAX_MOVES_LISTED)
            add_move(writer, changes->order.items[i], move);
    }
    if (count > MAX_MOVES_LISTED)
        sheet_sentence(writer->sheet, STYLE_DIM, "%zu more grew by cost that moved.",
                       count - MAX_MOVES_LISTED);
}

static void add_regression(const struct writer *writer, const struct regression *regression)
{
    const id_vec *path = &regression->path;
    SCOPED_TEXT line = {0};
    describe_regression(writer->diff, regression, &line);
    sheet_sentence(writer->sheet, STYLE_BOLD, "%s", text_string(&line));
    size_t first = path->count - MIN(path->count, (size_t)MAX_PATH_FRAMES);
    for (size_t i = first; i < path->count; i++)
        first = equal(row_of(writer->diff, path->items[i])->name, "main") ? i : first;
    text_truncate(&line, 0);
    text_printf(&line,
                "Top call path (%s): ", format_change(regression->path_growth, writer->unit).text);
    for (size_t i = first; i < path->count; i++) {
        const char *name = row_of(writer->diff, path->items[i])->name;
        if (i > first && path->items[i] == path->items[i - 1])
            continue;
        text_add(&line, i > first ? " > " : first && !equal(name, "main") ? "... > " : "");
        add_shortened(&line, name, MIN(writer->width / 2, (size_t)MAX_PATH_NAME_WIDTH));
    }
    if (path->count > first + 1)
        sheet_sentence(writer->sheet, STYLE_NONE, "%s", text_string(&line));
}

static void begin_changes(const struct writer *writer, struct column_list columns)
{
    sheet_begin_table(writer->sheet,
                      (struct sheet_table){columns, sizeof(struct change_row),
                                           changes_subject(writer->diff->by_function.shown),
                                           .metric.unit = writer->unit});
}

static void add_functions(const struct writer *writer)
{
    const struct diff *diff = writer->diff;
    const struct function_changes *changes = &diff->by_function;
    vec_each (regression, &diff->regressions)
        add_regression(writer, regression);
    if (diff->regressions.count)
        sheet_section(writer->sheet);
    size_t limit = diff->rows == ROWS_NOT_GIVEN ? DEFAULT_ROWS : diff->rows;
    size_t shown = MIN(changes->significant_count, limit ? limit : SIZE_MAX);
    begin_changes(writer, function_change_columns);
    for (size_t i = 0; i < shown; i++) {
        uint32_t id = changes->order.items[i];
        struct change_row row = function_change_row(
            writer->sheet, &diff->comparison.functions.items[id], shown_change(changes, id));
        sheet_add_row(writer->sheet, &row.entry);
    }
    sheet_more(writer->sheet, changes->significant_count - shown, "changed significantly");
    add_moves(writer, shown);
    add_noise(writer);
}

static void add_lines(const struct writer *writer)
{
    const struct line_changes *by_line = &writer->diff->by_line;
    for (size_t i = 0; i < by_line->match.lines.count; i++) {
        const struct matched_line *line = &by_line->match.lines.items[i];
        if (!i || line->function != line[-1].function) {
            sheet_sentence(writer->sheet, STYLE_BOLD, "%s (%s)",
                           row_of(writer->diff, line->function)->name, line->file);
            begin_changes(writer, line_change_columns);
        }
        struct change_row row = line_change_row(writer->sheet, line, &by_line->changes.items[i]);
        sheet_add_row(writer->sheet, &row.entry);
    }
}

sp_error *fill_diff_sheet(const struct diff *diff, size_t width, struct sheet *sheet)
{
    struct writer writer = {diff, sheet, width, diff->comparison.metric.unit};
    add_findings(&writer);
    sheet_section(sheet);
    (diff->by_line.changes.count ? add_lines : add_functions)(&writer);
    return sheet_check(sheet);
}
