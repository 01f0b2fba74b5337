/* --history: the cost through time, and what changed. */
#include "history_sheet.h"

#include "libsample/analysis/history/steps.h"
#include "libsample/analysis/select/pattern.h"
#include "libsample/profile/conventions.h"
#include "tools/common/load_history.h"
#include "tools/common/view_options.h"

#include <math.h>

enum { DEFAULT_CHANGES = 8, DEFAULT_NOTES = 6 };

struct change_row {
    struct entry entry;
    const char *kind, *cost, *binary, *command;
    int64_t start, before, after, difference, pid;
};

static const struct field keys[] = {ENTRY_KEYS,
                                    FIELD(entry, line),
                                    FIELD(change_row, kind),
                                    FIELD(change_row, start),
                                    FIELD(change_row, before),
                                    FIELD(change_row, after),
                                    FIELD(change_row, cost),
                                    FIELD(change_row, binary),
                                    FIELD(change_row, command),
                                    FIELD(change_row, pid)};

static const struct sheet_column columns[] = {
    {"Before", COLUMN_NUMBER, AS_TOTAL, .field = FIELD(change_row, before)},
    {"After", COLUMN_NUMBER, AS_TOTAL, .field = FIELD(change_row, after)},
    {"Change", COLUMN_NUMBER, AS_CHANGE, .field = FIELD(change_row, difference)},
    {"Cost", COLUMN_WORD, AS_TEXT, .field = FIELD(change_row, cost)},
    NAME_COLUMN("Function"),
    PLACE_COLUMN("At", COLUMN_OPTIONAL),
};

static void history_sheet_free(struct history_sheet *own)
{
    cost_history_free(&own->own_history);
    bins_free(&own->bins);
    history_changes_free(&own->changes);
    vec_free(&own->is_shown);
    vec_free(&own->is_wanted);
    memory_log_free(&own->memory);
    vec_free(&own->ramps);
}

/* To a tenth of a second, where a bin is shorter than one. */
static const char *time_text(const struct history_sheet *own, int64_t time_ns)
{
    struct sheet *sheet = &own->report->sheet;
    struct formatted_range text = clock_format(time_ns, "%a %F %T");
    return (own->extent.to_ns - own->extent.from_ns) / NS_PER_S < (int64_t)own->bins.list.count
               ? sheet_printf(sheet, "%s.%d", text.text, (int)(time_ns % NS_PER_S * 10 / NS_PER_S))
               : sheet_copy(sheet, text.text);
}

static struct clock_range range_of(const struct history_sheet *own, struct window window)
{
    struct clock_range range = {own->bins.list.items[window.first].start_ns,
                                own->bins.list.items[window.end - 1].end_ns};
    /* Whole seconds are easier to read, where they lose little. */
    int64_t unit_ns = range.to_ns - range.from_ns > 60 * NS_PER_S ? NS_PER_S : NS_PER_MS;
    range.from_ns += unit_ns - range.from_ns % unit_ns;
    range.to_ns = MAX(range.to_ns - range.to_ns % unit_ns, range.from_ns + unit_ns);
    return range;
}

/* A page is for sharing, and so names no local path. */
static const char *diff_command(const struct history_sheet *own,
                                const struct history_change *change)
{
    struct report *report = own->report;
    struct view_options options = report->view->options;
    SCOPED_TEXT command = {0};
    options.filters.time = NULL;
    text_printf(&command, "spdiff --base-time %s --time %s",
                clock_range_format(range_of(own, change->windows[EARLIER])).text,
                clock_range_format(range_of(own, change->windows[LATER])).text);
    if (change->functions.count && change->functions.items[0].cost == INCLUSIVE_COST)
        text_add(&command, " --inclusive");
    if (!equal(report->view->stacks.type.name, METRIC_CPU) ||
        !equal(sp_profile_header(report->view->stacks.profile).default_metric, METRIC_CPU))
        add_option(&command, "--metric", report->view->stacks.type.name);
    add_filter_options(&command, &options);
    text_add(&command, report->medium == MEDIUM_PAGE || !report->load->operands.chars.count
                           ? " FOLDER"
                           : text_string(&report->load->operands));
    report->sheet.failed |= command.failed;
    return sheet_copy(&report->sheet, text_string(&command));
}

