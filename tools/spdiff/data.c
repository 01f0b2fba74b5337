/* Machine-readable output: JSON, CSV, a pprof profile, and the data for the HTML page. */
#include "summary.h"

#include "converters/export/pprof/write.h"
#include "tools/common/records.h"
#include "tools/web/page.h"

#include <math.h>

#define CHANGE_KEYS "name,file,library,base,new,low,high,verdict"
#define FUNCTION_KEYS CHANGE_KEYS ",presence"
#define LINE_KEYS CHANGE_KEYS ",base_line,line,text"
#define KEYS_OF(measure) \
    "," measure "_base," measure "_new," measure "_low," measure "_high," measure "_verdict"
/* CSV has only rows, so each row repeats the whole-run results. */
#define SUMMARY_KEYS KEYS_OF("total") KEYS_OF("elapsed") KEYS_OF("max_rss") ",gate"
#define CALLS_KEYS KEYS_OF("calls") KEYS_OF("p50") KEYS_OF("p99")

static const char *const verdicts[] = {"noise", "increase", "decrease"};

/* A NULL change is written as empty fields. */
static void record_change(struct records *records, const struct change *change)
{
    record_real(records, change ? change->base : NAN);
    record_real(records, change ? change->new : NAN);
    record_real(records, change ? change->low : NAN);
    record_real(records, change ? change->high : NAN);
    record_text(records, change ? verdicts[change->verdict] : "");
}

static void begin_row(struct records *records, const struct row *row, const char *file,
                      const struct change *change)
{
    record_text(records, row_data_name(row));
    record_text(records, file);
    record_text(records, base_name(row->library));
    record_change(records, change);
}

static void record_measures(struct records *records, const struct diff *diff, int first, int end)
{
    for (int id = first; id < end; id++) {
        const struct measure *measure = &diff->comparison.measures[id];
        record_change(records, measure->is_known ? &measure->change : NULL);
    }
}

/* Only a comparison of timed calls has their keys. */
#define BEGIN_RECORDS(stream, diff, is_json, keys)                                   \
    records_begin(stream, is_json,                                                   \
                  (is_json)                           ? keys                         \
                  : (diff)->comparison.timed_function ? keys SUMMARY_KEYS CALLS_KEYS \
                                                      : keys SUMMARY_KEYS)

static void end_row(struct records *records, const struct diff *diff)
{
    if (records->is_json)
        return;
    record_measures(records, diff, 0, SHOWN_MEASURES);
    record_text(records, has_gate(diff) ? gate_name(diff->gate.answer) : "");
    if (diff->comparison.timed_function)
        record_measures(records, diff, MEASURE_CALLS, MEASURE_COUNT);
}

/* Writes the remaining members of an object, and closes it. */
static void put_change(FILE *stream, const char *prefix, const struct change *change)
{
    json_number(stream, prefix, "base", change->base);
    json_number(stream, ", ", "new", change->new);
    json_number(stream, ", ", "low", change->low);
    json_number(stream, ", ", "high", change->high);
    json_text(stream, ", ", "verdict", verdicts[change->verdict]);
    fputs("}", stream);
}

static void put_gate(const struct diff *diff, FILE *stream)
{
    static const char *const doubts[] = {[DOUBT_NOISE] = "noise",
                                         [DOUBT_OUTLIERS] = "odd-runs",
                                         [DOUBT_SINGLE_RUN] = "single-run",
                                         [DOUBT_OTHER_MEASURE] = "other-measure",
                                         [DOUBT_ENDING] = "ending",
                                         [DOUBT_BLIND_SPOT] = "blind-spot",
                                         [DOUBT_EMPTY] = "empty",
                                         [DOUBT_INCOMPLETE] = "incomplete",
                                         [DOUBT_UNTIMED] = "untimed",
                                         [DOUBT_TRACED] = "traced",
                                         [DOUBT_REPEATED_RUN] = "repeated-run"};
    const struct comparison *comparison = &diff->comparison;
    json_text(stream, ",\n ", "headline", comparison->measures[comparison->headline].key);
    json_text(stream, ", ", "gate", has_gate(diff) ? gate_name(diff->gate.answer) : NULL);
    json_text(stream, ", ", "doubt", doubts[diff->gate.doubt]);
    json_number(stream, ", ", "runs_needed",
                diff->gate.runs_needed > 0 ? diff->gate.runs_needed : NAN);
}

