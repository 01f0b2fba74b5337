#include "slow_calls.h"

#include "libsample/analysis/calls/tail.h"
#include "libsample/analysis/select/time_range.h"
#include "libsample/profile/conventions.h"
#include "tools/common/shorten.h"

#define DEFAULT_SLOWEST_PERCENT 1.0
enum { DEFAULT_CAUSES = 5, DEFAULT_SITES = 3, DEFAULT_SINGLES = 5 };
enum { NAME_IN_PATH = 40 };
/* The shares of the tail from which it is said to be mostly, and only, preemption. */
#define MOSTLY 0.5
#define ONLY 0.9

struct cause_row {
    struct entry entry;
    int64_t error, typical;
    const char *detail;
};

static const struct sheet_column cause_columns[] = {
    {"Extra", COLUMN_NUMBER, AS_CHANGE, .field = FIELD(entry, self)},
    {"+/-", COLUMN_NUMBER, AS_AMOUNT, .field = FIELD(cause_row, error)},
    {"share", COLUMN_SECONDARY, AS_SHARE, .field = FIELD(entry, self)},
    {"Typical", COLUMN_DETAIL, AS_AMOUNT, FIELD(cause_row, typical), .needs_values = true},
    NAME_COLUMN("Function"),
    PLACE_COLUMN("At", COLUMN_WORD),
    {"Doing", COLUMN_COMMAND, AS_TEXT, .field = FIELD(cause_row, detail)},
};

struct single_row {
    struct entry entry;
    int64_t running, runnable, waiting;
    const char *thread, *one_of_runs, *option;
};

static const struct sheet_column single_columns[] = {
    {"Own time", COLUMN_NUMBER, AS_TOTAL, .field = FIELD(entry, self)},
    {"Running", COLUMN_DETAIL, AS_AMOUNT, FIELD(single_row, running), .needs_values = true},
    {"Waiting", COLUMN_DETAIL, AS_AMOUNT, FIELD(single_row, waiting), .needs_values = true},
    {"For a CPU", COLUMN_SECONDARY, AS_AMOUNT, FIELD(single_row, runnable), .needs_values = true},
    {"Mostly in", COLUMN_NAME, AS_TEXT, FIELD(entry, name), .needs_values = true},
    {"Thread", COLUMN_OPTIONAL, AS_TEXT, .field = FIELD(single_row, thread)},
    {"Run", COLUMN_OPTIONAL, AS_TEXT, FIELD(single_row, one_of_runs), .needs_values = true},
    {"Zoom in with", COLUMN_WORD, AS_TEXT, .field = FIELD(single_row, option)},
};

static struct formatted duration(double time_ns)
{
    return format_value(round(time_ns), "nanoseconds");
}

static double difference_of(const struct tail *tail)
{
    return mean_time(&tail->sums[SLOW], CALL_OWN_TIME) -
           mean_time(&tail->sums[TYPICAL], CALL_OWN_TIME);
}

static bool is_notable(const struct tail *tail, const struct tail_cost *cost)
{
    return extra_time(cost) > extra_time_error(cost) &&
           100 * extra_time(cost) >= MINOR_PERCENT * difference_of(tail);
}

static struct cause_row row_of(const struct tail_cost *cost, const struct row *function)
{
    int64_t extra = llround(extra_time(cost));
    return (struct cause_row){function ? entry_for(function, extra, extra)
                                       : (struct entry){.name = FRAME_UNSAMPLED, .self = extra},
                              llround(extra_time_error(cost)),
                              .typical = llround(cost->time[TYPICAL])};
}

static struct cause_row site_row(const struct stacks *stacks, const struct tail_site *site)
{
    const struct frame *frame = site->frame;
    struct cause_row row = row_of(&site->cost, frame ? &stacks->rows.items[frame->row] : NULL);
    row.entry.file = frame ? frame->file : NULL;
    row.entry.line = frame ? frame->line : 0;
    row.entry.is_line = frame;
    row.detail = site->detail;
    return row;
}

