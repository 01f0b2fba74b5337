/* --calls: how often a function was called, by whom, and how long its calls took. */
#include "calls.h"

#include "slow_calls.h"

#include "libsample/profile/conventions.h"
#include "libsample/profile/facts.h"

enum { DEFAULT_CALLERS = 5, BAR_WIDTH = 30 };
#define CLASS_MATCH LABEL_CALL_TIME "="

struct calls_row {
    struct entry entry;
    int64_t calls, unseen, recursive;
    double p50, p90, p99, p999, max;
    int64_t running, runnable, waiting;
    int64_t estimated;
    const char *cause, *bar;
};

static const struct field keys[] = {
    ENTRY_KEYS,
    FIELD(calls_row, calls),
    FIELD(calls_row, unseen),
    FIELD(calls_row, estimated),
    FIELD(calls_row, recursive),
    FIELD(calls_row, p50),
    FIELD(calls_row, p90),
    FIELD(calls_row, p99),
    FIELD(calls_row, p999),
    FIELD(calls_row, max),
    FIELD(calls_row, running),
    FIELD(calls_row, runnable),
    FIELD(calls_row, waiting),
    FIELD(calls_row, cause),
};

/* clang-format off */
#define TIME_COLUMN(heading, kind, member) {heading, kind, AS_DURATION, .field = FIELD(calls_row, member)}
/* clang-format on */

static const struct sheet_column percentile_columns[] = {
    TIME_COLUMN("Median", COLUMN_NUMBER, p50), TIME_COLUMN("90%", COLUMN_SECONDARY, p90),
    TIME_COLUMN("99%", COLUMN_NUMBER, p99),    TIME_COLUMN("99.9%", COLUMN_SECONDARY, p999),
    TIME_COLUMN("Max", COLUMN_NUMBER, max),    NAME_COLUMN("Of a call's"),
};

static const struct sheet_column caller_columns[] = {
    COST_COLUMNS("Calls", COLUMN_NUMBER, COLUMN_SECONDARY, self),
    {"Untimed", COLUMN_NUMBER, AS_AMOUNT, FIELD(calls_row, unseen), .needs_values = true},
    TIME_COLUMN("Median", COLUMN_NUMBER, p50),
    TIME_COLUMN("99%", COLUMN_NUMBER, p99),
    TIME_COLUMN("Max", COLUMN_DETAIL, max),
    NAME_COLUMN("Called by"),
    PLACE_COLUMN("At", COLUMN_WORD),
};

static const struct sheet_column histogram_columns[] = {
    COST_COLUMNS("Calls", COLUMN_NUMBER, COLUMN_NUMBER, self),
    {"Own time", COLUMN_COMMAND, AS_TEXT, .field = FIELD(entry, name)},
    {"Log scale", COLUMN_OPTIONAL, AS_TEXT, .field = FIELD(calls_row, bar)},
};

static const char *duration(struct sheet *sheet, double time_ns)
{
    return sheet_copy(sheet, format_value(time_ns, "nanoseconds").text);
}

/* A percentile of no timed calls is NAN, which shows as empty. */
static struct calls_row row_of(call_batch_vec *batches, enum call_measure measure)
{
    struct batch_sums sums = sum_of_batches(batches);
    struct calls_row row = {{.self = sums.calls, .inclusive = sums.calls},
                            sums.calls,
                            sums.unseen,
                            sums.recursive,
                            .estimated = sums.estimated,
                            .running = sums.running_ns,
                            .runnable = sums.runnable_ns,
                            .waiting = sums.waiting_ns};
    const struct {
        double *time, quantile;
    } percentiles[] = {
        {&row.p50, 0.5}, {&row.p90, 0.9}, {&row.p99, 0.99}, {&row.p999, 0.999}, {&row.max, 1}};
    batches_sort(batches, measure);
    for (size_t i = 0; i < COUNT_OF(percentiles); i++)
        *percentiles[i].time =
            timed_calls(&sums) ? round(batches_quantile(batches, measure, percentiles[i].quantile))
                               : NAN;
    return row;
}

/* Choosing a row switches to `shown_metric`, unless it is NULL. */
static void begin_counts(struct report *report, struct column_list columns, int64_t calls,
                         const char *shown_metric)
{
    sheet_begin_table(&report->sheet, (struct sheet_table){columns, sizeof(struct calls_row),
                                                           .metric = {shown_metric, "count"},
                                                           .whole = (double)calls});
}

