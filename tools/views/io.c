/* --io: the time in system calls, with what each was for and the line that made it. */
#include "io.h"

#include "idle.h"

#include "libsample/analysis/timeline/system_calls.h"
#include "libsample/profile/conventions.h"

enum { DEFAULT_CALLS = 10, DEFAULT_SITES = 3, MENTIONED_CALLS = 3, MENTIONED_SITES = 2 };
/* With more resources than this, a call's small ones are folded, so that a tree of files shows. */
enum { UNFOLDED_RESOURCES = 8 };
/* Every program makes some calls. The overview mentions them from this share on. */
enum { MENTIONED_PERCENT = 20 };

struct io_row {
    struct entry entry;
    const char *syscall, *resource, *shown_call;
    int64_t cpu, waiting, waits, typical;
    double error;
};

static const struct field keys[] = {
    ENTRY_KEYS,         FIELD(entry, line),     FIELD(io_row, syscall), FIELD(io_row, resource),
    FIELD(io_row, cpu), FIELD(io_row, waiting), FIELD(io_row, waits),   FIELD(io_row, typical)};

static const struct sheet_column columns[] = {
    COST_COLUMNS("Total", COLUMN_NUMBER, COLUMN_NUMBER, self),
    {"+/-", COLUMN_DETAIL, AS_POINTS, FIELD(io_row, error), .needs_values = true},
    {"CPU", COLUMN_SECONDARY, AS_AMOUNT, FIELD(io_row, cpu), .needs_values = true},
    {"Waiting", COLUMN_SECONDARY, AS_AMOUNT, FIELD(io_row, waiting), .needs_values = true},
    {"Waits", COLUMN_NUMBER, AS_COUNT, FIELD(io_row, waits), .needs_values = true},
    {"Each", COLUMN_NUMBER, AS_AMOUNT, FIELD(io_row, typical), .needs_values = true},
    {"Call", COLUMN_WORD, AS_TEXT, .field = FIELD(io_row, shown_call)},
    {"Resource", COLUMN_COMMAND, AS_TEXT, FIELD(io_row, resource), .needs_values = true},
    NAME_COLUMN("From"),
    PLACE_COLUMN("At", COLUMN_WORD),
};

static struct io_row row_of(const struct stacks *stacks, const struct call_total *call,
                            const struct call_cost *cost)
{
    int64_t waiting = cost->total - cost->cpu;
    /* A profile without waits has nothing to split. */
    bool is_split = stacks->kind != METRIC_KIND_OTHER;
    return (struct io_row){{.name = "", .self = cost->total, .inclusive = cost->total},
                           call->name,
                           .shown_call = "",
                           .cpu = is_split ? cost->cpu : 0,
                           .waiting = waiting,
                           .waits = cost->waits,
                           .typical = cost->waits > 0 ? cost->blocked / cost->waits : 0,
                           .error = stacks_reported_error(stacks, cost->total, cost->variance)};
}

static struct io_row site_row(const struct stacks *stacks, const struct call_total *call,
                              const struct call_site *site)
{
    struct io_row row = row_of(stacks, call, &site->cost);
    row.entry = (struct entry){site->row,
                               .file = site->file,
                               .line = site->line,
                               .self = site->cost.total,
                               .inclusive = site->cost.total,
                               .is_line = true};
    row.resource = site->resource;
    return row;
}

/* A call with several sites has a row for its sum, and below that a row for each main site. */
static size_t show_call(struct sheet *sheet, const struct stacks *stacks,
                        const struct call_total *call, size_t limit)
{
    struct io_row sum = call->sites.count == 1 ? site_row(stacks, call, call->sites.items)
                                               : row_of(stacks, call, &call->cost);
    sum.shown_call = call->name;
    sum.entry.style = style_for_cost(stacks, call->cost.total);
    sheet_show_row(sheet, &sum.entry);
    for (size_t i = 0; call->sites.count > 1 && i < MIN(call->sites.count, limit); i++) {
        struct io_row row = site_row(stacks, call, &call->sites.items[i]);
        sheet_show_row(sheet, &row.entry);
    }
    return call->sites.count - MIN(call->sites.count, limit);
}

static void record_call(struct sheet *sheet, const struct stacks *stacks,
                        const struct call_total *call, size_t limit)
{
    for (size_t i = 0; i < MIN(call->sites.count, limit); i++) {
        struct io_row row = site_row(stacks, call, &call->sites.items[i]);
        row.cpu = call->sites.items[i].cost.cpu;
        sheet_record_row(sheet, &row.entry);
    }
}

static sp_error *find_calls(const struct report *report, const struct stacks *stacks,
                            struct idle_threads *idle, struct system_calls *calls)
{
    TRY(find_idle_threads(report, stacks, idle));
    return system_calls_query(stacks, idle->has_sample.items,
                              wants_summary(report) ? UNFOLDED_RESOURCES : 0, calls);
}

static bool has_waits(const struct system_calls *calls)
{
    vec_each (call, &calls->list)
        if (call->cost.waits)
            return true;
    return false;
}