/* A cause has a row for its sum, and below that a row for each main line. */
static void add_cause(struct report *report, const struct tail *tail,
                      const struct tail_cause *cause)
{
    struct cause_row first = site_row(tail->stacks, cause->sites.items);
    size_t shown = 1;
    while (shown < MIN(cause->sites.count, part_limit(report, DEFAULT_SITES)) &&
           is_notable(tail, &cause->sites.items[shown].cost))
        shown++;
    bool is_one_line = shown == 1 && first.entry.function == cause->row &&
                       is_notable(tail, &cause->sites.items->cost);
    struct cause_row sum = is_one_line ? first : row_of(&cause->cost, cause->row);
    sum.entry.style = style_for_share(100 * extra_time(&cause->cost) / difference_of(tail));
    sheet_show_row(&report->sheet, &sum.entry);
    for (size_t i = 0; !is_one_line && i < shown; i++) {
        struct cause_row row = site_row(tail->stacks, &cause->sites.items[i]);
        row.entry.indent = 2;
        sheet_show_row(&report->sheet, &row.entry);
    }
}

/* With few samples in typical calls, the telling function may be further in than the cause. */
static sp_error *add_path(struct sheet *sheet, const struct tail *tail, const struct row *cause)
{
    SCOPED_MEMORY id_vec path = {0};
    SCOPED_TEXT names = {0};
    size_t count = 0;
    TRY(tail_main_path(tail, cause, &path));
    vec_each (id, &path) {
        const struct row *row = &tail->stacks->rows.items[*id];
        if (!has_real_name(row) || !equal(row->library, cause->library) ||
            (id > path.items && *id == id[-1]))
            continue;
        text_add(&names, count++ ? " > " : "");
        add_shortened(&names, row->name, NAME_IN_PATH);
    }
    if (count > 2)
        sheet_sentence(sheet, STYLE_NONE, "Top call path: %s", text_string(&names));
    return text_check(&names);
}

static sp_error *add_causes(struct report *report, const struct tail *tail, const char **main_cause)
{
    struct sheet *sheet = &report->sheet;
    size_t notable = 0, limit = section_limit(report, DEFAULT_CAUSES);
    double explained = 0;
    const struct row *first = NULL;
    sheet_begin_table(sheet, (struct sheet_table){COLUMNS(cause_columns), sizeof(struct cause_row),
                                                  .metric = tail->stacks->type,
                                                  .whole = difference_of(tail)});
    vec_each (cause, &tail->causes) {
        if (!is_notable(tail, &cause->cost))
            continue;
        first = notable ? first : cause->row;
        if (!notable)
            *main_cause = cause->row ? row_data_name(cause->row) : FRAME_UNSAMPLED;
        if (notable++ < limit)
            add_cause(report, tail, cause);
        explained += extra_time(&cause->cost);
    }
    sheet_more(sheet, notable - MIN(notable, limit), "causes");
    if (first)
        TRY(add_path(sheet, tail, first));
    if (notable)
        sheet_caption(sheet,
                      "Extra is a slow call's time beyond a typical one's; +/- is its sampling "
                      "error (95%% confidence).");
    if (explained < MOSTLY * difference_of(tail))
        sheet_sentence(
            sheet, STYLE_WARM,
            "%s of the difference is not known: no %sfunction stands out from the sampling "
            "error. Record for longer, or with a higher -F.",
            notable ? "Most" : "The cause", notable ? "other " : "");
    return NULL;
}

/* The code's own tail may be too small to matter beside it. */
static void mention_preemption(struct sheet *sheet, const struct tail *tail,
                               call_batch_vec *batches)
{
    batches_sort(batches, CALL_ELAPSED);
    double share = share_of_preemption(batches, DEFAULT_SLOWEST_PERCENT),
           excess = batches_quantile(batches, CALL_ELAPSED, 1 - DEFAULT_SLOWEST_PERCENT / 200) -
                    batches_quantile(batches, CALL_ELAPSED, 0.5);
    if (share < MOSTLY)
        return;
    bool is_all = share >= ONLY && difference_of(tail) < (1 - ONLY) * excess;
    sheet_sentence(
        sheet, STYLE_WARM,
        "By elapsed time, the tail is %s preemption: %.0f%% of it is waiting for a CPU. %s",
        is_all ? "only" : "mostly", 100 * share,
        is_all ? "More CPUs or less load would shorten it, and faster code would not."
               : "The rest is explained here, by own time.");
}

static sp_error *add_comparison(struct report *report, const struct tail *tail, const char **cause)
{
    const struct batch_sums *slow = &tail->sums[SLOW], *typical = &tail->sums[TYPICAL];
    if (!typical->calls) {
        sheet_sentence(&report->sheet, STYLE_NONE,
                       "No call was faster, so there is none to compare with.");
        return NULL;
    }
    double running = (double)slow->running_ns / (double)slow->calls -
                     (double)typical->running_ns / (double)typical->calls;
    sheet_sentence(
        &report->sheet, STYLE_NONE,
        "Their own time is %s on average, and a typical call's %s: %s running, %s waiting.",
        duration(mean_time(slow, CALL_OWN_TIME)).text,
        duration(mean_time(typical, CALL_OWN_TIME)).text,
        format_change(round(running), "nanoseconds").text,
        format_change(round(difference_of(tail) - running), "nanoseconds").text);
    return add_causes(report, tail, cause);
}

