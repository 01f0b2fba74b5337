#include "report.h"

#include "live_tables.h"

#include "libsample/analysis/quality/path_basis.h"
#include "libsample/profile/conventions.h"
#include "tools/common/interval_files.h"

/* How many times the default a front end can afford if the reader can scroll. */
enum { SCROLLING_FACTOR = 4 };

/* The moments of more intervals take gigabytes. A history then reads the files again. */
enum { MAX_TIMED_INTERVALS = 500 };

sp_error *find_inputs_for_view(const struct command_line *line, const struct view_kind *kind,
                               struct load_options *load, struct view_options *options)
{
    struct inputs *inputs = &load->inputs;
    inputs->are_on_clock = kind->is_on_clock;
    TRY(find_operands(line, load, &options->filters.time));
    inputs->drops_timeline = inputs->paths.count > MAX_TIMED_INTERVALS && !kind->needs_times &&
                             !options->filters.time && interval_name_start(inputs->paths.items[0]);
    return NULL;
}

sp_error *warn_of_dropped_timeline(struct warnings *warnings, const struct load_options *load)
{
    return load->inputs.drops_timeline
               ? warn(warnings, "timeline-dropped",
                      "the timeline of over %d intervals is left out; start with --time to have it",
                      MAX_TIMED_INTERVALS)
               : NULL;
}

bool view_applies(const struct view_kind *kind, const struct stacks *stacks)
{
    return (!kind->needs_times || profile_has_timeline(stacks->profile)) &&
           (!kind->check || succeeded(kind->check(stacks)));
}

int granularity_of(const struct view_request *request)
{
    return request->kind->granularity ? (int)request->kind->granularity : request->granularity;
}

const char *own_metric(const struct view_kind *kind, const sp_profile *profile, const char *current)
{
    const char *metric = kind->metric_for ? kind->metric_for(current) : NULL;
    return metric && metric_named(profile, metric) != SIZE_MAX ? metric : NULL;
}

void prefer_metric(const struct view_kind *kind, const sp_profile *profile,
                   struct view_options *options)
{
    size_t by_default;
    if (options->stacks.metric || !succeeded(sp_profile_find_metric(profile, NULL, &by_default)))
        return;
    options->stacks.metric = own_metric(kind, profile, sp_profile_metric(profile, by_default).name);
    /* A slow call may be one that waits. */
    if (!options->stacks.metric && options->filters.slowest > 0 &&
        metric_named(profile, METRIC_WALL) != SIZE_MAX)
        options->stacks.metric = METRIC_WALL;
}

static bool differs_only_in_metric(const struct view *view, const struct view_options *options)
{
    const struct filters *a = &view->options.filters, *b = &options->filters;
    return a->focus == b->focus && a->ignore == b->ignore && a->hide == b->hide &&
           a->show == b->show && a->tag_focus == b->tag_focus && a->tag_ignore == b->tag_ignore &&
           a->time == b->time && a->mine == b->mine && a->slowest == b->slowest &&
           view->options.stacks.granularity == options->stacks.granularity &&
           view->options.stacks.no_inlines == options->stacks.no_inlines;
}

sp_error *report_open_view(struct report *report, const struct view_options *options,
                           const struct view **view)
{
    const struct view *similar =
        differs_only_in_metric(report->view, options) ? report->view : NULL;
    vec_each (other, &report->other_views)
        similar = differs_only_in_metric(*other, options) ? *other : similar;
    const sp_profile *profile = report->view->stacks.profile;
    size_t metric;
    TRY(sp_profile_find_metric(profile, options->stacks.metric, &metric));
    TRY(vec_push(&report->other_views, NULL));
    struct view **opened = vec_last(&report->other_views);
    TRY(allocate(*opened, 1));
    *view = *opened;
    return similar ? view_open_metric(*opened, similar, metric)
                   : view_open(*opened, profile, options);
}