static void add_percentiles(struct report *report, struct timed_function *function)
{
    struct sheet *sheet = &report->sheet;
    struct calls_row elapsed = row_of(&function->batches, CALL_ELAPSED),
                     own = row_of(&function->batches, CALL_OWN_TIME);
    double whole = (double)own.running + (double)own.runnable + (double)own.waiting;
    elapsed.entry.name = "elapsed time";
    own.entry.name = "own time, without waits for a CPU";
    begin_counts(report, (struct column_list)COLUMNS(percentile_columns), own.calls, NULL);
    sheet_show_row(sheet, &elapsed.entry);
    sheet_show_row(sheet, &own.entry);
    if (whole > 0)
        sheet_sentence(
            sheet, STYLE_NONE,
            "In all they took %s: %.1f%% running, %.1f%% waiting for a CPU, %.1f%% waiting.",
            duration(sheet, whole), 100 * (double)own.running / whole,
            100 * (double)own.runnable / whole, 100 * (double)own.waiting / whole);
    sheet_caption(
        sheet,
        "The breakpoints' cost of %s per call is taken out; times are uncertain by "
        "a part of that.",
        duration(sheet, facts_of_profile(report->view->stacks.profile).of[FACT_CALLS_COST].number));
}

static void add_remarks(struct sheet *sheet, const struct batch_sums *sums)
{
    if (sums->recursive)
        sheet_sentence(sheet, STYLE_NONE,
                       "Recursive: %s. Such calls count in the percentiles, but only the outermost "
                       "are summed and explained.",
                       format_value((double)sums->recursive, "count").text);
    if (sums->estimated)
        sheet_sentence(sheet, STYLE_WARM,
                       "Timed by samples: %s. Such a call's end was not seen, or it was still in "
                       "progress at the end; its time is what its samples cover.",
                       format_value((double)sums->estimated, "count").text);
    if (sums->unseen)
        sheet_sentence(sheet, STYLE_WARM,
                       "Untimed: %s of %s, which the times above leave out. Such a call left by an "
                       "exception or a way without a breakpoint, or changed its stack or thread, "
                       "as a goroutine does when it waits.",
                       format_value((double)sums->unseen, "count").text,
                       format_value((double)sums->calls, "count").text);
}

static int compare_by_caller(const void *left, const void *right, void *stacks)
{
    const struct frame *a = batch_frame(stacks, left, true), *b = batch_frame(stacks, right, true);
    return COMPARE(a->row, b->row) ?: COMPARE(a->line, b->line) ?: strcmp(a->file, b->file);
}

static int most_calls_first(const void *left, const void *right)
{
    const struct calls_row *a = left, *b = right;
    return COMPARE(b->calls, a->calls)
               ?: strcmp(a->entry.function->name, b->entry.function->name)
               ?: COMPARE(a->entry.line, b->entry.line);
}

static sp_error *add_callers(struct report *report, const struct stacks *stacks,
                             call_batch_vec *batches)
{
    SCOPED_VEC(struct calls_row) rows = {0};
    vec_sort_with(batches, compare_by_caller, stacks);
    for (size_t first = 0, end = 0; first < batches->count; first = end) {
        call_batch_vec own = {batches->items + first, 0, 0};
        while (end < batches->count &&
               !compare_by_caller(own.items, &batches->items[end], (void *)stacks))
            own.count = ++end - first;
        const struct frame *caller = batch_frame(stacks, own.items, true);
        struct calls_row row = row_of(&own, CALL_ELAPSED);
        row.entry = (struct entry){&stacks->rows.items[caller->row],
                                   NULL,
                                   caller->file,
                                   caller->line,
                                   row.calls,
                                   row.calls,
                                   .is_line = true};
        TRY(vec_push(&rows, row));
    }
    vec_sort(&rows, most_calls_first);
    size_t shown = MIN(rows.count, row_limit(report, DEFAULT_CALLERS));
    sheet_section(&report->sheet);
    begin_counts(report, (struct column_list)COLUMNS(caller_columns), sum_of_batches(batches).calls,
                 NULL);
    for (size_t i = 0; i < shown; i++)
        sheet_show_row(&report->sheet, &rows.items[i].entry);
    sheet_more(&report->sheet, rows.count - shown, "callers");
    return NULL;
}

/* The bins start at 0, and then at 1, 2 and 5 times a power of ten, from a microsecond on. */
static int64_t bin_start(size_t bin)
{
    static const int64_t steps[] = {1, 2, 5};
    int64_t start = bin ? steps[(bin - 1) % COUNT_OF(steps)] * NS_PER_US : 0;
    for (; bin > COUNT_OF(steps); bin -= COUNT_OF(steps))
        start *= 10;
    return start;
}

static void add_histogram(struct report *report, const call_batch_vec *batches)
{
    enum { BINS = 36 }; /* the last starts at days */
    struct sheet *sheet = &report->sheet;
    int64_t counts[BINS] = {0}, total = 0, largest = 0;
    size_t first = BINS, last = 0;
    vec_each (batch, batches) {
        size_t bin = 0;
        while (bin + 1 < BINS && bin_start(bin + 1) <= batch->class_ns)
            bin++;
        counts[bin] += timed_calls(&batch->sums);
        total += timed_calls(&batch->sums);
        largest = MAX(largest, counts[bin]);
        first = counts[bin] ? MIN(first, bin) : first;
        last = counts[bin] ? MAX(last, bin) : last;
    }
    sheet_section(sheet);
    begin_counts(report, (struct column_list)COLUMNS(histogram_columns), total, METRIC_WALL);
    for (size_t bin = first, end; bin <= last; bin = end) {
        for (end = bin + 1; !counts[bin] && !counts[end];)
            end++;
        char bar[BAR_WIDTH + 1] = "";
        memset(bar, '#',
               (size_t)lround(BAR_WIDTH * log1p((double)counts[bin]) / log1p((double)largest)));
        struct calls_row row = {
            {.name = sheet_printf(sheet, "%s to %s", duration(sheet, (double)bin_start(bin)),
                                  duration(sheet, (double)bin_start(end))),
             .self = counts[bin],
             .is_range = true,
             .match = counts[bin] ? sheet_printf(sheet, CLASS_MATCH "%" PRId64 ":%" PRId64,
                                                 bin_start(bin), bin_start(end) - 1)
                                  : NULL},
            .bar = bar};
        sheet_show_row(sheet, &row.entry);
    }
}

