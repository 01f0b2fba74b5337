/* The comparison as data: JSON, CSV, and a page. */
#include "diff.h"

#include "converters/html/page.h"
#include "libsample/base/output.h"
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
    bool is_json = diff->format == DIFF_JSON, by_line = diff->by_line.changes.count;
    if (is_json)
        write_total(diff, stream);
    struct records records = records_begin(
        stream, is_json, by_line ? CHANGE_KEYS ",base_line,line,text" : CHANGE_KEYS ",presence");
    for (size_t i = 0; by_line && i < diff->by_line.match.lines.count; i++) {
        const struct matched_line *line = &diff->by_line.match.lines.items[i];
        record_change(&records, &diff->comparison.functions.items[line->function].row, line->file,
                      &diff->by_line.changes.items[i]);
        record_integer(&records, line->lines[BASE]);
        record_integer(&records, line->lines[NEW]);
        record_text(&records, line->text);
    }
    for (size_t i = 0;
         !by_line && i < diff->by_function.order.count && (!diff->rows || i < diff->rows); i++) {
        uint32_t id = diff->by_function.order.items[i];
        const struct row *row = &diff->comparison.functions.items[id].row;
        record_change(&records, row, row->file, &diff->by_function.changes.items[id]);
        record_text(&records, diff_presence(diff, id));
    }
    records_end(&records);
    if (is_json)
        json_finish(stream, &diff->warnings);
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
        &export,
        &(struct page_comparison){&diff->comparison, diff->by_function.changes.items,
                                  diff->inclusive},
        output.stream);
    SCOPED_MEMORY string_vec embedded = export.embedded_files;
    TRY(error);
    TRY(output_commit(&output));
    say_embedded(&embedded);
    return NULL;
}
