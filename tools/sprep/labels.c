/* --by-label: the total, split by thread, process, state or run. */
#include "report.h"

#include "libsample/analysis/labels.h"

enum { USUAL_ROWS = 25 };

sp_error *show_by_label(struct report *report, const char *key)
{
    const struct stacks *stacks = &report->view.stacks;
    SCOPED_LABEL_GROUPS groups = {0};
    TRY(labels_query(stacks, key, &groups));
    size_t limit = report_limit(report, USUAL_ROWS), shown = MIN(groups.rows.count, limit);
    report_begin(report);
    if (report->format != FORMAT_TEXT) {
        struct records records = report_records(report, ROW_KEYS ",comm");
        for (size_t i = 0; i < shown; i++) {
            record_row(&records, &(struct row){.name = groups.rows.items[i].value, .library = ""},
                       "", groups.rows.items[i].total, groups.rows.items[i].total);
            record_text(&records, groups.has_names ? groups.rows.items[i].name : "");
        }
        records_end(&records);
        return NULL;
    }
    const struct column columns[] = {{"Total", COLUMN_NUMBER},
                                     {"share", COLUMN_NUMBER},
                                     {key, COLUMN_NAME},
                                     {groups.has_names ? "Name" : NULL, COLUMN_WORD}};
    SCOPED_TABLE(table, columns);
    for (size_t i = 0; i < shown; i++) {
        table_row(&table, STYLE_NONE);
        table_share(&table, stacks, groups.rows.items[i].total);
        table_name(&table, 0, groups.rows.items[i].value);
        table_name(&table, 0, groups.rows.items[i].name);
    }
    TRY(table_print(&table, &report->terminal));
    if (shown < groups.rows.count)
        print_line(&report->terminal, STYLE_DIM, "%zu more; -n 0 shows all.",
                   groups.rows.count - shown);
    return NULL;
}