static void put_regressions(const struct diff *diff, FILE *stream)
{
    fputs(",\n \"causes\": [", stream);
    vec_each (cause, &diff->regressions) {
        json_text(stream, cause == diff->regressions.items ? "\n  {" : ",\n  {", "name",
                  row_of(diff, cause->function)->name);
        json_text(stream, ", ", "file", cause->file);
        json_number(stream, ", ", "line", (double)cause->line);
        json_text(stream, ", ", "callee",
                  cause->callee == SP_NONE ? NULL : row_of(diff, cause->callee)->name);
        json_text(stream, ", ", "syscall", cause->call.name);
        json_text(stream, ", ", "resource", cause->call.resource);
        json_text(stream, ", ", "cost", cause->kind == COST_SELF ? "self" : "inclusive");
        put_change(stream, ", ", &diff->by_function.of[cause->kind].items[cause->function]);
    }
    fputs("]", stream);
}

static void put_head(const struct diff *diff, FILE *stream)
{
    const struct comparison *comparison = &diff->comparison;
    json_begin(stream, comparison->metric);
    fprintf(stream, "\"runs\": {\"base\": %.0f, \"new\": %.0f}", comparison->sides[BASE].runs,
            comparison->sides[NEW].runs);
    if (comparison->timed_function)
        json_text(stream, ", ", "function", comparison->timed_function);
    for (int id = 0; id < (comparison->timed_function ? MEASURE_COUNT : SHOWN_MEASURES); id++) {
        const struct measure *measure = &comparison->measures[id];
        if (id == MEASURE_BLIND_SPOTS)
            continue;
        fprintf(stream, ",\n \"%s\": %s", measure->key, measure->is_known ? "" : "null");
        if (measure->is_known)
            put_change(stream, "{", &measure->change);
    }
    put_gate(diff, stream);
    put_regressions(diff, stream);
    fputs(",\n ", stream);
}

static void write_lines(const struct diff *diff, FILE *stream, bool is_json)
{
    struct records records = BEGIN_RECORDS(stream, diff, is_json, LINE_KEYS);
    for (size_t i = 0; i < diff->by_line.match.lines.count; i++) {
        const struct matched_line *line = &diff->by_line.match.lines.items[i];
        begin_row(&records, row_of(diff, line->function), line->file,
                  &diff->by_line.changes.items[i]);
        record_integer(&records, line->lines[BASE]);
        record_integer(&records, line->lines[NEW]);
        record_text(&records, line->text);
        end_row(&records, diff);
    }
}

static void write_functions(const struct diff *diff, FILE *stream, bool is_json)
{
    struct records records = BEGIN_RECORDS(stream, diff, is_json, FUNCTION_KEYS);
    for (size_t i = 0; i < diff->by_function.order.count && (!diff->rows || i < diff->rows); i++) {
        uint32_t id = diff->by_function.order.items[i];
        const struct row *row = row_of(diff, id);
        begin_row(&records, row, row->file, shown_change(&diff->by_function, id));
        record_text(&records, presence_of(&diff->comparison.functions.items[id]));
        end_row(&records, diff);
    }
}

void write_diff_data(const struct diff *diff, FILE *stream)
{
    bool is_json = diff->format == DIFF_JSON;
    if (is_json)
        put_head(diff, stream);
    (diff->by_line.changes.count ? write_lines : write_functions)(diff, stream, is_json);
    if (is_json)
        json_finish(stream, &diff->warnings);
}

sp_error *write_diff_profile(const struct diff *diff, const char *path)
{
    SCOPED_TEXT lines = {0};
    SCOPED_MEMORY string_vec comments = {0};
    describe_all(diff, &lines);
    vec_each (warning, &diff->warnings.list)
        if (!warning->is_minor)
            text_printf(&lines, "Warning: %s\n", warning->message);
    TRY(text_check(&lines));
    char *rest = lines.chars.items;
    for (const char *line; (line = next_line(&rest));)
        TRY(vec_push(&comments, line));
    return write_pprof_comparison(&diff->comparison, &comments, path);
}

sp_error *write_diff_page(struct diff *diff, const struct view_options *options,
                          const struct load_options *load, bool has_source, const char *path)
{
    enum { PROSE_WIDTH = 160 }; /* bounds the names in sentences */
    SCOPED_TEXT title = {0};
    SCOPED(sheet_free) struct sheet conclusions = {0};
    text_printf(&title, "%s against %s", diff->names[NEW], diff->names[BASE]);
    diff->rows = 0; /* the page lists them all */
    TRY(fill_diff_sheet(diff, PROSE_WIDTH, &conclusions));
    struct page_comparison changes = {
        &diff->comparison, &diff->by_function, &conclusions,
        diff->regressions.count ? diff->regressions.items->function : NO_ID, text_string(&title)};
    return write_page(&(struct page_request){.diff = &changes,
                                             .options = options,
                                             .load = load,
                                             .has_source = has_source,
                                             .warnings = &diff->warnings},
                      path);
}
