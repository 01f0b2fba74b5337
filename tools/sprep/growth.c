/* --timeline of a heap: its size through time, with a letter for each function that allocated. */
#include "report.h"

#include "libsample/analysis/select/units.h"
#include "libsample/analysis/timeline/growth.h"
#include "tools/common/strips.h"

enum { HEIGHT = 12 };

static const struct row others = {.name = "[others]", .file = "", .library = ""};

static void write_records(const struct report *report, const struct stacks *stacks,
                          const struct growth *growth)
{
    const struct activity *activity = &growth->activity;
    struct records records = report_records(report, ROW_KEYS ",start,duration");
    for (size_t i = 0; i < growth->sizes.count; i++) {
        size_t cell = i / GROWTH_KEYS, key = i % GROWTH_KEYS;
        int64_t size = llround(growth->sizes.items[i]);
        const struct row *row = key < activity->legend.count
                                    ? &stacks->rows.items[activity->legend.items[key].row]
                                    : &others;
        if (size <= 0)
            continue;
        record_row(&records, row, row->file, size, size);
        record_cells(&records, activity, cell, 1);
    }
}

static int compare_by_area(const void *left, const void *right, void *context)
{
    const double *areas = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return 2 * COMPARE(areas[b], areas[a]) + COMPARE(a, b);
}

/* Stacks the longest-lived memory at the bottom, where short-lived memory does not shift it. */
static void order_keys(const struct growth *growth, uint32_t order[GROWTH_KEYS])
{
    double areas[GROWTH_KEYS] = {0};
    for (uint32_t key = 0; key < GROWTH_KEYS; key++)
        order[key] = key;
    for (size_t cell = 0; cell < growth->activity.width; cell++)
        for (size_t key = 0; key < growth->activity.legend.count; key++)
            areas[key] += growth->sizes.items[cell * GROWTH_KEYS + key] /
                          growth->activity.legend.items[key].value;
    qsort_r(order, GROWTH_KEYS, sizeof *order, compare_by_area, areas);
}

static void write_cell(const struct terminal *terminal, const struct growth *growth,
                       const uint32_t *order, size_t cell, double level)
{
    const struct activity *activity = &growth->activity;
    size_t place = 0;
    while (place < GROWTH_KEYS &&
           (level -= growth->sizes.items[cell * GROWTH_KEYS + order[place]]) >= 0)
        place++;
    uint32_t key = place < GROWTH_KEYS ? order[place] : NO_ID;
    bool is_listed = key < activity->legend.count;
    set_style(terminal, is_listed ? style_of_key(activity, key) : STYLE_NONE);
    fputc(is_listed           ? symbol_of_key(activity, key)
          : key < GROWTH_KEYS ? '*'
                              : ' ',
          terminal->stream);
    set_style(terminal, STYLE_NONE);
}

static sp_error *write_chart(const struct terminal *terminal, const struct growth *growth)
{
    SCOPED_TEXT axis = {0};
    uint32_t order[GROWTH_KEYS];
    order_keys(growth, order);
    for (int line = HEIGHT; line > 0; line--) {
        fprintf(terminal->stream, "%*s ", TOTAL_WIDTH,
                line % 3 ? "" : format_value(growth->peak * line / HEIGHT, "bytes").text);
        for (size_t cell = 0; cell < growth->activity.width; cell++)
            write_cell(terminal, growth, order, cell, growth->peak * (line - 0.5) / HEIGHT);
        fputc('\n', terminal->stream);
    }
    add_axis(&axis, &growth->activity);
    fprintf(terminal->stream, "%*s %s\n\n", TOTAL_WIDTH, "", text_string(&axis));
    return text_check(&axis);
}

static sp_error *write_legend(const struct report *report, const struct stacks *stacks,
                              const struct activity *activity)
{
    static const struct column columns[] = {{"Key", COLUMN_WORD},
                                            {"Peak", COLUMN_NUMBER},
                                            {"Function", COLUMN_NAME},
                                            {"Where", COLUMN_OPTIONAL}};
    SCOPED_TABLE(table, columns);
    for (uint32_t key = 0; key < activity->legend.count; key++) {
        const struct row *row = &stacks->rows.items[activity->legend.items[key].row];
        table_row(&table, style_of_key(activity, key));
        table_cell(&table, "%c", symbol_of_key(activity, key));
        table_cell(&table, "%s", format_value(activity->legend.items[key].value, "bytes").text);
        table_name(&table, 0, row->name);
        table_place(&table, row->file, row->line, row->library);
    }
    return table_print(&table, &report->terminal);
}

sp_error *show_growth(struct report *report, const struct view_options *options)
{
    SCOPED(view_free) struct view whole = {0};
    SCOPED(growth_free) struct growth growth = {0};
    struct view_options without_range = *options;
    size_t cells = report_cells(report, TOTAL_WIDTH + 1);
    without_range.filters.time = NULL;
    TRY(view_open(&whole, report->view.stacks.profile, &without_range));
    TRY(growth_query(&whole.stacks, selected_range(&report->view.stacks.selection), cells,
                     &report->view.warnings, &growth));
    report_begin(report);
    if (report->format != FORMAT_TEXT) {
        write_records(report, &whole.stacks, &growth);
        return NULL;
    }
    TRY(write_chart(&report->terminal, &growth));
    TRY(write_legend(report, &whole.stacks, &growth.activity));
    print_line(&report->terminal, STYLE_DIM,
               "A column is %s, and shows the peak in use, by allocating function; * is all "
               "others. --metric cpu shows the threads.",
               format_value(growth.activity.cell_us * NS_PER_US, "nanoseconds").text);
    return NULL;
}
