/* The chart of --history: the total, the main functions and memory, above a clock. */
#include "history_sheet.h"
#include "levels.h"
#include "memory.h"

#include <math.h>

enum { TOTAL_HEIGHT = 4, DEFAULT_FUNCTIONS = 8, PROCESSES = 2 };

const struct row *kept_function(struct history_sheet *own, uint32_t id)
{
    struct sheet *sheet = &own->report->sheet;
    const struct row *row = &own->history->functions.items[id];
    struct row copy = {sheet_copy(sheet, row->name),
                       sheet_copy(sheet, row->system_name),
                       sheet_copy(sheet, row->file),
                       sheet_copy(sheet, row->library),
                       row->line,
                       .scope = sheet_copy(sheet, row->scope)};
    const struct row *kept = arena_copy(&sheet->arena, &copy, sizeof copy);
    sheet->failed |= !kept;
    return sheet->failed ? row : kept;
}

static double cell_of(const struct history_sheet *own, int64_t time_ns)
{
    return (double)(time_ns - own->extent.from_ns) / NS_PER_US / own->report->sheet.chart.cell_us;
}

/* Each cell gets the mean of the rates that cover it. `rates` is NULL for the total's. */
static sp_error *add_rate_row(struct history_sheet *own, const struct row *function,
                              const char *label, const float *rates)
{
    size_t width = own->report->sheet.chart.width;
    SCOPED_MEMORY double *cells = NULL;
    SCOPED_MEMORY double *covered = NULL;
    TRY(allocate(cells, width));
    TRY(allocate(covered, width));
    for (size_t i = 0; i < own->bins.list.count; i++) {
        const struct bin *bin = &own->bins.list.items[i];
        double left = cell_of(own, bin->start_ns), right = cell_of(own, bin->end_ns);
        for (size_t cell = (size_t)left; (double)cell < right && cell < width; cell++) {
            double overlap = fmin(right, (double)cell + 1) - fmax(left, (double)cell);
            cells[cell] += overlap * (rates ? rates[i] : bin->total);
            covered[cell] += overlap;
        }
    }
    for (size_t cell = 0; cell < width; cell++)
        cells[cell] = covered[cell] > 0 ? cells[cell] / covered[cell] : NAN;
    add_level_row(own->report, function, label, cells, own->report->view->stacks.type.unit,
                  rates ? 1 : TOTAL_HEIGHT);
    return NULL;
}

struct drawn_function {
    uint32_t id;
    enum history_cost cost;
    bool has_changed;
    double sum;
};

static int compare_drawn(const void *left, const void *right, void *context)
{
    const struct drawn_function *a = left, *b = right;
    const struct row *rows = context;
    return 2 * COMPARE(b->has_changed, a->has_changed) + COMPARE(b->sum, a->sum)
               ?: strcmp(rows[a->id].name, rows[b->id].name);
}

/* The main function of each change, and then the costliest. */
static sp_error *add_function_rows(struct history_sheet *own)
{
    const struct cost_history *history = own->history;
    enum history_cost cost = own->is_wanted.count ? INCLUSIVE_COST : SELF_COST;
    SCOPED_VEC(struct drawn_function) drawn = {0};
    SCOPED_MEMORY id_vec columns = {0};
    SCOPED_MEMORY float *rates = NULL;
    TRY(vec_extend_to(&drawn, history->functions.count));
    for (uint32_t id = 0; id < drawn.count; id++)
        drawn.items[id] = (struct drawn_function){id, .cost = cost};
    vec_each (slice, &history->slices)
        each_entry (entry, slice)
            if (!entry->line && (!own->is_wanted.count || own->is_wanted.items[entry->function]))
                drawn.items[entry->function].sum += entry->costs[cost];
    for (size_t i = 0; drawn.count && i < own->changes.count; i++) {
        const struct changed_function *first = own->changes.items[i].functions.items;
        if (own->is_shown.items[i] && own->changes.items[i].functions.count) {
            drawn.items[first->function].has_changed = true;
            drawn.items[first->function].cost = first->cost;
        }
    }
    vec_sort_with(&drawn, compare_drawn, history->functions.items);
    drawn.count = MIN(drawn.count, own->report->request.rows == ROWS_NOT_GIVEN
                                       ? DEFAULT_FUNCTIONS
                                       : section_limit(own->report, DEFAULT_FUNCTIONS));
    TRY(ids_reset(&columns, history->functions.count));
    TRY(allocate(rates, own->bins.list.count));
    vec_each (function, &drawn) {
        if (!function->has_changed && function->sum <= 0)
            break;
        columns.items[function->id] = 0;
        bins_fill_rates(&own->bins, columns.items, 0, 1, function->cost, rates);
        columns.items[function->id] = NO_ID;
        const struct row *row = kept_function(own, function->id);
        TRY(add_rate_row(own, row,
                         sheet_printf(&own->report->sheet, "%s%s",
                                      function->cost == INCLUSIVE_COST ? "+ " : "", row->name),
                         rates));
    }
    return NULL;
}

