/* --info: how the profile was made, and how far to trust it. */
#include "report.h"

#include "libsample/analysis/units.h"
#include "libsample/profile/conventions.h"
#include "libsample/profile/facts.h"
#include "tools/common/advice.h"

#include <math.h>
#include <time.h>

struct sheet {
    const struct report *report;
    struct records records;
};

/* `number` is the exact value, or NAN. */
static void add_measure(struct sheet *sheet, const char *key, const char *value, double number)
{
    if (!value || !*value)
        return;
    if (!sheet->records.stream)
        return print_line(&sheet->report->terminal, STYLE_NONE, "%-15s %s", key, value);
    record_row(&sheet->records, &(struct row){.name = key, .library = ""}, "", 0, 0);
    record_text(&sheet->records, value);
    record_real(&sheet->records, number);
}

static void add_entry(struct sheet *sheet, const char *key, const char *value)
{
    add_measure(sheet, key, value, NAN);
}

/* Runs may differ in it. */
static sp_error *add_values_of(struct sheet *sheet, const sp_profile *profile, enum fact_id id)
{
    const char *key = fact_kind_of(id)->key;
    SCOPED(interner_free) struct interner values = {0};
    TRY(fact_variants(profile, id, &values));
    size_t shown = MIN(values.keys.count, report_limit(sheet->report, 3));
    for (size_t i = 0; i < shown; i++) {
        const char *rest = interned(&values, i);
        uint64_t number;
        bool is_number = parse_decimal(&rest, &number) && !*rest;
        add_measure(sheet, key, interned(&values, i), is_number ? (double)number : NAN);
    }
    if (shown < values.keys.count && !sheet->records.stream)
        print_line(&sheet->report->terminal, STYLE_DIM, "%-15s %zu more; -n 0 shows all.", "",
                   values.keys.count - shown);
    return NULL;
}

static sp_error *add_facts(struct sheet *sheet, const sp_profile *profile)
{
    struct facts facts = facts_of_profile(profile);
    for (enum fact_id id = 0; id < FACT_OTHER; id++) {
        const struct fact_kind *kind = fact_kind_of(id);
        if (!facts.of[id].text || id == FACT_RUNS || id == FACT_EXACT)
            continue;
        if (kind->rule == FACT_AGREES)
            TRY(add_values_of(sheet, profile, id));
        else
            add_measure(sheet, kind->key, format_value(facts.of[id].number, kind->unit).text,
                        facts.of[id].number);
    }
    struct fact fact;
    for (size_t i = 0; i < sp_profile_comment_count(profile); i++) {
        const char *comment = sp_profile_comment(profile, i);
        if (!fact_parse(comment, &fact) && *comment != '#' && !equal(comment, FORMAT_COMMENT))
            add_entry(sheet, "comment", comment);
    }
    return NULL;
}

static void add_mappings(struct sheet *sheet, const sp_profile *profile)
{
    size_t count = sp_profile_mapping_count(profile),
           shown = MIN(count, report_limit(sheet->report, 10));
    SCOPED_TEXT line = {0};
    for (sp_mapping_id id = 0; id < shown; id++) {
        sp_mapping mapping = sp_profile_mapping(profile, id);
        text_cut(&line, 0);
        text_printf(&line, "%s (%s%s%s)", mapping.file,
                    mapping.flags & SP_HAS_LINES       ? "names and lines"
                    : mapping.flags & SP_HAS_FUNCTIONS ? "no lines"
                                                       : "not symbolized",
                    *mapping.build_id ? "; build id " : "", mapping.build_id);
        add_entry(sheet, "binary", *mapping.file ? text_string(&line) : NULL);
    }
    add_entry(sheet, "more binaries",
              shown < count ? format_value((double)(count - shown), "").text : NULL);
}

sp_error *show_info(struct report *report)
{
    const struct stacks *stacks = &report->view.stacks;
    const sp_profile *profile = stacks->profile;
    SCOPED_TEXT text = {0};
    report_begin(report);
    struct sheet sheet = {report, report->format == FORMAT_TEXT
                                      ? (struct records){0}
                                      : report_records(report, ROW_KEYS ",value,number")};
    struct tm start;
    char date[64] = "";
    time_t seconds = sp_profile_header(profile).time_ns / NS_PER_S;
    if (seconds && gmtime_r(&seconds, &start))
        strftime(date, sizeof date, "%F %T UTC", &start);
    add_entry(&sheet, "recorded", date);
    add_measure(&sheet, "runs", format_value((double)report->view.runs, "").text,
                (double)report->view.runs);
    TRY(add_facts(&sheet, profile));
    for (size_t i = 0; i < sp_profile_metric_count(profile); i++) {
        int64_t total;
        sp_metric metric = sp_profile_metric(profile, i);
        TRY(sp_profile_total(profile, i, &total));
        text_printf(&text, "%s: %s%s", metric.name, format_value((double)total, metric.unit).text,
                    i == stacks->metric ? " (shown)" : "");
        add_measure(&sheet, "metric", text_string(&text), (double)total);
        text_cut(&text, 0);
    }
    TRY(list_label_keys(profile, &text));
    add_entry(&sheet, "labels", text_string(&text));
    add_mappings(&sheet, profile);
    add_entry(&sheet, "source", sp_profile_source_count(profile) ? "embedded" : NULL);
    text_cut(&text, 0);
    text_printf(&text, "a share of 10%% is good to %.1f points, and one of 50%% to %.1f",
                stacks_share_error(stacks, stacks->total / 10, stacks->variance / 10),
                stacks_share_error(stacks, stacks->total / 2, stacks->variance / 2));
    add_entry(&sheet, "precision",
              stacks->precision == PRECISION_SAMPLED ? text_string(&text)
              : stacks->precision == PRECISION_EXACT
                  ? "exact counts"
                  : "not known: the profile does not count its samples");
    if (sheet.records.stream) {
        records_end(&sheet.records);
        return NULL;
    }
    vec_each (warning, &report->view.warnings.list)
        add_entry(&sheet, "warning", advised_warning(&text, warning));
    add_entry(&sheet, "warnings", report->view.warnings.list.count ? NULL : "none");
    return NULL;
}
