/* --bursts, and the sentence about them in other views. */
#include "bursts.h"

#include "libsample/analysis/select/time_range.h"
#include "libsample/analysis/timeline/bursts.h"
#include "tools/common/shorten.h"

enum { DEFAULT_BURSTS = 15, NAME_IN_PROSE = 60 };

struct burst_row {
    struct entry entry;
    int64_t start, duration, tid;
    const char *comm, *run;
    const char *thread, *one_of_runs, *option;
};

static const struct field keys[] = {ENTRY_KEYS,
                                    FIELD(burst_row, start),
                                    FIELD(burst_row, duration),
                                    FIELD(burst_row, tid),
                                    FIELD(burst_row, comm),
                                    FIELD(burst_row, run),
                                    FIELD(entry, time)};

static const struct sheet_column columns[] = {
    {"Length", COLUMN_NUMBER, AS_DURATION, .field = FIELD(burst_row, duration)},
    {"Start", COLUMN_DETAIL, AS_SECONDS, .field = FIELD(burst_row, start)},
    NAME_COLUMN("Function"),
    {"Thread", COLUMN_WORD, AS_TEXT, .field = FIELD(burst_row, thread)},
    {"Run", COLUMN_OPTIONAL, AS_TEXT, FIELD(burst_row, one_of_runs), .needs_values = true},
    {"Zoom in with", COLUMN_WORD, AS_TEXT, .field = FIELD(burst_row, option)},
};

static void add_burst(struct report *report, const struct call_span *burst)
{
    const struct lane *lane = burst->lane;
    struct formatted_range range = time_range_format(burst->start_us, burst->end_us);
    struct burst_row row = {entry_for(&report->view->stacks.rows.items[burst->row],
                                      llround(burst->self), llround(burst->value)),
                            .start = burst->start_us * NS_PER_US,
                            .duration = call_span_us(burst) * NS_PER_US,
                            .tid = lane->tid,
                            .comm = lane->comm,
                            .run = lane->run,
                            .thread =
                                sheet_printf(&report->sheet, "%s %" PRId64, lane->comm, lane->tid),
                            .one_of_runs = report->view->runs > 1 ? lane->run : "",
                            .option = sheet_printf(&report->sheet, "--time %s", range.text)};
    row.entry.time = range.text;
    row.entry.match = sheet_printf(&report->sheet, "tid=%" PRId64, lane->tid);
    sheet_add_row(&report->sheet, &row.entry);
}

static sp_error *fill_bursts(struct report *report)
{
    const struct stacks *stacks = &report->view->stacks;
    SCOPED(lanes_free) struct lanes lanes = {0};
    SCOPED_MEMORY call_span_vec bursts = {0};
    TRY(lanes_build(stacks, report->warnings, &lanes));
    TRY(bursts_find(stacks, &lanes, &bursts));
    size_t shown = MIN(bursts.count, row_limit(report, DEFAULT_BURSTS));
    sheet_set_keys(&report->sheet, keys);
    begin_table(&report->sheet, stacks, burst_row, COLUMNS(columns));
    for (size_t i = 0; i < shown; i++)
        add_burst(report, &bursts.items[i]);
    if (!bursts.count)
        sheet_sentence(
            &report->sheet, STYLE_NONE,
            "No bursts: no call interrupted a thread's typical work for 20 ms or more, and "
            "for far longer than the rest of the run explains.");
    sheet_more(&report->sheet, bursts.count - shown, "");
    return NULL;
}

static sp_error *check_metric(const struct stacks *stacks)
{
    return stacks->kind == METRIC_KIND_HEAP
               ? error_usage(
                     "--bursts is about time: add --metric cpu, or see the heap with --timeline")
               : NULL;
}

const struct view_kind bursts_view = {"bursts",
                                      "Bursts",
                                      "brief stalls that totals hide",
                                      fill_bursts,
                                      .key = 'b',
                                      .needs_times = true,
                                      .check = check_metric};

sp_error *mention_large_burst(struct report *report, const struct stacks *stacks)
{
    SCOPED(lanes_free) struct lanes lanes = {0};
    SCOPED_WARNINGS ignored = {0};
    SCOPED_TEXT name = {0};
    struct call_span burst;
    if (!profile_has_timeline(stacks->profile) || !equal(stacks->type.unit, "nanoseconds") ||
        !succeeded(lanes_build(stacks, &ignored, &lanes)))
        return NULL;
    TRY(large_burst_find(stacks, &lanes, &burst));
    if (!burst.lane)
        return NULL;
    add_shortened(&name, stacks->rows.items[burst.row].name, NAME_IN_PROSE);
    sheet_sentence(&report->sheet, STYLE_WARM,
                   "A burst: at %.3f s, one thread stayed in %s for %s; --bursts lists them.",
                   (double)burst.start_us / 1e6, text_string(&name),
                   format_value((double)(call_span_us(&burst) * NS_PER_US), "nanoseconds").text)
        ->link = (struct view_link){.view = "bursts"};
    return text_check(&name);
}
