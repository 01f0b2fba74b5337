/* The warnings that follow from a report's own samples. */
#include "libsample/analysis/select/warnings.h"

#include "blind_spots.h"
#include "cut_causes.h"
#include "path_basis.h"
#include "runtimes.h"

#include "libsample/binary/download.h"
#include "libsample/profile/conventions.h"
#include "libsample/profile/facts.h"

enum {
    FEW_SAMPLES = 200,
    NOTABLE_PERCENT = 5,
    ROUGH_HEAP_PERCENT = 20,
    MUCH_GUESSED_PERCENT = 25,
    MOST_LIBRARIES_NAMED = 3
};

static bool is_among_largest(const struct blind_spots *spots, size_t index)
{
    size_t larger = 0;
    const int64_t *own = &spots->unnamed.items[index];
    vec_each (other, &spots->unnamed)
        larger += *other > *own || (*other == *own && other < own);
    return larger < MOST_LIBRARIES_NAMED;
}

static sp_error *warn_of_names(struct warnings *warnings, const struct stacks *stacks,
                               const struct blind_spots *spots, const char *whole)
{
    for (size_t i = 0; i < spots->unnamed.count; i++) {
        double percent = stacks_percent(stacks, spots->unnamed.items[i]);
        const char *file = i ? sp_profile_mapping(stacks->profile, (sp_mapping_id)i - 1).file : "";
        if (percent < NOTABLE_PERCENT || equal(file, "[vdso]") || !is_among_largest(spots, i))
            continue;
        const char *engine = facts_of_profile(stacks->profile).of[FACT_ENGINE].text;
        bool is_text = engine && equal(engine, "perf-script");
        const char *help = has_debuginfod_servers()
                               ? "install its debug package"
                               : "install its debug package, set DEBUGINFOD_URLS";
        const char *cause = NULL;
        if (!*file) {
            help = "nothing is known to be mapped there";
        } else if (starts_with(file, "[kernel")) {
            help = "that takes root on the same kernel";
            cause = "unnamed-kernel";
        } else if (equal(file, "[jit]")) {
            help = "the runtime gave none";
            cause = runtime_cause(runtime_of(stacks->profile));
        } else if (is_text) {
            help = "perf script could not name it; convert the perf.data instead";
        } else {
            cause = "stripped";
        }
        TRY(warn_as(warnings, (struct warning){"unnamed", .cause = cause, .percent = percent},
                    "%.0f%% of the %s has no function names, in %s: %s", percent, whole,
                    *file ? file : "unknown code", help));
    }
    return NULL;
}

static bool ran_privileged(const sp_profile *profile)
{
    for (sp_labels_id labels = 0; labels < sp_profile_labels_count(profile); labels++)
        if (unseen_cause_of(profile, labels) == UNSEEN_PRIVILEGED)
            return true;
    return false;
}

/* A few large blocks are as good as exact, so their number says nothing. */
static sp_error *warn_of_rough_heap(struct warnings *warnings, const struct stacks *stacks)
{
    double percent = stacks_share_error(stacks, stacks->total, stacks->variance);
    return stacks->precision != PRECISION_SAMPLED || percent < ROUGH_HEAP_PERCENT
               ? NULL
               : warn_because(
                     warnings, "few-samples", "heap-rate",
                     "too few samples (%.0f) to trust the total, which may be off by %.0f%%",
                     stacks->samples, percent);
}

static sp_error *warn_of_few_samples(struct warnings *warnings, const struct stacks *stacks)
{
    if (stacks->kind == METRIC_KIND_HEAP)
        return warn_of_rough_heap(warnings, stacks);
    if (stacks->precision != PRECISION_SAMPLED || stacks->samples >= FEW_SAMPLES)
        return NULL;
    const char *remedy =
        ran_privileged(stacks->profile) ? "" : "; record for longer, or at a higher rate";
    if (stacks->samples == 0)
        return warn(warnings, "few-samples", "no sample was taken%s", remedy);
    return warn(warnings, "few-samples",
                "too few samples (%.0f) to trust the shares, which may be off by %.0f points%s",
                stacks->samples, 98 / sqrt(stacks->samples + 4), remedy);
}

static bool has_much_unseen(const struct stacks *stacks, const struct blind_spots *spots)
{
    return stacks_percent(stacks, spots->unsampled) >= NOTABLE_PERCENT &&
           (double)spots->unsampled > 5 * stacks->mean_weight;
}

static sp_error *warn_of_unseen(struct warnings *warnings, const struct stacks *stacks,
                                const struct blind_spots *spots, const char *whole, bool is_shown)
{
    SCOPED(unseen_causes_free) struct unseen_causes causes = {0};
    TRY(unseen_causes_explain(stacks, spots, &causes));
    double percent = stacks_percent(stacks, spots->unsampled);
    return warn_as(warnings,
                   (struct warning){is_shown ? "unsampled" : "unsampled-wall",
                                    .percent = is_shown ? percent : 0, .is_aside = !is_shown,
                                    .clauses = causes.list.items,
                                    .clause_count = causes.list.count},
                   "%.0f%% of the %s was seen by no sample (" FRAME_UNSAMPLED ")", percent, whole);
}

