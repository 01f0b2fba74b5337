/* --info: how the profile was made, and how far to trust it. */
#include "report.h"

#include "libsample/analysis/report/info.h"
#include "tools/common/advice.h"

enum { USUAL_VARIANTS = 3, USUAL_BINARIES = 10 };

static void write_records(const struct report *report, const struct info *info)
{
    struct records records = report_records(report, ROW_KEYS ",value,number");
    vec_each (row, &info->rows) {
        record_row(&records, &(struct row){.name = row->key, .library = ""}, "", 0, 0);
        record_text(&records, row->value);
        record_real(&records, row->number);
    }
    records_end(&records);
}

static void write_entry(const struct report *report, const char *key, const char *value)
{
    if (*value)
        print_line(&report->terminal, STYLE_NONE, "%-15s %s", key, value);
}

static void write_sheet(const struct report *report, const struct info *info)
{
    vec_each (row, &info->rows) {
        write_entry(report, row->key, row->value);
        if (row->unlisted)
            print_line(&report->terminal, STYLE_DIM, "%-15s %zu more; -n 0 shows all.", "",
                       row->unlisted);
    }
    SCOPED_TEXT text = {0};
    vec_each (warning, &report->view.warnings.list)
        write_entry(report, "warning", advised_warning(&text, warning));
    if (!report->view.warnings.list.count)
        write_entry(report, "warnings", "none");
}

sp_error *show_info(struct report *report)
{
    SCOPED_INFO info = {0};
    struct info_limits limits = {report_limit(report, USUAL_VARIANTS),
                                 report_limit(report, USUAL_BINARIES)};
    TRY(info_query(&report->view, limits, &info));
    report_begin(report);
    (report->format == FORMAT_TEXT ? write_sheet : write_records)(report, &info);
    return NULL;
}