/* A thread that is stuck throughout looks idle too, so its call is named. */
static sp_error *mention_idle_calls(struct sheet *sheet, const struct stacks *stacks,
                                    const struct idle_threads *idle)
{
    SCOPED_VEC(bool) is_active = {0};
    SCOPED(system_calls_free) struct system_calls calls = {0};
    mention_idle_threads(sheet, stacks, idle);
    vec_each (is_idle, &idle->has_sample)
        TRY(vec_push(&is_active, !*is_idle));
    if (idle->count)
        TRY(system_calls_query(stacks, is_active.items, UNFOLDED_RESOURCES, &calls));
    for (size_t i = 0; i < MIN(calls.list.count, (size_t)MENTIONED_CALLS); i++) {
        const struct call_total *call = &calls.list.items[i];
        const char *resource = call->sites.items[0].resource;
        sheet_sentence(sheet, STYLE_DIM, "Of that, %s is in %s%s%s.",
                       format_value((double)call->cost.total, stacks->type.unit).text, call->name,
                       !*resource              ? ""
                       : call->sites.count > 1 ? ", such as on "
                                               : " on ",
                       resource);
    }
    return NULL;
}

static sp_error *add_footer(struct sheet *sheet, const struct stacks *stacks,
                            const struct system_calls *calls, const struct idle_threads *idle)
{
    if (!calls->list.count)
        sheet_sentence(sheet, STYLE_NONE, "No sample was in a known system call.");
    TRY(mention_idle_calls(sheet, stacks, idle));
    if (stacks_percent(stacks, calls->unplaced) >= MINOR_PERCENT)
        sheet_sentence(
            sheet, STYLE_NONE,
            "Another %s (%.1f%%) was in the kernel or waiting, in calls that are not known.",
            format_value((double)calls->unplaced, stacks->type.unit).text,
            stacks_percent(stacks, calls->unplaced));
    if (metric_named(stacks->profile, METRIC_WALL) == SIZE_MAX)
        sheet_sentence(sheet, STYLE_DIM,
                       "This is CPU time only; sprec --wall records the waits too.");
    else if (has_waits(calls))
        sheet_caption(
            sheet,
            "Each is the mean length of a wait. A call may wait several times, or not at all.");
    return NULL;
}

static sp_error *fill_io(struct report *report)
{
    const struct stacks *stacks = &report->view->stacks;
    struct sheet *sheet = &report->sheet;
    SCOPED(idle_threads_free) struct idle_threads idle = {0};
    SCOPED(system_calls_free) struct system_calls calls = {0};
    TRY(find_calls(report, stacks, &idle, &calls));
    size_t shown = MIN(calls.list.count, section_limit(report, DEFAULT_CALLS)), more_sites = 0;
    sheet_set_keys(sheet, keys);
    begin_table(sheet, stacks, io_row, COLUMNS(columns));
    for (size_t i = 0; i < shown; i++) {
        more_sites +=
            show_call(sheet, stacks, &calls.list.items[i], part_limit(report, DEFAULT_SITES));
        record_call(sheet, stacks, &calls.list.items[i], part_limit(report, DEFAULT_SITES));
    }
    sheet_more(sheet, more_sites, "within these calls");
    sheet_more(sheet, calls.list.count - shown, "calls");
    return add_footer(sheet, stacks, &calls, &idle);
}

sp_error *mention_top_calls(struct report *report, const struct view *view)
{
    const struct stacks *stacks = &view->stacks;
    SCOPED(idle_threads_free) struct idle_threads idle = {0};
    SCOPED(system_calls_free) struct system_calls calls = {0};
    TRY(find_calls(report, stacks, &idle, &calls));
    int64_t total = 0;
    vec_each (call, &calls.list)
        total += call->cost.total;
    if (stacks_percent(stacks, total) < MENTIONED_PERCENT)
        return NULL;
    sheet_heading(&report->sheet, "%s (%.1f%%) of the %s was in system calls and page faults",
                  format_value((double)total, stacks->type.unit).text,
                  stacks_percent(stacks, total), words_for_metric(stacks).title)
        ->link = (struct view_link){"io", .metric = stacks->type.name};
    begin_table(&report->sheet, stacks, io_row, COLUMNS(columns));
    for (size_t i = 0; i < MIN(calls.list.count, (size_t)MENTIONED_CALLS); i++)
        show_call(&report->sheet, stacks, &calls.list.items[i], MENTIONED_SITES);
    return NULL;
}

static const char *metric_for_io(const char *current)
{
    return equal(current, METRIC_WALL) || equal(current, METRIC_CPU) ||
                   equal(current, METRIC_ELAPSED)
               ? NULL
               : METRIC_CPU;
}

static sp_error *check_metric(const struct stacks *stacks)
{
    if (!has_label(stacks->profile, LABEL_SYSCALL))
        return error_argument("the profile names no system calls; sprec --wall records the waits "
                              "in them, and --engine ptrace all their CPU time");
    return equal(stacks->type.unit, "nanoseconds") ? NULL
                                                   : error_usage("--io needs a metric of time");
}

const struct view_kind io_view = {"io",
                                  "I/O",
                                  "time in system calls, by call, file or peer, and calling line",
                                  fill_io,
                                  .key = 'O',
                                  .metric_for = metric_for_io,
                                  .check = check_metric};
