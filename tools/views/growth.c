#include "growth.h"

#include "memory.h"
#include "strips.h"

enum { HEIGHT = 12, LINES_PER_LABEL = 3 };

#define OTHERS_SYMBOL '*'

struct size_row {
    struct entry entry;
    int64_t start, duration;
};

static const struct field keys[] = {ENTRY_KEYS, FIELD(size_row, start), FIELD(size_row, duration)};

static const struct sheet_column chart_columns[] = {
    {"", COLUMN_NUMBER, AS_TEXT, .field = FIELD(strip_row, total)},
    {"", COLUMN_STRIP, AS_TEXT, .field = FIELD(strip_row, symbols)},
};

static const struct sheet_column legend_columns[] = {
    KEY_COLUMN,
    {"Peak", COLUMN_NUMBER, AS_TOTAL, .field = FIELD(entry, self)},
    NAME_COLUMN("Function"),
    PLACE_COLUMN("Where", COLUMN_OPTIONAL),
};

static void record_sizes(struct sheet *sheet, const struct stacks *stacks,
                         const struct growth *growth)
{
    const struct activity *activity = &growth->activity;
    sheet_set_keys(sheet, keys);
    for (size_t i = 0; i < growth->sizes.count; i++) {
        size_t cell = i / GROWTH_KEYS, key = i % GROWTH_KEYS;
        int64_t size = llround(growth->sizes.items[i]);
        struct size_row row = {{.name = "[others]", .self = size, .inclusive = size},
                               cell_start_ns(activity, cell),
                               cells_length_ns(activity, 1)};
        if (key < activity->legend.count)
            row.entry = entry_for(&stacks->rows.items[activity->legend.items[key].row], size, size);
        if (size > 0)
            sheet_record_row(sheet, &row.entry);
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

static char symbol_at(const struct growth *growth, const uint32_t *order, size_t cell, double level)
{
    size_t place = 0;
    while (place < GROWTH_KEYS &&
           (level -= growth->sizes.items[cell * GROWTH_KEYS + order[place]]) >= 0)
        place++;
    if (place == GROWTH_KEYS)
        return ' ';
    return order[place] < growth->activity.legend.count
               ? symbol_of_key(&growth->activity, order[place])
               : OTHERS_SYMBOL;
}

static sp_error *add_chart(struct sheet *sheet, const struct stacks *stacks,
                           const struct growth *growth, const uint32_t *order)
{
    SCOPED_TEXT symbols = {0};
    describe_chart(&sheet->chart, stacks, &growth->activity);
    begin_table(sheet, stacks, strip_row, COLUMNS(chart_columns));
    for (int line = HEIGHT; line >= 0; line--) {
        bool has_label = line && line % LINES_PER_LABEL == 0;
        text_truncate(&symbols, 0);
        for (size_t cell = 0; line && cell < growth->activity.width; cell++)
            text_printf(&symbols, "%c",
                        symbol_at(growth, order, cell, growth->peak * (line - 0.5) / HEIGHT));
        if (!line)
            add_axis(&symbols, &growth->activity);
        struct formatted size = format_value(growth->peak * line / HEIGHT, "bytes");
        struct strip_row row = {
            .total = sheet_printf(sheet, "%*s", TOTAL_WIDTH, has_label ? size.text : ""),
            .symbols = text_string(&symbols)};
        sheet_show_row(sheet, &row.entry);
    }
    return text_check(&symbols);
}

static void add_legend(struct sheet *sheet, const struct stacks *stacks,
                       const struct activity *activity)
{
    sheet_begin_table(sheet,
                      (struct sheet_table){COLUMNS(legend_columns), sizeof(struct legend_row),
                                           .metric.unit = "bytes"});
    for (uint32_t key = 0; key < activity->legend.count; key++)
        add_legend_row(sheet, stacks, activity, key);
}

sp_error *find_growth(struct report *report, size_t width, struct growth *growth,
                      uint32_t order[GROWTH_KEYS], const struct stacks **stacks)
{
    const struct view *whole = report->view;
    struct view_options without_range = report->view->options;
    without_range.filters.time = NULL;
    if (report->view->options.filters.time)
        TRY(report_open_view(report, &without_range, &whole));
    *stacks = &whole->stacks;
    TRY(growth_query(*stacks, selected_range(&report->view->stacks.selection), width,
                     report->warnings, growth));
    order_keys(growth, order);
    return NULL;
}

sp_error *fill_growth(struct report *report)
{
    struct sheet *sheet = &report->sheet;
    SCOPED(growth_free) struct growth growth = {0};
    uint32_t order[GROWTH_KEYS];
    const struct stacks *stacks;
    TRY(find_growth(report, chart_width(report, TOTAL_WIDTH + 1), &growth, order, &stacks));
    record_sizes(sheet, stacks, &growth);
    TRY(add_chart(sheet, stacks, &growth, order));
    sheet_section(sheet);
    add_legend(sheet, stacks, &growth.activity);
    sheet_caption(sheet,
                  "A column is %s, and shows the peak in use, by allocating function; * is all "
                  "others.%s",
                  format_value(growth.activity.cell_us * NS_PER_US, "nanoseconds").text,
                  is_recorded_heap(stacks->profile) ? " --metric cpu shows the threads." : "");
    return add_memory_section(report);
}