static void add_heading(struct history_sheet *own, const struct history_change *change,
                        size_t number)
{
    const char *when = time_text(own, own->bins.list.items[change->at].start_ns);
    bool grew = change->totals[LATER] > change->totals[EARLIER];
    struct sheet *sheet = &own->report->sheet;
    if (change->functions.count)
        sheet_heading(sheet, "%zu. %s: %s costs %s", number, when,
                      own->history->functions.items[change->functions.items[0].function].name,
                      change->functions.items[0].excess > 0 ? "more" : "less");
    else if (change->verdict == TOTAL_BY_LOAD)
        sheet_heading(sheet, "%zu. %s: %s load", number, when, grew ? "more" : "less");
    else
        sheet_heading(sheet, "%zu. %s: the total %s", number, when, grew ? "grew" : "fell");
}

static void add_total_sentence(struct history_sheet *own, const struct history_change *change)
{
    const char *unit = own->report->view->stacks.type.unit;
    const double *totals = change->totals;
    SCOPED_TEXT text = {0};
    text_printf(&text, "The total went from %s to %s per second",
                format_value(totals[EARLIER], unit).text, format_value(totals[LATER], unit).text);
    if (totals[EARLIER] >= 1)
        text_printf(&text, " (%+.0f%%)", 100 * (totals[LATER] / totals[EARLIER] - 1));
    bool grew = change->load_factor > 1;
    if (change->verdict == TOTAL_UNEXPLAINED)
        text_add(&text, ". The samples cannot tell load from a slower function");
    else if (change->verdict == TOTAL_BY_LOAD)
        text_printf(&text, ". Most %sfunctions %s together, as with %s",
                    change->functions.count ? "other " : "", grew ? "grew" : "fell",
                    grew ? "more load or a slower machine"
                         : "less load, more waiting or a faster machine");
    if (lround(change->recordings[EARLIER]) != lround(change->recordings[LATER]))
        text_printf(&text, ". The number of recordings went from %.0f to %.0f",
                    change->recordings[EARLIER], change->recordings[LATER]);
    sheet_sentence(&own->report->sheet, STYLE_NONE, "%s.", text_string(&text));
    own->report->sheet.failed |= text.failed;
}

static void add_build_sentence(struct sheet *sheet, const struct history_change *change)
{
    const char *id = change->new_binary ? strrchr(change->new_binary, ' ') : NULL;
    if (id && change->replaced_binary)
        sheet_sentence(sheet, STYLE_WARM, "The binary %.*s took the place of %.*s then.",
                       (int)(id - change->new_binary), change->new_binary,
                       (int)(strrchr(change->replaced_binary, ' ') - change->replaced_binary),
                       change->replaced_binary);
    else if (id)
        sheet_sentence(sheet, STYLE_WARM, "The binary %.*s changed then; its new build id is%s.",
                       (int)(id - change->new_binary), change->new_binary, id);
    else
        sheet_sentence(sheet, STYLE_NONE, "%s%s.",
                       change->has_binaries
                           ? "No binary changed then"
                           : "Without build ids, it is not known if a binary changed",
                       change->was_restarted ? "; a new recording began" : "");
}

/* As when a tracer begins to sample the kernel's time, or the recorder falls behind. */
static void mention_blind_spot(struct history_sheet *own, const struct history_change *change)
{
    const struct changed_function *first = change->functions.items;
    vec_each (function, &change->functions) {
        const struct row *row = &own->history->functions.items[function->function];
        if (is_bracketed(row) && first->excess * vec_last(&change->functions)->excess < 0) {
            sheet_sentence(&own->report->sheet, STYLE_WARM,
                           "Cost moved between %s and other rows, so perhaps only what the "
                           "recorder could see has changed.",
                           row->name);
            return;
        }
    }
}

