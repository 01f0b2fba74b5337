/* --locks: each contended lock, with the lines that waited and what its holder did. */
#include "locks.h"

#include "libsample/analysis/timeline/locks.h"
#include "libsample/profile/conventions.h"

enum { DEFAULT_LOCKS = 10, DEFAULT_PARTS = 5, MENTIONED_PARTS = 2 };

struct lock_row {
    struct entry entry;
    const char *relation, *lock, *kind, *state, *activity;
    int64_t pid, threads, address;
};

static const struct field keys[] = {ENTRY_KEYS,
                                    FIELD(entry, line),
                                    FIELD(lock_row, relation),
                                    FIELD(lock_row, lock),
                                    FIELD(lock_row, kind),
                                    FIELD(lock_row, pid),
                                    FIELD(lock_row, threads),
                                    FIELD(lock_row, state),
                                    FIELD(lock_row, address)};

static const struct sheet_column columns[] = {
    COST_COLUMNS("Time", COLUMN_NUMBER, COLUMN_NUMBER, self),
    NAME_COLUMN(NULL),
    PLACE_COLUMN("At", COLUMN_WORD),
    {"State", COLUMN_WORD, AS_TEXT, FIELD(lock_row, activity), .needs_values = true},
};

static struct lock_row row_of(const struct lock *lock, const char *relation, struct entry entry)
{
    return (struct lock_row){entry,
                             relation,
                             lock->name,
                             lock->kind,
                             .pid = lock->pid,
                             .threads = (int64_t)lock->threads,
                             .address = (int64_t)lock->address};
}

/* Returns how many parts were left out. */
static size_t add_parts(struct sheet *sheet, const struct lock *lock, bool holds, size_t limit)
{
    const lock_part_vec *parts = holds ? &lock->holders : &lock->waiters;
    sheet_begin_table(sheet, (struct sheet_table){COLUMNS(columns),
                                                  sizeof(struct lock_row),
                                                  holds ? "Holder was in" : "Waited in",
                                                  {METRIC_WALL, "nanoseconds"},
                                                  .whole = (double)lock->lost});
    for (size_t i = 0; i < MIN(parts->count, limit); i++) {
        const struct lock_part *part = &parts->items[i];
        int64_t value = llround(part->value);
        struct lock_row row =
            row_of(lock, holds ? "holder" : "waiter",
                   (struct entry){part->row, .file = part->file, .line = part->line, .self = value,
                                  .inclusive = value, .is_line = true});
        row.state = part->state;
        row.activity = *part->wait_target
                           ? sheet_printf(sheet, "%s on %s", part->state, part->wait_target)
                           : part->state;
        sheet_add_row(sheet, &row.entry);
    }
    return parts->count - MIN(parts->count, limit);
}

static struct block *add_heading(struct sheet *sheet, const struct stacks *stacks,
                                 const struct lock *lock)
{
    const char *place = lock->pid       ? sheet_printf(sheet, " in process %" PRId64, lock->pid)
                        : lock->address ? sheet_printf(sheet, " at 0x%" PRIx64, lock->address)
                                        : "";
    const char *kind = equal(lock->kind, lock->name) ? "interpreter lock" : lock->kind;
    return sheet_heading(sheet, "%s (%s%s): %s (%.1f%%) lost by %zu thread%s", lock->name, kind,
                         place, format_value((double)lock->lost, "nanoseconds").text,
                         stacks_percent(stacks, lock->lost), lock->threads,
                         lock->threads == 1 ? "" : "s");
}

static void add_lock(struct report *report, const struct lock *lock)
{
    struct sheet *sheet = &report->sheet;
    struct lock_row row =
        row_of(lock, "lock",
               (struct entry){.name = lock->name, .self = lock->lost, .inclusive = lock->lost});
    add_heading(sheet, &report->view->stacks, lock);
    sheet_record_row(sheet, &row.entry);
    sheet_more(sheet, add_parts(sheet, lock, false, part_limit(report, DEFAULT_PARTS)), "");
    sheet_more(sheet, add_parts(sheet, lock, true, part_limit(report, DEFAULT_PARTS)), "");
}

static void add_footer(struct report *report, const struct locks *locks, size_t shown)
{
    struct sheet *sheet = &report->sheet;
    if (!locks->were_recorded)
        sheet_sentence(
            sheet, STYLE_NONE,
            "Locks are not recorded here: the profile has no labels on its waits, as after "
            "spmerge --drop-labels.");
    else if (!locks->list.count)
        sheet_sentence(
            sheet, STYLE_NONE,
            "No thread was seen asleep on a lock in memory; locks on files are not listed.");
    sheet_more(sheet, locks->list.count - shown, "locks");
    if (locks->list.count && !profile_has_timeline(report->view->stacks.profile))
        sheet_sentence(sheet, STYLE_DIM,
                       "The profile has no timeline, so what the holders did is not known.");
    if (locks->idle)
        sheet_sentence(
            sheet, STYLE_DIM,
            "%s at condition variables, barriers and other non-lock futexes is left out; "
            "--by-label lock has it.",
            format_value((double)locks->idle, "nanoseconds").text);
}

/* A holder counts even if the filters select only its waiters. */
static sp_error *find_locks(struct report *report, const struct view *wall, struct locks *locks)
{
    const struct filters *filters = &report->view->options.filters;
    struct view_options wider = {
        {METRIC_WALL, .no_inlines = report->view->options.stacks.no_inlines},
        {.hide = filters->hide, .time = filters->time, .mine = filters->mine}};
    const struct view *all = wall;
    if (filters_pick_samples(filters))
        TRY(report_open_view(report, &wider, &all));
    return locks_query(&wall->stacks, &all->stacks, report->warnings, locks);
}

static sp_error *fill_locks(struct report *report)
{
    SCOPED(locks_free) struct locks locks = {0};
    TRY(find_locks(report, report->view, &locks));
    size_t shown = MIN(locks.list.count, section_limit(report, DEFAULT_LOCKS));
    sheet_set_keys(&report->sheet, keys);
    for (size_t i = 0; i < shown; i++)
        add_lock(report, &locks.list.items[i]);
    add_footer(report, &locks, shown);
    return NULL;
}

sp_error *mention_top_lock(struct report *report, const struct view *wall)
{
    SCOPED(locks_free) struct locks locks = {0};
    TRY(find_locks(report, wall, &locks));
    const struct lock *lock = locks.list.items;
    if (!locks.list.count || stacks_percent(&wall->stacks, lock->lost) < MINOR_PERCENT)
        return NULL;
    add_heading(&report->sheet, &wall->stacks, lock)->link = (struct view_link){.view = "locks"};
    add_parts(&report->sheet, lock, false, MENTIONED_PARTS);
    add_parts(&report->sheet, lock, true, MENTIONED_PARTS);
    return NULL;
}

static const char *metric_for_locks(const char *current)
{
    (void)current;
    return METRIC_WALL;
}

static sp_error *check_metric(const struct stacks *stacks)
{
    if (metric_named(stacks->profile, METRIC_WALL) == SIZE_MAX)
        return error_argument("the profile has no waits, so no locks; record with sprec --wall");
    return stacks->kind == METRIC_KIND_WALL ? NULL : error_usage("--locks needs the metric wall");
}

const struct view_kind locks_view = {"locks",
                                     "Locks",
                                     "contended locks and their holders, after sprec --wall",
                                     fill_locks,
                                     .key = 'L',
                                     .metric_for = metric_for_locks,
                                     .check = check_metric};
