#include "report.h"

#include "libsample/analysis/quality/path_basis.h"
#include "libsample/analysis/select/units.h"

#include <math.h>

size_t report_limit(const struct report *report, size_t default_rows)
{
    if (report->rows == ROWS_NOT_GIVEN)
        return report->format == FORMAT_TEXT ? default_rows : SIZE_MAX;
    return report->rows ? (size_t)report->rows : SIZE_MAX;
}

size_t report_cells(const struct report *report, size_t margin)
{
    enum { DEFAULT_CELLS = 100, MIN_CELLS = 20 };
    if (report->terminal.width == SIZE_MAX || report->format != FORMAT_TEXT)
        return DEFAULT_CELLS;
    return MAX(report->terminal.width, margin + MIN_CELLS) - margin;
}

struct records report_records(const struct report *report, const char *keys)
{
    return records_begin(report->terminal.stream, report->format == FORMAT_JSON, keys);
}

void record_row(struct records *records, const struct row *row, const char *file, int64_t self,
                int64_t inclusive)
{
    record_text(records, row_data_name(row));
    record_text(records, file);
    record_text(records, base_name(row->library));
    record_integer(records, self);
    record_integer(records, inclusive);
}

void record_cells(struct records *records, const struct activity *activity, size_t first,
                  size_t count)
{
    double start_us = (double)activity->start_us + (double)first * activity->cell_us;
    record_integer(records, llround(start_us * NS_PER_US));
    record_integer(records, llround((double)count * activity->cell_us * NS_PER_US));
}

static void write_path_note(const struct report *report, struct path_basis basis)
{
    const struct stacks *stacks = &report->view.stacks;
    double shared = stacks_percent(stacks, basis.shared);
    if (basis.known + basis.guessed > 0)
        print_line(&report->terminal, STYLE_DIM,
                   "The critical path: time is charged to what the end of the run was waiting for. "
                   "%.0f%% of it is guessed.",
                   stacks_percent(stacks, basis.guessed));
    if (shared >= MINOR_PERCENT)
        print_line(&report->terminal, STYLE_DIM,
                   "For %.0f%% of the time there was no end to wait for; that time is split among "
                   "the running threads.",
                   shared);
}

static void write_path(FILE *stream, struct path_basis basis, const path_limit_vec *limits)
{
    fprintf(stream,
            "\"path\": {\"known\": %" PRId64 ", \"guessed\": %" PRId64 ", \"shared\": %" PRId64,
            basis.known, basis.guessed, basis.shared);
    vec_each (limit, limits) {
        json_text(stream, limit == limits->items ? ", \"limits\": [{" : ", {", "name", limit->name);
        json_text(stream, ", ", "successor", limit->successor);
        fprintf(stream, ", \"inclusive\": %" PRId64 ", \"gain\": %" PRId64 ", \"certain\": %s}",
                limit->value, limit->gain, limit->is_certain ? "true" : "false");
    }
    fputs(limits->count ? "]}, " : "}, ", stream);
}

void report_begin(const struct report *report)
{
    const struct stacks *stacks = &report->view.stacks;
    FILE *stream = report->terminal.stream;
    struct path_basis basis = path_basis_of(stacks);
    if (report->format == FORMAT_TEXT) {
        print_line(&report->terminal, STYLE_BOLD, "%s", text_string(&report->view.title));
        write_path_note(report, basis);
    } else if (report->format == FORMAT_JSON) {
        json_begin(stream, stacks->type);
        if (basis.known || basis.guessed || basis.shared)
            write_path(stream, basis, &report->view.limits);
        if (stacks->kind == METRIC_KIND_HEAP)
            fprintf(stream, "\"total_error\": %.0f, ", stacks_sum_error(stacks, stacks->variance));
        fprintf(stream, "\"unfiltered_total\": %" PRId64 ", ", report->view.unfiltered_total);
        fprintf(stream, "\"total\": %" PRId64 ", \"runs\": %" PRId64, stacks->total,
                report->view.runs);
        json_number(stream, ", ", "samples",
                    stacks->precision == PRECISION_SAMPLED ? stacks->raw_samples : NAN);
        fputs(",\n ", stream);
    }
}

void report_function_heading(const struct report *report, uint32_t row, const struct total *total)
{
    const struct stacks *stacks = &report->view.stacks;
    fputc('\n', report->terminal.stream);
    print_line(&report->terminal, STYLE_BOLD, "%s: %s (%.1f%%) self, %s (%.1f%%) inclusive",
               stacks->rows.items[row].name,
               format_value((double)total->self, stacks->type.unit).text,
               stacks_percent(stacks, total->self),
               format_value((double)total->inclusive, stacks->type.unit).text,
               stacks_percent(stacks, total->inclusive));
}

void report_more(const struct report *report, size_t count, const char *what)
{
    if (count && report->format == FORMAT_TEXT)
        print_line(&report->terminal, STYLE_DIM, "%zu more%s; -n 0 shows all.", count, what);
}
