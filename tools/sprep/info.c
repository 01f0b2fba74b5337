/* --info: how the profile was made, and how far to trust it. */
#include "report.h"

#include "libsample/analysis/units.h"
#include "libsample/profile/conventions.h"

#include <time.h>

struct sheet {
    const struct report *report;
    struct records records;
};

static void add_entry(struct sheet *sheet, const char *key, const char *value)
{
    if (!value || !*value)
        return;
    if (!sheet->records.stream)
        return print_line(&sheet->report->terminal, STYLE_NONE, "%-15s %s", key, value);
    record_row(&sheet->records, &(struct row){.name = key, .library = ""}, "", 0, 0);
    record_text(&sheet->records, value);
}

static void add_facts(struct sheet *sheet, const sp_profile *profile)
{
    static const char *const words[] = {"command", "engine", "rate.asked", "rate.delivered"};
    static const char *const sums[] = {"elapsed",   "user",      "system",  "lost",
                                       "throttled", "truncated", "unnamed", "assumed"};
    enum { TIMES = 3 };
    for (size_t i = 0; i < COUNT_OF(words); i++)
        add_entry(sheet, words[i], fact_first(profile, words[i]));
    for (size_t i = 0; i < COUNT_OF(sums); i++)
        if (fact_first(profile, sums[i]))
            add_entry(sheet, sums[i],
                      format_value(fact_sum(profile, sums[i]), i < TIMES ? "ns" : "").text);
    struct fact fact;
    for (size_t i = 0; i < sp_profile_comment_count(profile); i++) {
        const char *comment = sp_profile_comment(profile, i);
        if (!fact_parse(comment, &fact) && *comment != '#' && !equal(comment, FORMAT_COMMENT))
            add_entry(sheet, "comment", comment);
    }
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
                                      : report_records(report, ROW_KEYS ",value")};
    struct tm start;
    char date[64] = "";
    time_t seconds = sp_profile_header(profile).time_ns / NS_PER_S;
    if (seconds && gmtime_r(&seconds, &start))
        strftime(date, sizeof date, "%F %T UTC", &start);
    add_entry(&sheet, "recorded", date);
    add_entry(&sheet, "runs", format_value((double)report->view.runs, "").text);
    add_facts(&sheet, profile);
    for (size_t i = 0; i < sp_profile_metric_count(profile); i++) {
        int64_t total;
        sp_metric metric = sp_profile_metric(profile, i);
        TRY(sp_profile_total(profile, i, &total));
        text_printf(&text, "%s: %s%s", metric.name, format_value((double)total, metric.unit).text,
                    i == stacks->metric ? " (shown)" : "");
        add_entry(&sheet, "metric", text_string(&text));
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
        add_entry(&sheet, "warning", warning->message);
    add_entry(&sheet, "warnings", report->view.warnings.list.count ? NULL : "none");
    return NULL;
}
