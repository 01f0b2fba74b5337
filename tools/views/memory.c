/* --memory: each process's resident size through time. Other views show its largest rows. */
#include "memory.h"

#include "levels.h"
#include "strips.h"

#include "libsample/analysis/history/ramps.h"
#include "libsample/analysis/select/time_range.h"

enum { DEFAULT_PROCESSES = 8, SECTION_PROCESSES = 2 };
enum size_kind { ANONYMOUS, FILE_BACKED, HEAP, SIZE_KINDS };

struct reading_row {
    struct entry entry;
    int64_t pid, start, anonymous, file_backed;
    double heap;
    const char *run;
};

static const struct field keys[] = {ENTRY_KEYS,
                                    FIELD(reading_row, pid),
                                    FIELD(reading_row, run),
                                    FIELD(reading_row, start),
                                    FIELD(reading_row, anonymous),
                                    FIELD(reading_row, file_backed),
                                    FIELD(reading_row, heap)};

static double size_of(struct memory_reading reading, enum size_kind kind)
{
    int64_t size = kind == ANONYMOUS ? reading.anonymous
                   : kind == HEAP    ? reading.heap
                                     : reading.file;
    return size < 0 ? NAN : (double)size;
}

/* The peak in each cell. Returns that of all, or NAN if the process is not in the chart. */
static double fill_cells(const struct chart *chart, const struct process_memory *process,
                         enum size_kind kind, double *cells)
{
    const struct memory_reading *next = process->readings.items,
                                *last = vec_last(&process->readings);
    double peak = NAN;
    for (size_t i = 0; i < chart->width; i++) {
        int64_t start_us = MAX(chart->start_us + llround((double)i * chart->cell_us),
                               process->readings.items[0].time_us),
                end_us = chart->start_us + llround((double)(i + 1) * chart->cell_us);
        cells[i] = start_us <= MIN(end_us, last->time_us)
                       ? size_of(memory_at(process, start_us), kind)
                       : NAN;
        for (; next <= last && next->time_us < end_us; next++)
            cells[i] = next->time_us >= start_us ? fmax(cells[i], size_of(*next, kind)) : cells[i];
        peak = fmax(peak, cells[i]);
    }
    return peak;
}

struct ranked_process {
    const struct process_memory *process;
    bool is_wanted;
    double peak;
};

static int compare_ranked(const void *left, const void *right)
{
    const struct ranked_process *a = left, *b = right;
    return 4 * COMPARE(b->is_wanted, a->is_wanted) + 2 * COMPARE(b->peak, a->peak) +
           COMPARE(a->process->pid, b->process->pid);
}

sp_error *add_memory_rows(struct report *report, const struct memory_log *log,
                          const bool *is_wanted, size_t limit, size_t *omitted)
{
    static const char *const names[] = {"anon", "file", "heap"};
    const struct chart *chart = &report->sheet.chart;
    SCOPED_VEC(struct ranked_process) ranked = {0};
    SCOPED_MEMORY double *cells = NULL;
    TRY(allocate(cells, chart->width));
    for (size_t i = 0; i < log->processes.count; i++) {
        const struct process_memory *process = &log->processes.items[i];
        double peak = process->readings.count ? fill_cells(chart, process, ANONYMOUS, cells) : NAN;
        if (!isnan(peak))
            TRY(vec_push(&ranked,
                         (struct ranked_process){process, is_wanted && is_wanted[i], peak}));
    }
    vec_sort(&ranked, compare_ranked);
    *omitted = ranked.count - MIN(ranked.count, limit);
    ranked.count -= *omitted;
    vec_each (shown, &ranked)
        for (enum size_kind kind = 0; kind < SIZE_KINDS; kind++)
            if (!isnan(fill_cells(chart, shown->process, kind, cells)))
                add_level_row(report, NULL,
                              sheet_printf(&report->sheet, "%s %s %u", names[kind],
                                           shown->process->name, shown->process->pid),
                              cells, "bytes", 1);
    return NULL;
}

sp_error *add_memory_section(struct report *report)
{
    SCOPED(memory_log_free) struct memory_log log = {0};
    struct sheet *sheet = &report->sheet;
    size_t omitted, first = sheet->blocks.count;
    TRY(memory_log_read(report->view->stacks.profile, &log));
    /* Its rows are narrower than some charts, and then have a scale of their own. */
    struct chart chart = sheet->chart;
    sheet->chart.width = level_chart_width(report);
    sheet->chart.cell_us *= (double)chart.width / (double)sheet->chart.width;
    sheet_heading(sheet, "Resident memory")->link.view = "memory";
    begin_level_chart(sheet);
    TRY(add_memory_rows(report, &log, NULL, SECTION_PROCESSES, &omitted));
    if (sheet->blocks.count > first && !table_row_count(&vec_last(&sheet->blocks)->table))
        sheet->blocks.count = first;
    else
        add_level_caption(sheet);
    sheet->chart = chart;
    return NULL;
}

static sp_error *check_memory(const struct stacks *stacks)
{
    for (size_t i = 0; i < sp_profile_comment_count(stacks->profile); i++)
        if (starts_with(sp_profile_comment(stacks->profile, i), MEMORY_COMMENT))
            return NULL;
    return error_argument("the profile has no resident sizes: it is from another profiler or an "
                          "earlier release, its labels were dropped, or the run was too short");
}

static sp_error *fill_memory(struct report *report)
{
    SCOPED(memory_log_free) struct memory_log log = {0};
    SCOPED_TEXT axis = {0};
    struct sheet *sheet = &report->sheet;
    struct time_range range = selected_range(&report->view->stacks.selection);
    int64_t end_us = range.from_us + 1;
    TRY(memory_log_read(report->view->stacks.profile, &log));
    sheet_set_keys(sheet, keys);
    vec_each (process, &log.processes)
        vec_each (reading, &process->readings) {
            int64_t size = reading->anonymous + reading->file;
            struct reading_row row = {{.name = process->name, .self = size, .inclusive = size},
                                      process->pid,
                                      reading->time_us * NS_PER_US,
                                      reading->anonymous,
                                      reading->file,
                                      size_of(*reading, HEAP),
                                      process->run};
            end_us = MAX(end_us, MIN(reading->time_us + 1, range.to_us));
            if (reading->time_us >= range.from_us && reading->time_us < range.to_us)
                sheet_record_row(sheet, &row.entry);
        }
    size_t width = level_chart_width(report), omitted;
    sheet->chart = (struct chart){range.from_us, (double)(end_us - range.from_us) / (double)width,
                                  .width = width};
    begin_level_chart(sheet);
    TRY(add_memory_rows(report, &log, NULL, section_limit(report, DEFAULT_PROCESSES), &omitted));
    add_axis(&axis, &(struct activity){.start_us = sheet->chart.start_us,
                                       .cell_us = sheet->chart.cell_us,
                                       .width = width});
    add_chart_line(report, text_string(&axis));
    add_level_caption(sheet);
    sheet_caption(sheet, "anon is anonymous memory; file is mapped files and shared memory, which "
                         "other processes may count too. Only --time filters this view.");
    sheet_more(sheet, omitted, "processes");
    return text_check(&axis);
}

const struct view_kind memory_view = {"memory",
                                      "Memory",
                                      "each process's resident size over time",
                                      fill_memory,
                                      .covers_all_metrics = true,
                                      .check = check_memory};
