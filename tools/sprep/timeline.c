/* --timeline: a lane for each thread, with a letter for each function. */
#include "report.h"

#include "libsample/analysis/select/units.h"
#include "tools/common/strips.h"

enum { DEFAULT_LANES = 24 };

static void write_records(struct report *report, const struct activity *activity)
{
    struct records records =
        report_records(report, ROW_KEYS ",start,duration,waiting,tid,pid,comm,threads");
    vec_each (strip, &activity->strips)
        for (size_t first = 0, end; first < activity->width; first = end) {
            double value = 0;
            for (end = first;
                 end < activity->width && strip->cells[end].key == strip->cells[first].key; end++)
                value += strip->cells[end].value;
            if (strip->cells[first].key == NO_ID)
                continue;
            const struct legend_entry *entry = &activity->legend.items[strip->cells[first].key];
            const struct row *row = &report->view.stacks.rows.items[entry->row];
            record_row(&records, row, row->file, llround(value), llround(value));
            record_cells(&records, activity, first, end - first);
            record_integer(&records, entry->is_wait);
            record_integer(&records, strip->lane->tid);
            record_integer(&records, strip->lane->pid);
            record_text(&records, strip->lane->comm);
            record_integer(&records, (int64_t)strip->lane_count);
        }
}

static sp_error *write_strips(struct report *report, const struct activity *activity,
                              size_t label_width)
{
    const struct terminal *terminal = &report->terminal;
    SCOPED_TEXT line = {0};
    add_axis(&line, activity);
    fprintf(terminal->stream, "%*s %*s %s\n", (int)label_width, "", TOTAL_WIDTH, "Total",
            text_string(&line));
    vec_each (strip, &activity->strips) {
        text_truncate(&line, 0);
        add_strip_label(&line, strip, label_width);
        fprintf(terminal->stream, "%s %*s ", text_string(&line), TOTAL_WIDTH,
                format_value(strip->total, report->view.stacks.type.unit).text);
        for (size_t i = 0; i < activity->width; i++) {
            uint32_t key = strip->cells[i].key;
            if (!i || key != strip->cells[i - 1].key) {
                set_style(terminal, STYLE_NONE);
                set_style(terminal, style_of_key(activity, key));
            }
            fputc(symbol_of_cell(activity, strip, i, report->view.stacks.type), terminal->stream);
        }
        set_style(terminal, STYLE_NONE);
        fputc('\n', terminal->stream);
    }
    return text_check(&line);
}

static sp_error *write_legend(struct report *report, const struct activity *activity)
{
    static const struct column columns[] = {{"Key", COLUMN_WORD},
                                            {"Total", COLUMN_NUMBER},
                                            {"share", COLUMN_NUMBER},
                                            {"Function", COLUMN_NAME},
                                            {"Where", COLUMN_OPTIONAL}};
    const struct stacks *stacks = &report->view.stacks;
    SCOPED_TABLE(table, columns);
    for (uint32_t key = 0; key < activity->legend.count; key++) {
        const struct legend_entry *entry = &activity->legend.items[key];
        if (strchr("*-", symbol_of_key(activity, key)))
            continue;
        const struct row *row = &stacks->rows.items[entry->row];
        table_row(&table, style_of_key(activity, key));
        table_cell(&table, "%c%s", symbol_of_key(activity, key), entry->is_wait ? " waits" : "");
        table_share(&table, stacks, llround(entry->value));
        table_name(&table, 0, row->name);
        table_place(&table, row->file, row->line, row->library);
    }
    fputc('\n', report->terminal.stream);
    return table_print(&table, &report->terminal);
}

sp_error *show_timeline(struct report *report)
{
    const struct stacks *stacks = &report->view.stacks;
    SCOPED(lanes_free) struct lanes lanes = {0};
    SCOPED(activity_free) struct activity activity = {0};
    size_t label_width = strip_label_width(report->terminal.width);
    size_t cells = report_cells(report, label_width + TOTAL_WIDTH + 2);
    TRY(lanes_build(stacks, &report->view.warnings, &lanes));
    TRY(activity_query(stacks, &lanes, cells, report_limit(report, DEFAULT_LANES), &activity));
    report_begin(report);
    if (report->format != FORMAT_TEXT) {
        write_records(report, &activity);
        return NULL;
    }
    TRY(write_strips(report, &activity, label_width));
    TRY(write_legend(report, &activity));
    print_line(&report->terminal, STYLE_DIM,
               "A cell is %s, and shows the function that filled most of it; . is mostly empty, * "
               "is other work and - other waits. --time FROM:TO zooms in.",
               format_value(activity.cell_us * NS_PER_US, "nanoseconds").text);
    if (stacks_percent(stacks, llround(lanes.untimed)) >= MINOR_PERCENT)
        print_line(&report->terminal, STYLE_DIM,
                   "%.0f%% of the total has no timestamp, and is in no lane.",
                   stacks_percent(stacks, llround(lanes.untimed)));
    return NULL;
}