static sp_error *add_single(struct report *report, const struct tail *tail,
                            const struct lanes *lanes, const struct call_batch *call)
{
    const struct stacks *stacks = tail->stacks;
    struct sheet *sheet = &report->sheet;
    const struct row *cause;
    struct lane lane;
    lane_identify(stacks, call->sample, &lane);
    TRY(tail_cause_of_call(tail, lanes, call, &cause));
    struct formatted_range range = time_range_format(
        stacks_label(stacks, call->sample, LABEL_CALL_START).number / NS_PER_US,
        stacks_label(stacks, call->sample, LABEL_CALL_END).number / NS_PER_US + 1);
    struct single_row row = {cause ? entry_for(cause, 0, 0) : (struct entry){0},
                             call->sums.running_ns,
                             call->sums.runnable_ns,
                             call->sums.waiting_ns,
                             sheet_printf(sheet, "%s %" PRId64, lane.comm, lane.tid),
                             report->view->runs > 1 ? lane.run : "",
                             sheet_printf(sheet, "--time %s", range.text)};
    row.entry.self = llround(mean_time(&call->sums, CALL_OWN_TIME));
    row.entry.time = range.text;
    row.entry.match = sheet_printf(sheet, "tid=%" PRId64, lane.tid);
    sheet_show_row(sheet, &row.entry);
    return NULL;
}

/* Only the very slowest calls are kept singly. */
static sp_error *add_singles(struct report *report, const struct tail *tail,
                             call_batch_vec *batches)
{
    const struct stacks *stacks = tail->stacks;
    SCOPED(lanes_free) struct lanes lanes = {0};
    SCOPED_WARNINGS ignored = {0};
    size_t shown = 0;
    batches_sort(batches, CALL_OWN_TIME);
    for (size_t i = batches->count; i-- > 0 && shown < row_limit(report, DEFAULT_SINGLES);) {
        const struct call_batch *batch = &batches->items[i];
        if (batch->class_ns > tail->ranges[SLOW].to_ns || batch->sums.unseen ||
            batch->sums.recursive)
            continue;
        if (!stacks_label(stacks, batch->sample, LABEL_CALL_START).key)
            break;
        if (!shown++) {
            succeeded(lanes_build(stacks, &ignored, &lanes));
            sheet_heading(&report->sheet, "The slowest single calls");
            sheet_begin_table(&report->sheet, (struct sheet_table){COLUMNS(single_columns),
                                                                   sizeof(struct single_row),
                                                                   .metric = stacks->type});
        }
        TRY(add_single(report, tail, &lanes, batch));
    }
    return NULL;
}

sp_error *add_slow_calls(struct report *report, const struct stacks *all,
                         struct timed_function *shown, bool is_chosen, const char **cause)
{
    SCOPED(timed_functions_free) timed_function_vec functions = {0};
    SCOPED_MEMORY call_class_vec classes = {0};
    SCOPED(tail_free) struct tail tail = {0};
    TRY(batches_list_classes(&shown->batches, &classes));
    TRY(timed_functions_find(all, &functions));
    struct timed_function *function = timed_function_named(&functions, shown->name);
    if (!classes.count || !function)
        return NULL;
    struct class_range slow = {
        slowest_threshold(&classes, is_chosen ? 100 : DEFAULT_SLOWEST_PERCENT),
        classes.items[0].time_ns};
    TRY(tail_explain(all, function, slow, &tail));
    struct batch_sums sums = sum_of_batches(&function->batches);
    int64_t calls = tail.sums[SLOW].calls;
    sheet_heading(
        &report->sheet, "Why %s %s call%s (%.1f%%) %s slow", is_chosen ? "these" : "the slowest",
        format_value((double)calls, "count").text, calls == 1 ? "" : "s",
        100 * (double)calls / (double)(sums.calls - sums.recursive), calls == 1 ? "is" : "are");
    if (!is_chosen)
        mention_preemption(&report->sheet, &tail, &function->batches);
    TRY(add_comparison(report, &tail, cause));
    return report->medium == MEDIUM_DATA ? NULL : add_singles(report, &tail, &function->batches);
}
