/* --timeline: a lane for each thread, with a letter for each function. */
#include "growth.h"
#include "memory.h"
#include "strips.h"

enum { DEFAULT_LANES = 24 };

/* Consecutive cells of a lane with one function. */
struct segment_row {
    struct entry entry;
    int64_t start, duration, waiting, tid, pid, threads;
    const char *comm;
};

static const struct field keys[] = {ENTRY_KEYS,
                                    FIELD(segment_row, start),
                                    FIELD(segment_row, duration),
                                    FIELD(segment_row, waiting),
                                    FIELD(segment_row, tid),
                                    FIELD(segment_row, pid),
                                    FIELD(segment_row, comm),
                                    FIELD(segment_row, threads)};

static const struct sheet_column lane_columns[] = {
    {"", COLUMN_WORD, AS_TEXT, .field = FIELD(entry, name)},
    {"Total", COLUMN_NUMBER, AS_TEXT, .field = FIELD(strip_row, total)},
    {NULL, COLUMN_STRIP, AS_TEXT, .field = FIELD(strip_row, symbols)},
};

static const struct sheet_column legend_columns[] = {
    KEY_COLUMN,
    COST_COLUMNS("Total", COLUMN_NUMBER, COLUMN_NUMBER, self),
    NAME_COLUMN("Function"),
    PLACE_COLUMN("Where", COLUMN_OPTIONAL),
};

static void record_segments(struct report *report, const struct activity *activity,
                            const struct strip *strip)
{
    for (size_t first = 0, end; first < activity->width; first = end) {
        uint32_t key = strip->cells[first].key;
        double value = 0;
        for (end = first; end < activity->width && strip->cells[end].key == key; end++)
            value += strip->cells[end].value;
        if (key == NO_ID)
            continue;
        const struct legend_entry *entry = &activity->legend.items[key];
        struct segment_row row = {
            entry_for(&report->view->stacks.rows.items[entry->row], llround(value), llround(value)),
            .start = cell_start_ns(activity, first),
            .duration = cells_length_ns(activity, end - first),
            .waiting = entry->is_wait,
            .tid = strip->lane->tid,
            .pid = strip->lane->pid,
            .threads = (int64_t)strip->lane_count,
            .comm = strip->lane->comm};
        sheet_record_row(&report->sheet, &row.entry);
    }
}

static sp_error *add_lane(struct report *report, const struct activity *activity,
                          const struct strip *strip)
{
    sp_metric metric = report->view->stacks.type;
    SCOPED_TEXT label = {0};
    SCOPED_TEXT symbols = {0};
    add_strip_label(&label, strip, strip_label_width(report->width));
    for (size_t i = 0; i < activity->width; i++)
        text_printf(&symbols, "%c", symbol_of_cell(activity, strip, i, metric));
    struct strip_row row = {{.name = text_string(&label)},
                            sheet_printf(&report->sheet, "%*s", TOTAL_WIDTH,
                                         format_value(strip->total, metric.unit).text),
                            text_string(&symbols)};
    sheet_show_row(&report->sheet, &row.entry);
    record_segments(report, activity, strip);
    TRY(text_check(&label));
    return text_check(&symbols);
}

static void add_legend(struct report *report, const struct activity *activity,
                       const struct lanes *lanes)
{
    const struct stacks *stacks = &report->view->stacks;
    struct sheet *sheet = &report->sheet;
    double untimed = stacks_percent(stacks, llround(lanes->untimed));
    sheet_section(sheet);
    begin_table(sheet, stacks, legend_row, COLUMNS(legend_columns));
    for (uint32_t key = 0; key < activity->legend.count; key++)
        add_legend_row(sheet, stacks, activity, key);
    sheet_caption(
        sheet,
        "A cell is %s, and shows the function that filled most of it; . is mostly empty, * "
        "is other work and - other waits. --time FROM:TO zooms in.",
        format_value(activity->cell_us * NS_PER_US, "nanoseconds").text);
    if (untimed >= MINOR_PERCENT)
        sheet_sentence(sheet, STYLE_DIM, "%.0f%% of the total has no timestamp, and is in no lane.",
                       untimed);
}

static sp_error *fill_timeline(struct report *report)
{
    const struct stacks *stacks = &report->view->stacks;
    if (stacks->kind == METRIC_KIND_HEAP)
        return fill_growth(report);
    SCOPED(lanes_free) struct lanes lanes = {0};
    SCOPED(activity_free) struct activity activity = {0};
    SCOPED_TEXT axis = {0};
    size_t cells = chart_width(report, strip_label_width(report->width) + TOTAL_WIDTH + 2);
    TRY(lanes_build(stacks, report->warnings, &lanes));
    TRY(activity_query(stacks, &lanes, cells, section_limit(report, DEFAULT_LANES), &activity));
    describe_chart(&report->sheet.chart, stacks, &activity);
    add_axis(&axis, &activity);
    sheet_set_keys(&report->sheet, keys);
    begin_table(&report->sheet, stacks, strip_row, COLUMNS(lane_columns),
                .subject = text_string(&axis));
    vec_each (strip, &activity.strips)
        TRY(add_lane(report, &activity, strip));
    add_legend(report, &activity, &lanes);
    TRY(add_memory_section(report));
    return text_check(&axis);
}

const struct view_kind timeline_view = {
    "timeline",    "Timeline", "the run over time; by thread, or for a heap its size",
    fill_timeline, .key = 'l', .needs_times = true};
