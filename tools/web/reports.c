#include "reports.h"

#include "libsample/profile/intervals.h"
#include "tools/views/catalogue.h"

/* A few views take most of the time, and each needs memory in proportion to the profile. */
enum { MAX_THREADS = 4 };

static bool is_plain(const struct view_request *request)
{
    return !request->argument && !request->granularity && !request->invert && !request->random &&
           request->rows == ROWS_NOT_GIVEN;
}

static sp_error *list_reports(struct page_reports *reports, const struct page_request *request,
                              size_t metric)
{
    bool is_default = metric == request->view->stacks.metric;
    /* The count of samples tells nothing that the metric which it counts does not. */
    bool is_redundant = !is_default && metric == reports->views.items[metric].stacks.count_metric;
    for (size_t i = 0; view_at(i); i++) {
        const struct view_kind *kind = view_at(i);
        bool is_live = kind == view_named("flat") || kind == view_named("inclusive");
        /* Any run has a history, but it earns a tab only with intervals. */
        if (kind->is_on_clock && kind != request->first_view.kind &&
            count_intervals(request->view->stacks.profile) < 2)
            continue;
        if (needs_argument(kind) || (kind->covers_all_metrics && !is_default) ||
            (is_redundant && !is_live))
            continue;
        /* No row is cut from a live table, as it has its own way to show more. */
        struct view_request own = {kind, .rows = is_live ? INT64_MAX : ROWS_NOT_GIVEN};
        TRY(vec_push(&reports->list,
                     (struct page_report){kind->name, metric, is_live, .report.request = own}));
    }
    if (!is_default || is_plain(&request->first_view))
        return NULL;
    return vec_push(&reports->list, (struct page_report){REQUESTED_VIEW, metric,
                                                         .report.request = request->first_view});
}

static bool is_first_view(const struct page_report *own, const struct page_request *request)
{
    return own->report.request.kind == request->first_view.kind &&
           own->metric == request->view->stacks.metric;
}

static void *fill_rest(void *context)
{
    struct page_reports *reports = context;
    for (size_t i;
         (i = __atomic_fetch_add(&reports->next, 1, __ATOMIC_RELAXED)) < reports->list.count;)
        reports->list.items[i].error = report_fill(&reports->list.items[i].report);
    return NULL;
}

sp_error *reports_fill(struct page_reports *reports, const struct page_request *request,
                       const struct source_paths *paths)
{
    const sp_profile *profile = request->view->stacks.profile;
    TRY(vec_extend_to(&reports->views, sp_profile_metric_count(profile)));
    for (size_t metric = 0; metric < reports->views.count; metric++) {
        TRY(view_open_metric(&reports->views.items[metric], request->view, metric));
        TRY(list_reports(reports, request, metric));
    }
    vec_each (own, &reports->list) {
        own->sources = (struct sources){.profile = profile, .paths = paths};
        own->report = (struct report){own->report.request, &reports->views.items[own->metric],
                                      request->load,       &own->sources,
                                      &own->warnings,      MEDIUM_PAGE,
                                      .width = SIZE_MAX};
    }
    /* Views only read the profile, so several can be filled at once. */
    run_on_all_cpus(fill_rest, reports, MAX_THREADS);
    vec_each (own, &reports->list)
        if (own->error &&
            (is_first_view(own, request) || sp_error_kind_of(own->error) == SP_ERROR_MEMORY))
            return TAKE(own->error);
    return NULL;
}

void reports_free(struct page_reports *reports)
{
    vec_each (own, &reports->list) {
        report_free(&own->report);
        sources_free(&own->sources);
        warnings_free(&own->warnings);
        sp_error_free(own->error);
    }
    vec_each (view, &reports->views)
        view_free(view);
    vec_free(&reports->list);
    vec_free(&reports->views);
}