/* Nothing is added if it would overlap the line's text, or pass its end. */
static void add_at(struct text *line, size_t width, double cell, const char *text)
{
    size_t at = (size_t)fmax(cell + 0.01, 0);
    if (at >= line->chars.count + (line->chars.count > 0) && at + strlen(text) <= width)
        text_printf(line, "%*s%s", (int)(at - line->chars.count), "", text);
}

static void add_clock_axis(struct history_sheet *own, struct text *line)
{
    static const int64_t steps_ms[] = {1,       2,       5,       10,       20,       50,
                                       100,     200,     500,     1000,     2000,     5000,
                                       10000,   30000,   60000,   120000,   300000,   600000,
                                       1800000, 3600000, 7200000, 10800000, 21600000, 43200000};
    enum { CELLS_PER_TICK = 11 };
    const struct chart *chart = &own->report->sheet.chart;
    double least_ns = CELLS_PER_TICK * chart->cell_us * NS_PER_US;
    int64_t step_ns = NS_PER_DAY * (int64_t)ceil(least_ns / (double)NS_PER_DAY);
    for (size_t i = COUNT_OF(steps_ms); i-- > 0 && (double)(steps_ms[i] * NS_PER_MS) >= least_ns;)
        step_ns = steps_ms[i] * NS_PER_MS;
    int64_t tick = own->extent.from_ns;
    for (int64_t rest_ns; own->extent.to_ns - tick > 0;
         tick += MIN(step_ns - rest_ns, own->extent.to_ns - tick)) {
        int64_t local_ns = tick % NS_PER_DAY + NS_PER_DAY + clock_zone_ns(tick);
        if ((rest_ns = local_ns % MIN(step_ns, NS_PER_DAY)))
            continue;
        char label[32];
        snprintf(label, sizeof label, "|%.16s",
                 clock_format(tick, local_ns % NS_PER_DAY == 0 ? "%a %d"
                                    : step_ns < 60 * NS_PER_S  ? "%T"
                                                               : "%R")
                     .text);
        if (tick % NS_PER_S)
            snprintf(label, sizeof label, "|.%03d", (int)(tick % NS_PER_S / NS_PER_MS));
        add_at(line, chart->width, cell_of(own, tick), label);
    }
}

static sp_error *add_axes(struct history_sheet *own)
{
    SCOPED_TEXT axis = {0};
    SCOPED_TEXT marks = {0};
    add_clock_axis(own, &axis);
    add_chart_line(own->report, text_string(&axis));
    for (size_t i = 0, number = 0; i < own->changes.count; i++)
        if (own->is_shown.items[i])
            add_at(&marks, own->report->sheet.chart.width,
                   cell_of(own, own->bins.list.items[own->changes.items[i].at].start_ns),
                   sheet_printf(&own->report->sheet, "^%zu", ++number));
    if (marks.chars.count)
        add_chart_line(own->report, text_string(&marks));
    TRY(text_check(&axis));
    return text_check(&marks);
}

sp_error *add_history_chart(struct history_sheet *own)
{
    struct sheet *sheet = &own->report->sheet;
    size_t width = level_chart_width(own->report), omitted;
    SCOPED_VEC(bool) has_grown = {0};
    sheet->chart = (struct chart){(own->extent.from_ns - own->origin_ns) / NS_PER_US,
                                  (double)(own->extent.to_ns - own->extent.from_ns) / NS_PER_US /
                                      (double)width,
                                  .width = width};
    begin_level_chart(sheet);
    TRY(add_rate_row(own, NULL, "Total", NULL));
    TRY(add_function_rows(own));
    TRY(vec_extend_to(&has_grown, own->memory.processes.count));
    vec_each (ramp, &own->ramps)
        has_grown.items[ramp->process - own->memory.processes.items] = true;
    TRY(add_memory_rows(own->report, &own->memory, has_grown.items, PROCESSES, &omitted));
    TRY(add_axes(own));
    add_level_caption(sheet);
    sheet_caption(sheet, "Costs are per second; a name with + includes callees.%s",
                  own->memory.processes.count ? " anon, file and heap are a process's memory."
                                              : "");
    return NULL;
}