static void add_change(struct history_sheet *own, const struct history_change *change,
                       size_t number)
{
    struct sheet *sheet = &own->report->sheet;
    struct clock_range after = range_of(own, change->windows[LATER]);
    struct change_row common = {
        .entry.time =
            sheet_copy(sheet, time_range_format((after.from_ns - own->origin_ns) / NS_PER_US,
                                                (after.to_ns - own->origin_ns) / NS_PER_US)
                                  .text),
        .binary = change->new_binary     ? "changed"
                  : change->has_binaries ? "same"
                                         : "unknown",
        .command = diff_command(own, change),
        .start = own->bins.list.items[change->at].start_ns};
    add_heading(own, change, number);
    add_total_sentence(own, change);
    begin_table(sheet, &own->report->view->stacks, change_row, COLUMNS(columns));
    vec_each (function, &change->functions) {
        struct change_row row = common;
        row.before = llround(function->rates[EARLIER]);
        row.after = llround(function->rates[LATER]);
        row.difference = row.after - row.before;
        row.entry =
            entry_for(kept_function(own, function->function), row.difference, row.difference);
        row.entry.line = function->line ?: row.entry.line;
        row.entry.is_line = function->line > 0;
        row.kind = "function";
        row.cost = function->cost == SELF_COST ? "self" : "inclusive";
        sheet_add_row(sheet, &row.entry);
    }
    common.kind = change->verdict == TOTAL_BY_LOAD ? "load" : "total";
    common.entry.name = change->verdict == TOTAL_BY_LOAD ? "[load]" : "[total]";
    common.before = llround(change->totals[EARLIER]);
    common.after = llround(change->totals[LATER]);
    common.entry.self = common.entry.inclusive = common.after - common.before;
    if (change->verdict != TOTAL_EXPLAINED)
        sheet_record_row(sheet, &common.entry);
    mention_blind_spot(own, change);
    add_build_sentence(sheet, change);
    sheet_sentence(sheet, STYLE_DIM, "%s", common.command)->is_command = true;
}

static int compare_ramps(const void *left, const void *right)
{
    const struct ramp *a = left, *b = right;
    return 4 * COMPARE(may_be_start_up(a), may_be_start_up(b)) +
           2 * COMPARE(b->sizes[LATER] - b->sizes[EARLIER], a->sizes[LATER] - a->sizes[EARLIER]) +
           COMPARE(a->start_us, b->start_us);
}

static void add_ramp(struct history_sheet *own, const struct ramp *ramp)
{
    struct sheet *sheet = &own->report->sheet;
    const char *kind = may_be_start_up(ramp) ? "start-up" : "memory";
    struct change_row row = {{.name = sheet_printf(sheet, "[%s]", kind)},
                             kind,
                             .start = own->origin_ns + ramp->start_us * NS_PER_US,
                             .before = llround(ramp->sizes[EARLIER]),
                             .after = llround(ramp->sizes[LATER]),
                             .pid = ramp->process->pid};
    row.entry.self = row.entry.inclusive = row.after - row.before;
    sheet_record_row(sheet, &row.entry);
    sheet_sentence(
        sheet, STYLE_NONE, "%s: the anonymous memory of %s (process %u) %s, from %s to %s in %s%s.",
        time_text(own, row.start), ramp->process->name, ramp->process->pid,
        ramp->began_earlier ? "was growing when first seen" : "began to grow",
        format_value(ramp->sizes[EARLIER], "bytes").text,
        format_value(ramp->sizes[LATER], "bytes").text,
        format_value((double)(ramp->end_us - ramp->start_us) * NS_PER_US, "nanoseconds").text,
        ramp->goes_on
            ? ", and was still growing when last seen"
            : sheet_printf(sheet, ", and then stayed level for %s",
                           format_value((double)(ramp->level_until_us - ramp->end_us) * NS_PER_US,
                                        "nanoseconds")
                               .text));
}

static int compare_incidents(const void *left, const void *right)
{
    const struct incident *a = left, *b = right;
    return COMPARE(a->start_ns, b->start_ns) ?: strcmp(a->code, b->code);
}

