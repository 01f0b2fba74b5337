/* --overview: the short answer to the question that the recording was made for. */
#include "bursts.h"
#include "calls.h"
#include "io.h"
#include "locks.h"

#include "libsample/analysis/report/labels.h"
#include "libsample/profile/conventions.h"

enum { DEFAULT_LINES = 4, DEFAULT_COMMANDS = 4, MAX_SOURCE_WIDTH = 60 };

struct answer_row {
    struct entry entry;
    const char *metric, *text;
};

static const struct field keys[] = {ENTRY_KEYS, FIELD(entry, line), FIELD(answer_row, metric),
                                    FIELD(answer_row, text)};

static const struct sheet_column line_columns[] = {
    COST_COLUMNS("Total", COLUMN_NUMBER, COLUMN_NUMBER, self),
    NAME_COLUMN("Function (with libraries)"),
    PLACE_COLUMN("At", COLUMN_WORD),
    {"Source", COLUMN_OPTIONAL, AS_TEXT, FIELD(answer_row, text), .needs_values = true},
};

static const struct sheet_column command_columns[] = {
    COST_COLUMNS("Total", COLUMN_NUMBER, COLUMN_NUMBER, self),
    {"Command", COLUMN_COMMAND, AS_TEXT, .field = FIELD(entry, name)},
};

static size_t limit_of(const struct report *report, size_t default_rows)
{
    return report->request.rows == ROWS_NOT_GIVEN ? default_rows : row_limit(report, default_rows);
}

static sp_error *open_metric(struct report *report, const char *metric, bool mine,
                             const struct view **view)
{
    struct view_options options = report->view->options;
    options.stacks.metric = metric;
    options.filters.mine |= mine;
    return report_open_view(report, &options, view);
}

static int compare_by_self(const void *left, const void *right)
{
    const struct line_total *a = left, *b = right;
    return 4 * COMPARE(llabs(b->total.self), llabs(a->total.self)) + 2 * COMPARE(a->row, b->row) +
           COMPARE(a->line, b->line);
}

static sp_error *add_line(struct report *report, const struct stacks *stacks,
                          const struct line_total *line)
{
    const struct source_text *source;
    TRY(sources_get(report->sources, line->file, &source));
    const char *text =
        source->has_changed ? "" : skip_blanks(source_line(source, line->line) ?: "");
    int size = (int)bytes_within(text, MAX_SOURCE_WIDTH);
    struct answer_row row = {
        {&stacks->rows.items[line->row], NULL, line->file, line->line, line->total.self,
         line->total.inclusive, .style = style_for_cost(stacks, line->total.self), .is_line = true},
        stacks->type.name,
        sheet_printf(&report->sheet, "%.*s%s", size, text, text[size] ? "..." : "")};
    sheet_add_row(&report->sheet, &row.entry);
    return NULL;
}

/* Such as a library's own worker threads. */
static sp_error *mention_foreign_code(struct report *report, const struct stacks *stacks)
{
    enum { NOTABLE_PERCENT = 10 };
    const struct selection *selection = &stacks->selection;
    SCOPED_MEMORY int64_t *by_mapping = NULL;
    TRY(allocate(by_mapping, sp_profile_mapping_count(stacks->profile) + 1));
    sp_mapping_id largest = 0;
    for (size_t i = 0; i < sp_profile_sample_count(stacks->profile); i++) {
        sp_sample sample = original_sample(selection, i);
        uint32_t selected = selected_index(selection, i);
        if (selected == NO_ID || selected_sample(selection, selected).depth || !sample.depth)
            continue;
        sp_mapping_id mapping = sp_profile_location(stacks->profile, sample.stack[0]).mapping;
        if (mapping == SP_NONE)
            continue;
        by_mapping[mapping] += MAX(sample.values[stacks->metric], 0);
        largest = by_mapping[mapping] > by_mapping[largest] ? mapping : largest;
    }
    double percent = stacks_percent(stacks, by_mapping[largest]);
    if (percent >= NOTABLE_PERCENT)
        sheet_sentence(&report->sheet, STYLE_DIM,
                       "%.0f%% is in %s, with none of your code above it.", percent,
                       base_name(mapping_path(stacks->profile, largest)));
    return NULL;
}

