/* --by-label: the total, split by thread, process, state or any other label. */
#include "live_tables.h"
#include "report.h"

#include "libsample/analysis/report/labels.h"
#include "libsample/profile/runs.h"

struct group_row {
    struct entry entry;
    const char *comm;
    int64_t running, runnable, sleeping, disk, unknown;
};

static const struct field keys[] = {ENTRY_KEYS,
                                    FIELD(group_row, comm),
                                    FIELD(group_row, running),
                                    FIELD(group_row, runnable),
                                    FIELD(group_row, sleeping),
                                    FIELD(group_row, disk),
                                    FIELD(group_row, unknown)};

/* clang-format off */
#define STATE_COLUMN(state) {#state, COLUMN_NUMBER, AS_ROW_SHARE, FIELD(group_row, state), .needs_values = true}
/* clang-format on */

static const struct sheet_column columns[] = {
    COST_COLUMNS("Total", COLUMN_NUMBER, COLUMN_NUMBER, self),
    STATE_COLUMN(running),
    STATE_COLUMN(runnable),
    STATE_COLUMN(sleeping),
    STATE_COLUMN(disk),
    STATE_COLUMN(unknown),
    {NULL, COLUMN_COMMAND, AS_TEXT, .field = FIELD(entry, name)},
    {"Name", COLUMN_WORD, AS_TEXT, FIELD(group_row, comm), .needs_values = true},
};

const struct column_list group_columns = COLUMNS(columns);

static const char *files_of_run(struct report *report, const char *run)
{
    const struct inputs *inputs = &report->load->inputs;
    uint32_t id = interner_find(&inputs->runs, run, strlen(run));
    if (id == NO_ID || report->medium == MEDIUM_PAGE)
        return "";
    struct run_files files = inputs->files_of_runs.items[id];
    return files.count == 1
               ? files.first
               : sheet_printf(&report->sheet, "%s and %zu more", files.first, files.count - 1);
}

static sp_error *add_group(struct report *report, const struct label_groups *groups,
                           const struct label_group *group)
{
    static const int64_t no_states[STATE_NAME_COUNT];
    const int64_t *states = groups->has_states ? group->by_state : no_states;
    SCOPED_TEXT match = {0};
    add_label_match(&match, group);
    struct group_row row = {{.name = group->value,
                             .self = group->total,
                             .inclusive = group->total,
                             .match = match.chars.items},
                            groups->has_names ? group->name
                            : equal(report->request.argument, LABEL_RUN)
                                ? files_of_run(report, group->value)
                                : "",
                            states[0],
                            states[1],
                            states[2],
                            states[3],
                            states[4]};
    sheet_add_row(&report->sheet, &row.entry);
    return text_check(&match);
}

static sp_error *fill_labels(struct report *report)
{
    SCOPED(label_groups_free) struct label_groups groups = {0};
    TRY(labels_query(&report->view->stacks, report->request.argument, &groups));
    size_t shown = MIN(groups.rows.count, row_limit(report, DEFAULT_ROWS));
    sheet_set_keys(&report->sheet, keys);
    report->sheet.key_count -= groups.has_states ? 0 : STATE_NAME_COUNT;
    begin_table(&report->sheet, &report->view->stacks, group_row, group_columns,
                .subject = report->request.argument);
    for (size_t i = 0; i < shown; i++)
        TRY(add_group(report, &groups, &groups.rows.items[i]));
    sheet_more(&report->sheet, groups.rows.count - shown, "");
    return NULL;
}

const struct view_kind labels_view = {
    "by-label", "Groups",
    "the total by thread, process, command, comm, state, run or another label", fill_labels,
    .argument = TAKES_LABEL};