/* Equal incidents in adjoining intervals are one. */
static sp_error *add_incidents(struct history_sheet *own)
{
    const sp_profile *profile = own->report->view->stacks.profile;
    struct sheet *sheet = &own->report->sheet;
    SCOPED_VEC(struct incident) all = {0};
    struct incident incident;
    size_t count = 0, limit = section_limit(own->report, DEFAULT_NOTES);
    for (size_t i = 0; i < sp_profile_comment_count(profile); i++)
        if (incident_parse(sp_profile_comment(profile, i), &incident) &&
            incident.end_ns > own->extent.from_ns && incident.start_ns < own->extent.to_ns)
            TRY(vec_push(&all, incident));
    vec_sort(&all, compare_incidents);
    vec_each (next, &all) {
        struct incident *same = all.items + count;
        while (same > all.items && !equal(same[-1].code, next->code))
            same--;
        if (same > all.items && same[-1].end_ns >= next->start_ns)
            same[-1].end_ns = MAX(same[-1].end_ns, next->end_ns);
        else
            all.items[count++] = *next;
    }
    if (count)
        sheet_heading(sheet, "Incidents");
    for (size_t i = count - MIN(count, limit); i < count; i++) {
        struct incident *shown = &all.items[i];
        const char *code =
            sheet_printf(sheet, "%.*s", (int)(shown->message - shown->code - 1), shown->code);
        struct change_row row = {
            {.name = sheet_printf(sheet, "[%s]", code)}, code, .start = shown->start_ns};
        sheet_record_row(sheet, &row.entry);
        sheet_sentence(sheet, STYLE_WARM, "%s to %s: %s.", time_text(own, shown->start_ns),
                       time_text(own, shown->end_ns), shown->message);
    }
    sheet_more(sheet, count - MIN(count, limit), "before those");
    return NULL;
}

static struct formatted mean_total(const struct history_sheet *own, size_t first, size_t count)
{
    double sum = 0, seconds = 0;
    for (const struct bin *bin = own->bins.list.items + first; count--; bin++) {
        sum += bin->total * bin_seconds(bin);
        seconds += bin_seconds(bin);
    }
    return format_value(sum / seconds, own->report->view->stacks.type.unit);
}

static void add_no_change(struct history_sheet *own)
{
    struct sheet *sheet = &own->report->sheet;
    size_t count = own->bins.list.count, quarter = count / 4;
    sheet_section(sheet);
    if (count <= 2 * (size_t)MIN_STEP_SIDE) {
        sheet_sentence(sheet, STYLE_NONE, "Finding changes takes at least %d intervals.",
                       2 * MIN_STEP_SIDE + 1);
        return;
    }
    sheet_sentence(sheet, STYLE_NONE,
                   "No step of %.0f%% of the total or more stands out from the noise%s. Drift and "
                   "spikes are not sought; the total was %s per second in the first quarter, and "
                   "%s in the last.",
                   100 * MIN_CHANGE_SHARE,
                   own->is_wanted.count ? " and the load, in the matching functions" : "",
                   mean_total(own, 0, quarter).text,
                   mean_total(own, count - quarter, quarter).text);
}

static sp_error *add_findings(struct history_sheet *own)
{
    struct sheet *sheet = &own->report->sheet;
    size_t shown = 0, ramps = MIN(own->ramps.count, section_limit(own->report, DEFAULT_NOTES));
    for (size_t i = 0; i < own->changes.count; i++)
        if (own->is_shown.items[i])
            add_change(own, &own->changes.items[i], ++shown);
    if (!own->changes.count)
        add_no_change(own);
    sheet_more(sheet, own->changes.count - shown, "smaller changes");
    if (ramps)
        sheet_heading(sheet, "Memory");
    for (size_t i = 0; i < ramps; i++)
        add_ramp(own, &own->ramps.items[i]);
    sheet_more(sheet, own->ramps.count - ramps, "processes that grew");
    return add_incidents(own);
}

static sp_error *find_wanted(struct history_sheet *own, const char *text)
{
    SCOPED(pattern_free) struct pattern pattern = {0};
    bool any = false;
    TRY(pattern_compile(&pattern, text));
    vec_each (function, &own->history->functions) {
        TRY(vec_push(&own->is_wanted, pattern_matches_row(&pattern, function)));
        any |= *vec_last(&own->is_wanted);
    }
    TRY(pattern_check(&pattern));
    return any ? NULL
               : error_argument("no function that ever has 0.1%% of the total matches '%s'", text);
}

