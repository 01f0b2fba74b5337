/* --info: how the profile was made, and how far to trust it. */
#include "report.h"

#include "libsample/analysis/report/info.h"
#include "tools/common/advice.h"

enum { DEFAULT_VARIANTS = 3, DEFAULT_BINARIES = 10 };

struct fact_row {
    struct entry entry;
    const char *value;
    double number;
};

static const struct field keys[] = {ENTRY_KEYS, FIELD(fact_row, value), FIELD(fact_row, number)};

static void add_term(struct sheet *sheet, const char *term, const char *text)
{
    sheet_sentence(sheet, STYLE_NONE, "%s", text)->term = sheet_copy(sheet, term);
}

static void add_warnings(struct sheet *sheet, const struct warnings *warnings)
{
    SCOPED_TEXT text = {0};
    vec_each (warning, &warnings->list) {
        add_term(sheet, "warning", warning_headline(&text, warning));
        const char *detail;
        for (size_t i = 0; (detail = warning_detail(&text, warning, i)); i++)
            add_term(sheet, "", detail);
    }
    if (!warnings->list.count)
        add_term(sheet, "warnings", "none");
}

static sp_error *fill_info(struct report *report)
{
    struct sheet *sheet = &report->sheet;
    SCOPED(info_free) struct info info = {0};
    struct info_limits limits = {row_limit(report, DEFAULT_VARIANTS),
                                 row_limit(report, DEFAULT_BINARIES)};
    TRY(info_query(report->view, limits, &info));
    sheet_set_keys(sheet, keys);
    vec_each (fact, &info.rows) {
        struct fact_row row = {{.name = fact->key}, fact->value, fact->number};
        sheet_record_row(sheet, &row.entry);
        add_term(sheet, fact->key, fact->value);
        if (fact->unlisted)
            sheet_omission(sheet, "%zu more", fact->unlisted)->term = "";
    }
    add_warnings(sheet, &report->view->warnings);
    return NULL;
}

const struct view_kind info_view = {
    "info", "Info", "how the profile was made, and its warnings with their remedies", fill_info,
    .key = 'I'};