/* Whether the blocks from `first` on are more than empty tables and their explanations. */
static bool says_anything(const struct sheet *sheet, size_t first)
{
    for (size_t i = first; i < sheet->blocks.count; i++) {
        const struct block *block = &sheet->blocks.items[i];
        if (table_row_count(&block->table) || (*block->text && block->style != STYLE_DIM))
            return true;
    }
    return false;
}

sp_error *report_fill(struct report *report)
{
    const struct view_kind *kind = report->request.kind;
    if (kind->check)
        TRY(kind->check(&report->view->stacks));
    struct view_options options = report->view->options;
    options.stacks.granularity = granularity_of(&report->request);
    if (options.stacks.granularity != report->view->options.stacks.granularity)
        TRY(report_open_view(report, &options, &report->view));
    size_t first = report->sheet.blocks.count;
    TRY(kind->fill(report));
    if (!says_anything(&report->sheet, first)) {
        report->sheet.blocks.count = first;
        sheet_sentence(&report->sheet, STYLE_NONE, "There are no samples to show.");
    }
    return sheet_check(&report->sheet);
}

void report_free(struct report *report)
{
    sheet_free(&report->sheet);
    vec_each (view, &report->other_views) {
        if (*view)
            view_free(*view);
        free(*view);
    }
    vec_free(&report->other_views);
}

void add_metric_notes(struct sheet *sheet, const struct stacks *stacks)
{
    struct path_basis basis = path_basis_of(stacks);
    double shared = stacks_percent(stacks, basis.shared);
    if (basis.known + basis.guessed > 0)
        sheet_sentence(sheet, STYLE_DIM, "%s %.0f%% of it is guessed.",
                       words_for_metric(stacks).meaning, stacks_percent(stacks, basis.guessed));
    else if (stacks->kind == METRIC_KIND_HEAP)
        sheet_sentence(sheet, STYLE_DIM, "%s", words_for_metric(stacks).meaning);
    if (shared >= MINOR_PERCENT)
        sheet_sentence(sheet, STYLE_DIM,
                       "For %.0f%% of the time there was no end to wait for; that time is split "
                       "among the running threads, or given to the last that blocked.",
                       shared);
}

static size_t limit_or(const struct report *report, size_t by_default)
{
    if (report->request.rows != ROWS_NOT_GIVEN)
        return report->request.rows ? (size_t)report->request.rows : SIZE_MAX;
    return report->medium == MEDIUM_DATA ? SIZE_MAX : by_default;
}

size_t row_limit(const struct report *report, size_t default_rows)
{
    return limit_or(report, report->medium == MEDIUM_SCREEN ? SIZE_MAX
                            : report->medium == MEDIUM_PAGE ? SCROLLING_FACTOR * default_rows
                                                            : default_rows);
}

size_t section_limit(const struct report *report, size_t default_sections)
{
    return limit_or(report,
                    default_sections * (report->medium == MEDIUM_SCREEN ? SCROLLING_FACTOR : 1));
}

bool wants_summary(const struct report *report)
{
    return report->medium != MEDIUM_DATA && report->request.rows;
}

size_t part_limit(const struct report *report, size_t default_rows)
{
    return wants_summary(report) && report->medium != MEDIUM_SCREEN ? default_rows : SIZE_MAX;
}

size_t chart_width(const struct report *report, size_t margin)
{
    enum { DEFAULT_CELLS = 100, MIN_CELLS = 10 };
    return report->width == SIZE_MAX ? DEFAULT_CELLS
                                     : MAX(report->width, margin + MIN_CELLS) - margin;
}

static struct formatted format_share(const struct stacks *stacks, int64_t value)
{
    struct formatted share;
    snprintf(share.text, sizeof share.text, "%.1f%%", stacks_percent(stacks, value));
    return share;
}

void add_function_heading(struct report *report, uint32_t row, const struct total *total)
{
    const struct stacks *stacks = &report->view->stacks;
    sheet_heading(&report->sheet, FUNCTION_HEADING, stacks->rows.items[row].name,
                  format_value((double)total->self, stacks->type.unit).text,
                  format_share(stacks, total->self).text,
                  format_value((double)total->inclusive, stacks->type.unit).text,
                  format_share(stacks, total->inclusive).text);
}
