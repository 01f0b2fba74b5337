/* --by-label: the total, split by thread, process, state or run. */
#include "report.h"

#include "libsample/analysis/report/labels.h"

static void write_records(const struct report *report, const struct label_groups *groups,
                          size_t shown)
{
    struct records records = report_records(
        report, groups->has_states ? ROW_KEYS ",comm,running,runnable,sleeping,disk,unknown"
                                   : ROW_KEYS ",comm");
    for (size_t i = 0; i < shown; i++) {
        const struct label_group *group = &groups->rows.items[i];
        record_row(&records, &(struct row){.name = group->value, .library = ""}, "", group->total,
                   group->total);
        record_text(&records, groups->has_names ? group->name : "");
        for (size_t state = 0; groups->has_states && state < STATE_NAME_COUNT; state++)
            record_integer(&records, group->by_state[state]);
    }
}

static sp_error *write_table(const struct report *report, const char *key,
                             const struct label_groups *groups, size_t shown)
{
    static const char *const states[STATE_NAME_COUNT] = {STATE_NAMES};
    enum { FIRST_STATE = 2 };
    struct column columns[FIRST_STATE + STATE_NAME_COUNT + 2] = {
        {"Total", COLUMN_NUMBER},
        {"share", COLUMN_NUMBER},
        [FIRST_STATE + STATE_NAME_COUNT] = {key, COLUMN_COMMAND},
        {groups->has_names ? "Name" : NULL, COLUMN_WORD}};
    for (size_t i = 0; groups->has_states && i < shown; i++)
        for (size_t state = 0; state < STATE_NAME_COUNT; state++)
            if (groups->rows.items[i].by_state[state])
                columns[FIRST_STATE + state] = (struct column){states[state], COLUMN_NUMBER};
    SCOPED_TABLE(table, columns);
    for (size_t i = 0; i < shown; i++) {
        const struct label_group *group = &groups->rows.items[i];
        table_row(&table, STYLE_NONE);
        table_share(&table, &report->view.stacks, group->total);
        for (size_t state = 0; state < STATE_NAME_COUNT; state++)
            if (group->by_state[state] && group->total)
                table_cell(&table, "%.1f%%",
                           100.0 * (double)group->by_state[state] / (double)group->total);
            else
                table_name(&table, 0, "");
        table_name(&table, 0, group->value);
        table_name(&table, 0, group->name);
    }
    return table_print(&table, &report->terminal);
}

sp_error *show_by_label(struct report *report, const char *key)
{
    SCOPED(label_groups_free) struct label_groups groups = {0};
    TRY(labels_query(&report->view.stacks, key, &groups));
    size_t limit = report_limit(report, DEFAULT_ROWS), shown = MIN(groups.rows.count, limit);
    report_begin(report);
    if (report->format != FORMAT_TEXT) {
        write_records(report, &groups, shown);
        return NULL;
    }
    TRY(write_table(report, key, &groups, shown));
    report_more(report, groups.rows.count - shown, "");
    return NULL;
}
