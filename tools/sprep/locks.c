/* --locks: each contended lock, with the lines that waited and what its holder did. */
#include "report.h"

#include "libsample/analysis/select/units.h"
#include "libsample/analysis/timeline/locks.h"

enum { DEFAULT_LOCKS = 10, PARTS_SHOWN = 5 };

static void record_lock(struct records *records, const char *relation, const struct lock *lock,
                        const struct lock_part *part)
{
    record_row(records, part->row, part->file, llround(part->value), llround(part->value));
    record_integer(records, part->line);
    record_text(records, relation);
    record_text(records, lock->name);
    record_text(records, lock->kind);
    record_integer(records, lock->pid);
    record_integer(records, (int64_t)lock->threads);
    record_text(records, part->state);
    record_integer(records, (int64_t)lock->address);
}

static void write_records(const struct report *report, const struct locks *locks, size_t shown)
{
    struct records records =
        report_records(report, ROW_KEYS ",line,relation,lock,kind,pid,threads,state,address");
    for (const struct lock *lock = locks->list.items; shown--; lock++) {
        struct row row = {.name = lock->name, .library = ""};
        record_lock(&records, "lock", lock,
                    &(struct lock_part){&row, "", 0, "", .value = (double)lock->lost});
        vec_each (part, &lock->waiters)
            record_lock(&records, "waiter", lock, part);
        vec_each (part, &lock->holders)
            record_lock(&records, "holder", lock, part);
    }
}

static sp_error *write_parts(const struct report *report, const struct lock *lock, bool holds)
{
    const lock_part_vec *parts = holds ? &lock->holders : &lock->waiters;
    const struct column columns[] = {{"Time", COLUMN_NUMBER},
                                     {"share", COLUMN_NUMBER},
                                     {holds ? "Holder was in" : "Waited in", COLUMN_NAME},
                                     {"At", COLUMN_WORD},
                                     {holds ? "State" : NULL, COLUMN_WORD}};
    SCOPED_TABLE(table, columns);
    size_t shown = MIN(parts->count, report->rows ? (size_t)PARTS_SHOWN : SIZE_MAX);
    for (size_t i = 0; i < shown; i++) {
        const struct lock_part *part = &parts->items[i];
        table_row(&table, STYLE_NONE);
        table_cell(&table, "%s", format_value(part->value, "nanoseconds").text);
        table_cell(&table, "%.1f%%", 100 * part->value / (double)lock->lost);
        table_name(&table, 0, part->row->name);
        table_place(&table, part->file, part->line, part->row->library);
        table_cell(&table, "%s%s%s", part->state, *part->wait_target ? " on " : "",
                   part->wait_target);
    }
    TRY(table_print(&table, &report->terminal));
    report_more(report, parts->count - shown, "");
    return NULL;
}

static sp_error *write_lock(const struct report *report, const struct lock *lock)
{
    char process[40] = "";
    if (lock->pid)
        snprintf(process, sizeof process, " in process %" PRId64, lock->pid);
    else if (lock->address)
        snprintf(process, sizeof process, " at 0x%" PRIx64, lock->address);
    fputc('\n', report->terminal.stream);
    print_line(&report->terminal, STYLE_BOLD, "%s (%s%s): %s (%.1f%%) lost by %zu thread%s",
               lock->name, lock->kind, process,
               format_value((double)lock->lost, "nanoseconds").text,
               stacks_percent(&report->view.stacks, lock->lost), lock->threads,
               lock->threads == 1 ? "" : "s");
    TRY(write_parts(report, lock, false));
    return lock->holders.count ? write_parts(report, lock, true) : NULL;
}

static void write_footer(const struct report *report, const struct locks *locks, size_t shown)
{
    const struct terminal *terminal = &report->terminal;
    if (!locks->were_recorded)
        print_line(terminal, STYLE_NONE,
                   "Locks are not recorded here: the profile has no labels on its waits, as after "
                   "spmerge --drop-labels.");
    else if (!locks->list.count)
        print_line(terminal, STYLE_NONE,
                   "No thread was seen asleep on a lock in memory; locks on files are not listed.");
    report_more(report, locks->list.count - shown, " locks");
    if (locks->list.count && !profile_has_timeline(report->view.stacks.profile))
        print_line(terminal, STYLE_DIM,
                   "The profile has no timeline, so what the holders did is not known.");
    if (locks->idle)
        print_line(terminal, STYLE_DIM,
                   "%s at condition variables, barriers and other non-lock futexes is left out; "
                   "--by-label lock has it.",
                   format_value((double)locks->idle, "nanoseconds").text);
}

static sp_error *check_metric(const struct stacks *stacks)
{
    size_t column;
    if (!succeeded(sp_profile_find_metric(stacks->profile, METRIC_WALL, &column)))
        return error_argument("the profile has no waits, so no locks; record with sprec --wall");
    return column == stacks->metric ? NULL : error_usage("--locks needs the metric wall");
}

sp_error *show_locks(struct report *report, const struct view_options *options)
{
    const struct stacks *stacks = &report->view.stacks;
    SCOPED(view_free) struct view all = {0};
    SCOPED(locks_free) struct locks locks = {0};
    struct view_options wider = {options->stacks,
                                 {.hide = options->filters.hide,
                                  .time = options->filters.time,
                                  .mine = options->filters.mine}};
    TRY(check_metric(stacks));
    TRY(view_open(&all, stacks->profile, &wider));
    TRY(locks_query(stacks, &all.stacks, &report->view.warnings, &locks));
    size_t shown = MIN(locks.list.count, report_limit(report, DEFAULT_LOCKS));
    report_begin(report);
    if (report->format != FORMAT_TEXT) {
        write_records(report, &locks, shown);
        return NULL;
    }
    for (size_t i = 0; i < shown; i++)
        TRY(write_lock(report, &locks.list.items[i]));
    write_footer(report, &locks, shown);
    return NULL;
}