/* A report on another metric only points to it. */
static sp_error *warn_of_unseen_waits(struct warnings *warnings, const struct stacks *shown,
                                      const struct blind_spots *shown_spots)
{
    size_t column;
    if (!succeeded(sp_profile_find_metric(shown->profile, METRIC_WALL, &column)) ||
        column == shown->metric)
        return NULL;
    struct stacks wall = {.selection = shown->selection};
    SCOPED(blind_spots_free) struct blind_spots spots = {0};
    TRY(stacks_total(&wall, METRIC_WALL));
    TRY(blind_spots_find(&wall, &spots));
    return has_much_unseen(&wall, &spots) && spots.unsampled > shown_spots->unsampled
               ? warn_of_unseen(warnings, &wall, &spots, "wall time", false)
               : NULL;
}

static sp_error *warn_of_cuts(struct warnings *warnings, const struct stacks *stacks,
                              double percent, const char *whole)
{
    SCOPED(unseen_causes_free) struct unseen_causes causes = {0};
    TRY(cut_causes_explain(stacks, &causes));
    return warn_as(warnings,
                   (struct warning){"truncated", .percent = percent, .clauses = causes.list.items,
                                    .clause_count = causes.list.count},
                   "%.1f%% of the %s has stacks that were cut short (under " FRAME_TRUNCATED
                   "), so outer callers show too little",
                   percent, whole);
}

/* `whole` is what the message calls the total. */
static sp_error *warn_of_blind_spots(struct warnings *warnings, const struct stacks *stacks,
                                     const struct blind_spots *spots, const char *whole)
{
    double truncated = stacks_percent(stacks, spots->truncated),
           kernel = stacks_percent(stacks, spots->kernel);
    if (truncated >= SLIGHT_PERCENT)
        TRY(warn_of_cuts(warnings, stacks, truncated, whole));
    bool is_time = equal(stacks->type.unit, "nanoseconds");
    if (kernel >= NOTABLE_PERCENT)
        TRY(warn_as(
            warnings,
            (struct warning){"kernel", .cause = is_time ? NULL : "kernel-events",
                             .percent = kernel},
            "%.0f%% of the %s %s in the kernel, which this user may not sample (" FRAME_KERNEL ")",
            kernel, whole, is_time ? "was spent" : "happened"));
    if (has_much_unseen(stacks, spots))
        TRY(warn_of_unseen(warnings, stacks, spots, whole, true));
    return warn_of_names(warnings, stacks, spots, whole);
}

/* What has no stack or name cannot match a pattern. Labels are known even so, and still apply. */
static sp_error *warn_before_filtering(struct warnings *warnings, const struct stacks *shown)
{
    SCOPED_STACKS wider = {0};
    SCOPED(blind_spots_free) struct blind_spots spots = {0};
    TRY(selection_by_labels(&shown->selection, &wider.selection));
    TRY(stacks_total(&wider, shown->type.name));
    TRY(blind_spots_find(&wider, &spots));
    return warn_of_blind_spots(warnings, &wider, &spots,
                               wider.total == shown->total ? "total" : "total before filtering");
}

static sp_error *warn_of_guesses(struct warnings *warnings, const struct stacks *stacks)
{
    double percent = stacks_percent(stacks, path_basis_of(stacks).guessed);
    if (percent < MUCH_GUESSED_PERCENT)
        return NULL;
    return facts_of_profile(stacks->profile).of[FACT_PATH_JUDGED].number > 0
               ? warn_because(warnings, "guessed-path", "tied-path",
                              "%.0f%% of the critical path rests on a guess, mostly at which of "
                              "two busy threads held up the other",
                              percent)
               : warn_of_share(warnings, "guessed-path", percent,
                               "%.0f%% of the critical path rests on a guess, mostly at which "
                               "thread woke which",
                               percent);
}

static double share_under_code(const struct warnings *warnings, const char *code)
{
    double percent = 0;
    vec_each (warning, &warnings->list)
        percent += equal(warning->code, code) ? warning->percent : 0;
    return percent;
}

/* A filter can hide a blind spot or magnify it. Each kind is told where it is the greater. */
static sp_error *warn_of_greater(struct warnings *warnings, const struct warnings *shown,
                                 const struct warnings *unfiltered)
{
    vec_each (warning, &shown->list)
        if (share_under_code(shown, warning->code) >= share_under_code(unfiltered, warning->code))
            TRY(warn_again(warnings, warning, ""));
    vec_each (warning, &unfiltered->list)
        if (share_under_code(shown, warning->code) < share_under_code(unfiltered, warning->code))
            TRY(warn_again(warnings, warning, ""));
    return NULL;
}

sp_error *warn_of_samples(struct warnings *warnings, const struct stacks *stacks)
{
    SCOPED_WARNINGS shown = {0};
    SCOPED_WARNINGS unfiltered = {0};
    SCOPED(blind_spots_free) struct blind_spots spots = {0};
    if (stacks->selection.is_partial)
        TRY(warn_before_filtering(&unfiltered, stacks));
    if (!stacks->sample_count || (stacks->whole == 0 && stacks->samples == 0)) {
        TRY(warn(warnings, "empty", "the profile has no samples of '%s'", stacks->type.name));
    } else {
        TRY(warn_of_few_samples(warnings, stacks));
        TRY(blind_spots_find(stacks, &spots));
        TRY(warn_of_blind_spots(&shown, stacks, &spots, "total"));
        TRY(warn_of_unseen_waits(warnings, stacks, &spots));
        TRY(warn_of_guesses(warnings, stacks));
        TRY(warn_of_runtime(&shown, stacks));
    }
    return warn_of_greater(warnings, &shown, &unfiltered);
}
