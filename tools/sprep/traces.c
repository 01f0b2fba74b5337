/* --traces: the heaviest whole stacks, or a weighted random sample of them. */
#include "report.h"

#include "libsample/analysis/report/traces.h"
#include "libsample/analysis/select/units.h"

enum { DEFAULT_TRACES = 5 };

static sp_error *write_trace(const struct report *report, const struct whole_stack *stack)
{
    static const struct column columns[] = {{"Function, then its callers", COLUMN_NAME},
                                            {"At", COLUMN_WORD}};
    SCOPED_TABLE(table, columns);
    int64_t value = stack->value;
    fputc('\n', report->terminal.stream);
    print_line(&report->terminal, STYLE_BOLD, "%s (%.1f%%)",
               format_value((double)value, report->view.stacks.type.unit).text,
               stacks_percent(&report->view.stacks, value));
    for (size_t i = 0; i < stack->depth; i++) {
        const struct row *row = &report->view.stacks.rows.items[stack->rows[i]];
        table_row(&table, STYLE_NONE);
        table_name(&table, 0, row->name);
        table_place(&table, row->file, row->line, row->library);
    }
    return table_print(&table, &report->terminal);
}

static void write_records(const struct report *report, const struct traces *traces)
{
    struct records records = report_records(report, ROW_KEYS ",line,trace,depth");
    vec_each (stack, &traces->stacks)
        for (size_t i = 0; i < stack->depth; i++) {
            const struct row *row = &report->view.stacks.rows.items[stack->rows[i]];
            record_row(&records, row, row->file, i ? 0 : stack->value, stack->value);
            record_integer(&records, row->line);
            record_integer(&records, stack - traces->stacks.items);
            record_integer(&records, (int64_t)i);
        }
}

sp_error *show_traces(struct report *report, bool at_random)
{
    SCOPED(traces_free) struct traces traces = {0};
    struct random random = random_from_system();
    size_t limit = at_random && report->rows == ROWS_NOT_GIVEN
                       ? DEFAULT_TRACES
                       : report_limit(report, DEFAULT_TRACES);
    TRY(traces_query(&report->view.stacks, at_random ? &random : NULL, limit, &traces));
    report_begin(report);
    if (report->format != FORMAT_TEXT) {
        write_records(report, &traces);
        return NULL;
    }
    vec_each (stack, &traces.stacks)
        TRY(write_trace(report, stack));
    report_more(report, traces.unlisted, " stacks");
    return NULL;
}
