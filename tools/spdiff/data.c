/* The comparison as data: JSON, CSV, a profile for pprof, and a page. */
#include "diff.h"

#include "converters/html/page.h"
#include "libsample/base/output.h"
#include "libsample/profile/copy.h"
#include "tools/common/advice.h"
#include "tools/common/messages.h"
#include "tools/common/records.h"

#include <math.h>

#define CHANGE_KEYS "name,file,library,base,new,low,high,verdict"

static const char *const verdicts[] = {"noise", "increase", "decrease"};

const char *diff_presence(const struct diff *diff, uint32_t function)
{
    const bool *is_in = diff->comparison.functions.items[function].is_in;
    return !is_in[BASE] ? "added" : !is_in[NEW] ? "removed" : "";
}

static void record_change(struct records *records, const struct row *row, const char *file,
                          const struct change *change)
{
    record_text(records, row->name);
    record_text(records, file);
    record_text(records, base_name(row->library));
    double values[] = {change->base, change->new, change->low, change->high};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        record_real(records, values[i]);
    record_text(records, verdicts[change->verdict]);
}

static void write_total(const struct diff *diff, FILE *stream)
{
    const struct change *total = diff_total(diff);
    const char *keys[] = {"\"total\": {\"base\": ", ", \"new\": ", ", \"low\": ", ", \"high\": "};
    double values[] = {total->base, total->new, total->low, total->high};
    json_begin(stream, diff->comparison.metric);
    fprintf(stream, "\"runs\": {\"base\": %.0f, \"new\": %.0f},\n ",
            diff->comparison.sides[BASE].shape.runs, diff->comparison.sides[NEW].shape.runs);
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        fputs(keys[i], stream);
        json_real(stream, values[i]);
    }
    fprintf(stream, ", \"verdict\": \"%s\"},\n ", verdicts[total->verdict]);
}

void write_for_programs(const struct diff *diff, FILE *stream)
{
    bool is_json = diff->format == DIFF_JSON, by_line = diff->line_changes.count;
    if (is_json)
        write_total(diff, stream);
    struct records records = records_begin(
        stream, is_json, by_line ? CHANGE_KEYS ",base_line,line,text" : CHANGE_KEYS ",presence");
    for (size_t i = 0; by_line && i < diff->lines.lines.count; i++) {
        const struct matched_line *line = &diff->lines.lines.items[i];
        record_change(&records, &diff->comparison.functions.items[line->function].row, line->file,
                      &diff->line_changes.items[i]);
        record_integer(&records, line->lines[BASE]);
        record_integer(&records, line->lines[NEW]);
        record_text(&records, line->text);
    }
    for (size_t i = 0; !by_line && i < diff->order.count && (!diff->rows || i < diff->rows); i++) {
        uint32_t id = diff->order.items[i];
        const struct row *row = &diff->comparison.functions.items[id].row;
        record_change(&records, row, row->file, &diff->changes.items[id]);
        record_text(&records, diff_presence(diff, id));
    }
    records_end(&records);
    if (is_json)
        json_finish(stream, &diff->warnings);
}

/* As pprof -diff_base makes one: the base's samples are negative, and labelled. */
sp_error *write_diff_profile(const struct diff *diff, const char *path)
{
    static const sp_label base_label = {.key = "pprof::base", .text = "true"};
    const struct comparison *comparison = &diff->comparison;
    SCOPED_PROFILE *profile = NULL;
    TRY(sp_profile_new(&profile));
    TRY(sp_profile_add_metric(profile, comparison->metric.name, comparison->metric.unit));
    TRY(sp_profile_set_header(profile, &(sp_header){.default_metric = comparison->metric.name}));
    each_profile (entry, comparison) {
        SCOPED_COPIER copier = {.extra_label = side == BASE ? &base_label : NULL};
        TRY(copier_start(&copier, entry->profile, profile));
        /* Rounding the running sum keeps small counts from all rounding away. */
        double sum = 0,
               factor = (side == BASE ? -1 : 1) * entry->scale / comparison->sides[side].shape.runs;
        for (size_t i = 0; i < entry->stacks.sample_count; i++) {
            sp_sample sample = sp_profile_sample(entry->profile, i);
            double before = round(sum);
            sum += factor * (double)sample.values[entry->stacks.metric];
            if (fabs(sum) >= 0x1p62)
                return error_limit("a sum overflows 64 bits");
            sample.values = &(int64_t){(int64_t)(round(sum) - before)};
            TRY(copy_sample(&copier, sample));
        }
    }
    return sp_profile_write(profile, path);
}

sp_error *write_diff_page(struct diff *diff, const struct source_paths *paths, const char *path)
{
    const struct compared_profile *first = diff->comparison.sides[NEW].profiles.items;
    SCOPED_SOURCES sources = {.profile = first->profile, .paths = paths};
    SCOPED_TEXT title = {0};
    SCOPED_OUTPUT output = {0};
    text_printf(&title, "%s against %s. ", diff->names[NEW], diff->names[BASE]);
    describe_total(diff, &title);
    struct export export = {.stacks = &first->stacks,
                            .title = text_string(&title),
                            .warnings = &diff->warnings,
                            .word_warning = advised_warning,
                            .sources = paths ? &sources : NULL};
    TRY(output_open(&output, path));
    sp_error *error = write_html_comparison(
        &export, &(struct page_comparison){&diff->comparison, diff->changes.items, diff->inclusive},
        output.stream);
    SCOPED_MEMORY string_vec embedded = export.embedded_files;
    TRY(error);
    TRY(output_commit(&output));
    say_embedded(&embedded);
    return NULL;
}