/* `all` has the calls that a filter by own time has left out, too. */
static sp_error *add_function(struct report *report, const struct stacks *stacks,
                              struct timed_function *function, const struct stacks *all)
{
    struct sheet *sheet = &report->sheet;
    struct calls_row row = row_of(&function->batches, CALL_ELAPSED);
    struct batch_sums sums = sum_of_batches(&function->batches);
    if (function->row)
        row.entry = entry_for(function->row, sums.calls, sums.calls);
    row.entry.name = function->name;
    sheet_heading(sheet, "%s: %s call%s", function->name,
                  format_value((double)sums.calls, "count").text, sums.calls == 1 ? "" : "s");
    if (timed_calls(&sums))
        add_percentiles(report, function);
    add_remarks(sheet, &sums);
    if (sums.calls)
        TRY(add_callers(report, stacks, &function->batches));
    if (timed_calls(&sums)) {
        add_histogram(report, &function->batches);
        TRY(add_slow_calls(report, all, function, stacks != all, &row.cause));
    }
    sheet_record_row(sheet, &row.entry);
    return NULL;
}

/* Hiding frames could remove the timed function, or its caller. */
static sp_error *open_stacks(struct report *report, bool by_own_time, const struct stacks **stacks)
{
    struct view_options options = report->view->options;
    struct filters *filters = &options.filters;
    const struct view *view;
    options.stacks.metric = METRIC_WALL;
    filters->hide = filters->show = NULL;
    filters->mine = false;
    filters->slowest = by_own_time ? filters->slowest : 0;
    if (!by_own_time && filters->tag_focus && starts_with(filters->tag_focus, CLASS_MATCH))
        filters->tag_focus = NULL;
    TRY(report_open_view(report, &options, &view));
    *stacks = &view->stacks;
    return NULL;
}

static sp_error *fill_calls(struct report *report)
{
    const struct filters *filters = &report->view->options.filters;
    SCOPED(timed_functions_free) timed_function_vec functions = {0};
    const struct stacks *stacks, *all;
    TRY(open_stacks(report, true, &stacks));
    all = stacks;
    if (filters->slowest > 0 ||
        (filters->tag_focus && starts_with(filters->tag_focus, CLASS_MATCH)))
        TRY(open_stacks(report, false, &all));
    TRY(timed_functions_find(stacks, &functions));
    sheet_set_keys(&report->sheet, keys);
    vec_each (function, &functions)
        TRY(add_function(report, stacks, function, all));
    return NULL;
}

sp_error *mention_timed_calls(struct sheet *sheet, const struct stacks *stacks)
{
    SCOPED(timed_functions_free) timed_function_vec functions = {0};
    TRY(timed_functions_find(stacks, &functions));
    vec_each (function, &functions) {
        struct calls_row row = row_of(&function->batches, CALL_ELAPSED);
        const char *untimed = row.unseen
                                  ? sheet_printf(sheet, " (%s untimed)",
                                                 format_value((double)row.unseen, "count").text)
                                  : "";
        const char *times = isnan(row.p50)
                                ? ""
                                : sheet_printf(sheet, "; median %s, 99%% within %s, the slowest %s",
                                               duration(sheet, row.p50), duration(sheet, row.p99),
                                               duration(sheet, row.max));
        sheet_sentence(sheet, STYLE_NONE, "%s: %s call%s%s%s", function->name,
                       format_value((double)row.calls, "count").text, row.calls == 1 ? "" : "s",
                       untimed, times)
            ->link = (struct view_link){.view = "calls"};
    }
    return NULL;
}

static const char *metric_for_calls(const char *current)
{
    (void)current;
    return METRIC_CALLS;
}

static sp_error *check_calls(const struct stacks *stacks)
{
    return stacks->is_difference
               ? error_argument("a difference has no single calls; spdiff compares them")
               : check_has_timed_calls(stacks->profile);
}

const struct view_kind calls_view = {
    "calls",
    "Calls",
    "a timed function's count, percentiles, and why its slowest calls are slow",
    fill_calls,
    .key = 'C',
    .metric_for = metric_for_calls,
    .covers_all_metrics = true,
    .check = check_calls};
