#include "view.h"

#include "libsample/analysis/quality/quality.h"
#include "libsample/analysis/select/units.h"
#include "libsample/profile/intervals.h"

static sp_error *copy_warnings(struct warnings *to, const struct warnings *from)
{
    vec_each (warning, &from->list)
        TRY(warnings_add_copy(to, warning, ""));
    return NULL;
}

static sp_error *assess(struct view *view)
{
    const struct view_options *options = &view->options;
    TRY(sp_profile_total(view->stacks.profile, view->stacks.metric, &view->unfiltered_total));
    TRY(warn_of_runs(&view->warnings, &view->stacks));
    TRY(warn_of_samples(&view->warnings, &view->stacks));
    TRY(path_limits_find(&view->stacks, &view->limits));
    TRY(warn_of_limits(&view->warnings, &view->stacks, &view->limits));
    /* Threads missing from the profile are irrelevant once threads are selected by id. */
    if (options->filters.tag_focus && starts_with(options->filters.tag_focus, "tid=") &&
        view->stacks.total) {
        warnings_mark_minor(&view->warnings, "threads");
        warnings_mark_minor(&view->warnings, "descendants");
    }
    describe_profile(&view->title, &view->stacks, view->runs);
    if (view->stacks.is_difference)
        text_printf(&view->title, "; it is a difference, and shares are of the base's %s",
                    format_value(view->stacks.denominator, view->stacks.type.unit).text);
    else if (view->unfiltered_total && view->stacks.total != view->unfiltered_total &&
             /* Other intervals may not have been read. */
             !(options->filters.time && count_intervals(view->stacks.profile)))
        text_printf(&view->title, " (%.1f%% of the unfiltered %s)",
                    100.0 * (double)view->stacks.total / (double)view->unfiltered_total,
                    format_value((double)view->unfiltered_total, view->stacks.type.unit).text);
    return text_check(&view->title);
}

sp_error *view_open(struct view *view, const sp_profile *profile,
                    const struct view_options *options)
{
    SCOPED(selection_free) struct selection selection = {0};
    view->options = *options;
    TRY(count_runs(profile, &view->runs));
    TRY(sp_profile_find_metric(profile, options->stacks.metric, &(size_t){0}));
    TRY(filters_apply(&options->filters, profile, &view->warnings, &selection));
    TRY(copy_warnings(&view->input_warnings, &view->warnings));
    TRY(stacks_build_selected(&selection, &options->stacks, &view->stacks));
    return assess(view);
}

sp_error *view_open_metric(struct view *view, const struct view *base, size_t metric)
{
    const struct stacks *shared = &base->stacks;
    *view = (struct view){{.selection = shared->selection,
                           .rows = shared->rows,
                           .frames = shared->frames,
                           .first_frame = shared->first_frame},
                          .runs = base->runs,
                          .options = base->options,
                          .shares_stacks = true};
    stacks_total_of(&view->stacks, metric);
    view->options.stacks.metric = view->stacks.type.name;
    TRY(copy_warnings(&view->input_warnings, &base->input_warnings));
    TRY(copy_warnings(&view->warnings, &base->input_warnings));
    return assess(view);
}

void view_free(struct view *view)
{
    if (!view->shares_stacks)
        stacks_free(&view->stacks);
    warnings_free(&view->input_warnings);
    warnings_free(&view->warnings);
    text_free(&view->title);
    vec_free(&view->limits);
}
