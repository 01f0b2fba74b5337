/* --bursts, and the line about them in the default report. */
#include "report.h"

#include "libsample/analysis/select/time_range.h"
#include "libsample/analysis/select/units.h"
#include "libsample/analysis/timeline/bursts.h"
#include "tools/common/shorten.h"

enum { DEFAULT_BURSTS = 15, NAME_IN_PROSE = 60 };

static struct formatted length_of(const struct call_span *burst)
{
    return format_value((double)(call_span_us(burst) * NS_PER_US), "nanoseconds");
}

static void write_records(struct report *report, const call_span_vec *bursts)
{
    struct records records = report_records(report, ROW_KEYS ",start,duration,tid,comm,run,time");
    vec_each (burst, bursts) {
        const struct row *row = &report->view.stacks.rows.items[burst->row];
        record_row(&records, row, row->file, llround(burst->self), llround(burst->value));
        record_integer(&records, burst->start_us * NS_PER_US);
        record_integer(&records, call_span_us(burst) * NS_PER_US);
        record_integer(&records, burst->lane->tid);
        record_text(&records, burst->lane->comm);
        record_text(&records, burst->lane->run);
        record_text(&records, time_range_format(burst->start_us, burst->end_us).text);
    }
}

static sp_error *write_table(struct report *report, const call_span_vec *bursts)
{
    const struct column columns[] = {{"Length", COLUMN_NUMBER},
                                     {"Start", COLUMN_DETAIL},
                                     {"Function", COLUMN_NAME},
                                     {"Thread", COLUMN_WORD},
                                     {report->view.runs > 1 ? "Run" : NULL, COLUMN_OPTIONAL},
                                     {"Zoom in with", COLUMN_WORD}};
    SCOPED_TABLE(table, columns);
    vec_each (burst, bursts) {
        table_row(&table, STYLE_NONE);
        table_cell(&table, "%s", length_of(burst).text);
        table_cell(&table, "%.3f s", (double)burst->start_us / 1e6);
        table_name(&table, 0, report->view.stacks.rows.items[burst->row].name);
        table_cell(&table, "%s %" PRId64, burst->lane->comm, burst->lane->tid);
        table_cell(&table, "%s", burst->lane->run);
        table_cell(&table, "--time %s", time_range_format(burst->start_us, burst->end_us).text);
    }
    return table_print(&table, &report->terminal);
}

sp_error *show_bursts(struct report *report)
{
    SCOPED(lanes_free) struct lanes lanes = {0};
    SCOPED_MEMORY call_span_vec bursts = {0};
    if (report->view.stacks.kind == METRIC_KIND_HEAP)
        return error_usage(
            "--bursts is about time: add --metric cpu, or see the heap with --timeline");
    TRY(lanes_build(&report->view.stacks, &report->view.warnings, &lanes));
    TRY(bursts_find(&report->view.stacks, &lanes, &bursts));
    size_t all = bursts.count;
    bursts.count = MIN(all, report_limit(report, DEFAULT_BURSTS));
    report_begin(report);
    if (report->format != FORMAT_TEXT)
        write_records(report, &bursts);
    else if (!all)
        print_line(&report->terminal, STYLE_NONE,
                   "No bursts: no call interrupted a thread's typical work for 20 ms or more, and "
                   "for far longer than the rest of the run explains.");
    else
        TRY(write_table(report, &bursts));
    report_more(report, all - bursts.count, "");
    return NULL;
}

sp_error *mention_large_burst(struct report *report)
{
    const struct stacks *stacks = &report->view.stacks;
    SCOPED(lanes_free) struct lanes lanes = {0};
    SCOPED_WARNINGS ignored = {0};
    SCOPED_TEXT name = {0};
    struct call_span burst;
    if (report->format != FORMAT_TEXT || !profile_has_timeline(stacks->profile) ||
        !equal(stacks->type.unit, "nanoseconds") ||
        !succeeded(lanes_build(stacks, &ignored, &lanes)))
        return NULL;
    TRY(large_burst_find(stacks, &lanes, &burst));
    if (!burst.lane)
        return NULL;
    add_shortened(&name, stacks->rows.items[burst.row].name, NAME_IN_PROSE);
    print_line(&report->terminal, STYLE_WARM,
               "A burst: at %.3f s, one thread stayed in %s for %s; --bursts lists them.",
               (double)burst.start_us / 1e6, text_string(&name), length_of(&burst).text);
    return text_check(&name);
}
