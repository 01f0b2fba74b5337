#include "view.h"

#include "libsample/analysis/quality/quality.h"
#include "libsample/analysis/select/units.h"
#include "libsample/profile/runs.h"

sp_error *view_open(struct view *view, const sp_profile *profile,
                    const struct view_options *options)
{
    SCOPED(selection_free) struct selection selection = {0};
    size_t metric;
    TRY(count_runs(profile, &view->runs));
    TRY(sp_profile_find_metric(profile, options->stacks.metric, &metric));
    TRY(sp_profile_total(profile, metric, &view->unfiltered_total));
    TRY(filters_apply(&options->filters, profile, &view->warnings, &selection));
    TRY(stacks_build_selected(&selection, &options->stacks, &view->stacks));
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
    else if (view->unfiltered_total && view->stacks.total != view->unfiltered_total)
        text_printf(&view->title, " (%.1f%% of the unfiltered %s)",
                    100.0 * (double)view->stacks.total / (double)view->unfiltered_total,
                    format_value((double)view->unfiltered_total, view->stacks.type.unit).text);
    return text_check(&view->title);
}

void view_free(struct view *view)
{
    stacks_free(&view->stacks);
    warnings_free(&view->warnings);
    text_free(&view->title);
    vec_free(&view->limits);
}
