#include "load_history.h"

#include "messages.h"

#include "libsample/profile/conventions.h"

#include <math.h>

enum { MAX_THREADS = 16 };

struct loading {
    const struct load_options *load;
    struct view_options options; /* without the time range */
    struct cost_history *history;

    /* Under the history's lock: */
    size_t next;
    sp_merger *metadata;
    const char *unit;
    struct warnings misses; /* of a file in which some filter matched nothing */
    size_t files_with_misses;
    sp_error *error;
    size_t failed_file;
};

static void loading_free(struct loading *loading)
{
    sp_merger_free(loading->metadata);
    warnings_free(&loading->misses);
}

/* Requires the lock. */
static sp_error *note_file(struct loading *loading, const sp_profile *metadata, sp_metric metric,
                           struct warnings *misses)
{
    if (!loading->unit)
        TRY(intern_copy(&loading->history->strings, metric.unit, &loading->unit));
    if (!equal(metric.unit, loading->unit))
        return error_argument("'%s' is in %s, and in another file in %s", metric.name, metric.unit,
                              loading->unit);
    if (misses->list.count && !loading->files_with_misses++) {
        loading->misses = *misses;
        *misses = (struct warnings){0};
    }
    return sp_merger_add(loading->metadata, metadata);
}

static bool is_about_the_run(const char *comment)
{
    return !starts_with(comment, "#sp.source=");
}

static sp_error *add_profile(struct loading *loading, sp_profile *profile)
{
    SCOPED_WARNINGS misses = {0};
    SCOPED(selection_free) struct selection selection = {0};
    SCOPED(stacks_free) struct stacks stacks = {0};
    SCOPED_PROFILE *metadata = NULL;
    TRY(mark_as_interval(profile));
    TRY(filters_apply(&loading->options.filters, profile, &misses, &selection));
    TRY(stacks_build_selected(&selection, &loading->options.stacks, &stacks));
    TRY(cost_history_add(loading->history, &stacks, false));
    TRY(copy_metadata(profile, is_about_the_run, &metadata));
    pthread_mutex_lock(&loading->history->lock);
    sp_error *error = note_file(loading, metadata, stacks.type, &misses);
    pthread_mutex_unlock(&loading->history->lock);
    return error;
}

static sp_error *add_file(struct loading *loading, const char *path)
{
    SCOPED_PROFILE *profile = NULL;
    struct read_options quiet = loading->load->read;
    quiet.progress = NULL;
    quiet.progress_ends = NULL;
    TRY(read_any_profile(path, &quiet, &profile));
    return error_context(add_profile(loading, profile), "%s", input_name(path));
}

static void *add_files(void *context)
{
    enum { FILES_PER_PROGRESS = 512 };
    struct loading *loading = context;
    const string_vec *paths = &loading->load->inputs.paths;
    pthread_mutex_lock(&loading->history->lock);
    while (!loading->error && loading->next < paths->count) {
        size_t index = loading->next++;
        if (loading->load->read.progress && loading->next % FILES_PER_PROGRESS == 0)
            show_progress("read %zu of %zu files", loading->next, paths->count);
        pthread_mutex_unlock(&loading->history->lock);
        sp_error *error = add_file(loading, paths->items[index]);
        pthread_mutex_lock(&loading->history->lock);
        if (error && (!loading->error || index < loading->failed_file)) {
            sp_error_free(loading->error);
            loading->error = TAKE(error);
            loading->failed_file = index;
        }
        sp_error_free(error);
    }
    pthread_mutex_unlock(&loading->history->lock);
    return NULL;
}

static sp_error *add_totals(const struct cost_history *history, const char *metric,
                            sp_profile *outline)
{
    SCOPED_VEC(int64_t) values = {0};
    size_t column, counts = metric_named(outline, "samples");
    TRY(sp_profile_find_metric(outline, metric, &column));
    TRY(vec_extend_to(&values, sp_profile_metric_count(outline)));
    vec_each (slice, &history->slices) {
        const char *run = interned(&history->strings, slice->run);
        sp_sample sample = {.values = values.items, .labels = SP_NO_LABELS};
        if (*run)
            TRY(profile_add_run_label(outline, run, &sample.labels));
        if (counts != SIZE_MAX)
            values.items[counts] = llround(slice->raw_samples);
        values.items[column] = llround(slice->total);
        TRY(sp_profile_add_sample(outline, &sample));
    }
    return NULL;
}

sp_error *load_history(const struct load_options *load, const struct view_options *options,
                       struct warnings *warnings, struct cost_history *history,
                       sp_profile **outline)
{
    SCOPED(loading_free) struct loading loading = {load, *options, .history = history};
    loading.options.filters.time = NULL;
    TRY(sp_merger_new(0, &loading.metadata));
    run_on_all_cpus(add_files, &loading, MIN(load->inputs.paths.count, (size_t)MAX_THREADS));
    if (load->read.progress)
        clear_progress();
    TRY(loading.error);
    if (loading.files_with_misses == load->inputs.paths.count)
        vec_each (miss, &loading.misses.list)
            TRY(warnings_add_copy(warnings, miss, ""));
    if (sp_merger_repeated_runs(loading.metadata))
        TRY(warn(warnings, "repeated-run",
                 "an interval given more than once is summed each time (%zu repeats)",
                 sp_merger_repeated_runs(loading.metadata)));
    TRY(merger_set_origin(loading.metadata, load->inputs.origin_ns));
    TRY(sp_merger_finish(loading.metadata, outline));
    TRY(cost_history_set_range(history, *outline, options->filters.time));
    return add_totals(history, options->stacks.metric, *outline);
}