static sp_error *choose_largest(struct history_sheet *own)
{
    size_t limit = section_limit(own->report, DEFAULT_CHANGES);
    vec_each (change, &own->changes) {
        size_t larger = 0;
        vec_each (other, &own->changes)
            larger += other->size > change->size || (other->size == change->size && other < change);
        TRY(vec_push(&own->is_shown, larger < limit));
    }
    return NULL;
}

static sp_error *reduce_view(struct history_sheet *own)
{
    const struct view *view = own->report->view;
    struct view_options whole = view->options;
    own->history = &own->own_history;
    if (own->report->load->inputs.drops_timeline) {
        SCOPED_WARNINGS known = {0};
        SCOPED_PROFILE *outline = NULL;
        whole.stacks.metric = view->stacks.type.name;
        return load_history(own->report->load, &whole, &known, &own->own_history, &outline);
    }
    TRY(cost_history_set_range(&own->own_history, view->stacks.profile, whole.filters.time));
    whole.filters.time = NULL;
    if (view->options.filters.time)
        TRY(report_open_view(own->report, &whole, &view));
    return cost_history_add(&own->own_history, &view->stacks, true);
}

static sp_error *find_ramps(struct history_sheet *own)
{
    TRY(memory_log_read(own->report->view->stacks.profile, &own->memory));
    vec_each (process, &own->memory.processes)
        TRY(ramps_find(process, (own->extent.from_ns - own->origin_ns) / NS_PER_US,
                       (own->extent.to_ns - own->origin_ns) / NS_PER_US, &own->ramps));
    vec_sort(&own->ramps, compare_ramps);
    return NULL;
}

static sp_error *fill_history(struct report *report)
{
    SCOPED(history_sheet_free) struct history_sheet own = {report, .history = report->history};
    SCOPED(intervals_free) struct intervals intervals = {0};
    sheet_set_keys(&report->sheet, keys);
    report->sheet.keeps_order = true;
    warnings_mark_minor(report->warnings, "waiting"); /* the chart shows it */
    if (!own.history)
        TRY(reduce_view(&own));
    TRY(bins_build(report->history ?: &own.own_history, &own.bins));
    if (!own.bins.list.count)
        return NULL;
    if (report->request.argument)
        TRY(find_wanted(&own, report->request.argument));
    TRY(intervals_find_or_run(report->view->stacks.profile, &intervals));
    own.origin_ns = intervals.origin_ns;
    own.extent =
        (struct clock_range){own.bins.list.items[0].start_ns, vec_last(&own.bins.list)->end_ns};
    TRY(history_changes_find(own.history, &own.bins, own.is_wanted.items, &own.changes));
    TRY(choose_largest(&own));
    TRY(find_ramps(&own));
    sheet_sentence(&report->sheet, STYLE_NONE, "From %s%s to %s %s, in %s %s.",
                   time_text(&own, own.extent.from_ns),
                   clock_zone_ns(own.extent.from_ns) == clock_zone_ns(own.extent.to_ns)
                       ? ""
                       : clock_format(own.extent.from_ns, " %Z").text,
                   time_text(&own, own.extent.to_ns), clock_format(own.extent.to_ns, "%Z").text,
                   format_value((double)own.history->slices.count, "").text,
                   own.history->is_cut              ? "parts"
                   : own.history->slices.count == 1 ? "interval"
                                                    : "intervals");
    TRY(add_history_chart(&own));
    return add_findings(&own);
}

static sp_error *check_history(const struct stacks *stacks)
{
    SCOPED(intervals_free) struct intervals intervals = {0};
    return history_find_intervals(stacks, &intervals);
}

static const char *metric_for_history(const char *current)
{
    return is_level_metric_name(current) ? METRIC_CPU : NULL;
}

const struct view_kind history_view = {
    "history",
    "History",
    "cost and memory on a clock, and when they changed; of all functions, or the matching ones",
    fill_history,
    .argument = MAY_TAKE_FUNCTIONS,
    .key = 'h',
    .metric_for = metric_for_history,
    .is_on_clock = true,
    .check = check_history};