/* The user's own costliest lines, each with the cost of the libraries that it calls. */
static sp_error *add_lines(struct report *report, const char *metric)
{
    const struct view *view;
    SCOPED_MEMORY line_total_vec lines = {0};
    SCOPED_TEXT total = {0};
    TRY(open_metric(report, metric, true, &view));
    TRY(totals_by_line(&view->stacks, &lines));
    vec_sort(&lines, compare_by_self);
    describe_total(&total, &view->stacks);
    sheet_heading(&report->sheet, "%s", text_string(&total))->link =
        (struct view_link){"flat", .metric = view->stacks.type.name};
    begin_table(&report->sheet, &view->stacks, answer_row, COLUMNS(line_columns));
    for (size_t i = 0;
         i < MIN(lines.count, limit_of(report, DEFAULT_LINES)) && lines.items[i].total.self; i++)
        TRY(add_line(report, &view->stacks, &lines.items[i]));
    TRY(mention_foreign_code(report, &view->stacks));
    add_metric_notes(&report->sheet, &view->stacks);
    return text_check(&total);
}

static sp_error *add_command(struct report *report, const struct label_group *command)
{
    SCOPED_TEXT match = {0};
    add_label_match(&match, command);
    struct answer_row row = {{.name = command->value,
                              .self = command->total,
                              .inclusive = command->total,
                              .match = text_string(&match)},
                             .metric = METRIC_ELAPSED};
    sheet_add_row(&report->sheet, &row.entry);
    return text_check(&match);
}

/* In a build or a pipeline, the job to shorten matters more than its lines. */
static sp_error *add_commands(struct report *report)
{
    const struct stacks *path = &report->view->stacks;
    SCOPED(label_groups_free) struct label_groups commands = {0};
    if (!succeeded(labels_query(path, LABEL_COMMAND, &commands)))
        return NULL;
    size_t count = 0;
    double unknown = 0;
    vec_each (command, &commands.rows)
        if (!command->key)
            unknown = stacks_percent(path, command->total);
        else if (stacks_percent(path, command->total) >= MINOR_PERCENT)
            commands.rows.items[count++] = *command;
    if (count < 2)
        return NULL;
    sheet_heading(&report->sheet, "The commands that the run waited for")->link =
        (struct view_link){"by-label", LABEL_COMMAND, METRIC_ELAPSED};
    begin_table(&report->sheet, path, answer_row, COLUMNS(command_columns));
    for (size_t i = 0; i < MIN(count, limit_of(report, DEFAULT_COMMANDS)); i++)
        TRY(add_command(report, &commands.rows.items[i]));
    if (unknown >= MINOR_PERCENT)
        sheet_sentence(&report->sheet, STYLE_DIM,
                       "For %.0f%% of the time, the command is not known.", unknown);
    return NULL;
}

static sp_error *add_heap(struct report *report)
{
    static const char *const metrics[] = {METRIC_PEAK_SPACE, METRIC_INUSE_SPACE,
                                          METRIC_ALLOC_OBJECTS};
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        if (metric_named(report->view->stacks.profile, metrics[i]) != SIZE_MAX)
            TRY(add_lines(report, metrics[i]));
    return NULL;
}

static sp_error *fill_overview(struct report *report)
{
    const struct stacks *stacks = &report->view->stacks;
    sheet_set_keys(&report->sheet, keys);
    if (stacks->kind == METRIC_KIND_HEAP)
        return add_heap(report);
    if (stacks->kind == METRIC_KIND_ELAPSED)
        TRY(add_commands(report));
    TRY(add_lines(report, stacks->type.name));
    TRY(mention_large_burst(report, stacks));
    /* The rest have other keys, which scripts get from --io and --locks. */
    if (report->medium == MEDIUM_DATA)
        return NULL;
    if (!filters_are_set(&report->view->options.filters))
        TRY(mention_timed_calls(&report->sheet, stacks));
    TRY(mention_top_calls(report, report->view));
    if (stacks->kind == METRIC_KIND_OTHER || metric_named(stacks->profile, METRIC_WALL) == SIZE_MAX)
        return NULL;
    const struct view *wall;
    TRY(open_metric(report, METRIC_WALL, false, &wall));
    return mention_top_lock(report, wall);
}

/* A sum over all threads does not say what to shorten. */
static const char *metric_for_overview(const char *current)
{
    return equal(current, METRIC_WALL) ? METRIC_ELAPSED : NULL;
}

const struct view_kind overview_view = {
    "overview",
    "Overview",
    "the short answer: your costliest lines, and any top call, lock or burst",
    fill_overview,
    .key = 'o',
    .metric_for = metric_for_overview,
    .covers_all_metrics = true};
