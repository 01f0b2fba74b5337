/* --info: how the profile was made, and how far to trust it. */
#include "report.h"

#include "libsample/analysis/report/info.h"
#include "tools/common/advice.h"

enum { DEFAULT_VARIANTS = 3, DEFAULT_BINARIES = 10, KEY_WIDTH = 15 };

static void write_records(const struct report *report, const struct info *info)
{
    struct records records = report_records(report, ROW_KEYS ",value,number");
    vec_each (row, &info->rows) {
        record_row(&records, &(struct row){.name = row->key, .library = ""}, "", 0, 0);
        record_text(&records, row->value);
        record_real(&records, row->number);
    }
}

static void write_entry(const struct report *report, const char *key, const char *value)
{
    if (*value)
        print_indented(&report->terminal, KEY_WIDTH + 1, STYLE_NONE, "%-*s %s", KEY_WIDTH, key,
                       value);
}

static void write_sheet(const struct report *report, const struct info *info)
{
    vec_each (row, &info->rows) {
        write_entry(report, row->key, row->value);
        if (row->unlisted)
            print_line(&report->terminal, STYLE_DIM, "%*s %zu more; -n 0 shows all.", KEY_WIDTH, "",
                       row->unlisted);
    }
    SCOPED_TEXT text = {0};
    vec_each (warning, &report->view.warnings.list) {
        write_entry(report, "warning", warning_headline(&text, warning));
        const char *detail;
        for (size_t i = 0; (detail = warning_detail(&text, warning, i)); i++)
            write_entry(report, "", detail);
    }
    if (!report->view.warnings.list.count)
        write_entry(report, "warnings", "none");
}

sp_error *show_info(struct report *report)
{
    SCOPED(info_free) struct info info = {0};
    struct info_limits limits = {report_limit(report, DEFAULT_VARIANTS),
                                 report_limit(report, DEFAULT_BINARIES)};
    TRY(info_query(&report->view, limits, &info));
    report_begin(report);
    (report->format == FORMAT_TEXT ? write_sheet : write_records)(report, &info);
    return NULL;
}
