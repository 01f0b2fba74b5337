/* Warnings that follow from a report's own samples. */
#include "causes.h"
#include "goroutines.h"
#include "path_basis.h"
#include "quality.h"
#include "runtimes.h"

#include "libsample/binary/elf/download.h"
#include "libsample/profile/conventions.h"
#include "libsample/profile/facts.h"

enum {
    FEW_SAMPLES = 200,         /* a share of 50% is then uncertain by 7 points */
    NOTABLE_PERCENT = 5,       /* a smaller blind spot is left to its row in the report */
    MIN_UNSAMPLED_PERIODS = 5, /* so that a run of a few samples does not warn */
    ROUGH_HEAP_PERCENT = 20,
    MUCH_GUESSED_PERCENT = 25,
    MAX_LIBRARIES_NAMED = 3
};

static bool is_among_largest(const struct blind_spots *spots, size_t index)
{
    size_t larger = 0;
    const int64_t *own = &spots->unnamed.items[index];
    vec_each (other, &spots->unnamed)
        larger += *other > *own || (*other == *own && other < own);
    return larger < MAX_LIBRARIES_NAMED;
}

static sp_error *warn_of_names(struct warnings *warnings, const struct stacks *stacks,
                               const struct blind_spots *spots, const char *whole)
{
    for (size_t i = 0; i < spots->unnamed.count; i++) {
        double percent = stacks_percent(stacks, spots->unnamed.items[i]);
        const char *file = mapping_path(stacks->profile, (sp_mapping_id)i - 1);
        if (percent < NOTABLE_PERCENT || equal(file, "[vdso]") || !is_among_largest(spots, i))
            continue;
        const char *engine = facts_of_profile(stacks->profile).of[FACT_ENGINE].text;
        bool is_text = engine && equal(engine, "perf-script");
        const char *cause = has_debuginfod_servers() ? "stripped" : "stripped-no-server";
        const char *reason = "";
        if (!*file) {
            reason = ": nothing is known to be mapped there";
            cause = NULL;
        } else if (starts_with(file, "[kernel")) {
            cause = "unnamed-kernel";
        } else if (equal(file, "[jit]")) {
            reason = ": the runtime gave none";
            cause = runtime_cause(stacks->profile);
        } else if (is_text) {
            reason = ": perf script gave none";
            cause = "unnamed-script";
        }
        TRY(warn_as(warnings, (struct warning){"unnamed", .cause = cause, .percent = percent},
                    "%.0f%% of the %s has no function names, in %s%s", percent, whole,
                    *file ? file : "unknown code", reason));
    }
    return NULL;
}

static bool ran_privileged(const sp_profile *profile)
{
    for (sp_labels_id labels = 0; labels < sp_profile_labels_count(profile); labels++)
        if (unsampled_cause_of(profile, labels) == UNSAMPLED_PRIVILEGED)
            return true;
    return false;
}

/* A few large blocks give a nearly exact total, so this tests the error, not the count. */
static sp_error *warn_of_rough_heap(struct warnings *warnings, const struct stacks *stacks)
{
    double percent = stacks_share_error(stacks, stacks->total, stacks->variance);
    return stacks->precision != PRECISION_SAMPLED || percent < ROUGH_HEAP_PERCENT
               ? NULL
               : warn_because(warnings, "few-samples", "heap-rate",
                              "too few samples (%.0f): the total may be off by %.0f%%",
                              stacks->raw_samples, percent);
}

static sp_error *warn_of_few_samples(struct warnings *warnings, const struct stacks *stacks)
{
    if (stacks->kind == METRIC_KIND_HEAP)
        return warn_of_rough_heap(warnings, stacks);
    if (stacks->precision != PRECISION_SAMPLED || stacks->raw_samples >= FEW_SAMPLES)
        return NULL;
    const char *cause = ran_privileged(stacks->profile) ? NULL : "more-samples";
    if (stacks->raw_samples == 0)
        return warn_because(warnings, "few-samples", cause, "no sample was taken");
    /* Half the 95% Agresti-Coull interval of a 50% share, which is the widest. */
    return warn_because(warnings, "few-samples", cause,
                        "too few samples (%.0f): shares may be off by %.0f points",
                        stacks->raw_samples, 98 / sqrt(stacks->raw_samples + 4));
}

static bool has_much_unsampled(const struct stacks *stacks, const struct blind_spots *spots)
{
    return stacks_percent(stacks, spots->unsampled) >= NOTABLE_PERCENT &&
           (double)spots->unsampled > MIN_UNSAMPLED_PERIODS * stacks->mean_weight;
}

static sp_error *warn_of_unsampled(struct warnings *warnings, const struct stacks *stacks,
                                   const struct blind_spots *spots, const char *whole,
                                   bool is_shown)
{
    SCOPED_MEMORY clause_vec causes = {0};
    TRY(explain_unsampled(stacks, spots, &warnings->arena, &causes));
    double percent = stacks_percent(stacks, spots->unsampled);
    return warn_as(warnings,
                   (struct warning){is_shown ? "unsampled" : "unsampled-wall",
                                    .percent = is_shown ? percent : 0, .is_minor = !is_shown,
                                    .clauses = causes.items, .clause_count = causes.count},
                   "%.0f%% of the %s is " FRAME_UNSAMPLED, percent, whole);
}

/* In a report on another metric, unsampled wall time is a minor warning. */
static sp_error *warn_of_unsampled_waits(struct warnings *warnings, const struct stacks *shown,
                                         const struct blind_spots *shown_spots)
{
    size_t column = metric_named(shown->profile, METRIC_WALL);
    if (column == SIZE_MAX || column == shown->metric)
        return NULL;
    struct stacks wall = {.selection = shown->selection};
    SCOPED(blind_spots_free) struct blind_spots spots = {0};
    stacks_total_of(&wall, column);
    TRY(blind_spots_find(&wall, &spots));
    return has_much_unsampled(&wall, &spots) && spots.unsampled > shown_spots->unsampled
               ? warn_of_unsampled(warnings, &wall, &spots, "wall time", false)
               : NULL;
}

static sp_error *warn_of_truncation(struct warnings *warnings, const struct stacks *stacks,
                                    double percent, const char *whole)
{
    SCOPED_MEMORY clause_vec causes = {0};
    TRY(explain_truncation(stacks, &warnings->arena, &causes));
    return warn_as(warnings,
                   (struct warning){"truncated", .percent = percent, .clauses = causes.items,
                                    .clause_count = causes.count},
                   "%.1f%% of the %s has " FRAME_TRUNCATED " stacks", percent, whole);
}

/* `whole` is what the message calls the total. */
static sp_error *warn_of_blind_spots(struct warnings *warnings, const struct stacks *stacks,
                                     const struct blind_spots *spots, const char *whole)
{
    double truncated = stacks_percent(stacks, spots->truncated),
           kernel = stacks_percent(stacks, spots->kernel);
    if (truncated >= MINOR_PERCENT)
        TRY(warn_of_truncation(warnings, stacks, truncated, whole));
    bool is_time = equal(stacks->type.unit, "nanoseconds");
    if (kernel >= NOTABLE_PERCENT)
        TRY(warn_as(warnings,
                    (struct warning){"kernel", .cause = is_time ? NULL : "kernel-events",
                                     .percent = kernel},
                    "%.0f%% of the %s %s in the " FRAME_KERNEL ", which this user may not sample",
                    kernel, whole, is_time ? "was spent" : "happened"));
    if (has_much_unsampled(stacks, spots))
        TRY(warn_of_unsampled(warnings, stacks, spots, whole, true));
    return warn_of_names(warnings, stacks, spots, whole);
}

/* A sample without a stack or name matches no pattern, so only the label filters apply here. */
static sp_error *warn_before_filtering(struct warnings *warnings, const struct stacks *shown)
{
    SCOPED(stacks_free) struct stacks wider = {0};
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
                              "%.0f%% of the critical path is guessed, mostly which of two busy "
                              "threads held up the other",
                              percent)
               : warn_of_share(
                     warnings, "guessed-path", percent,
                     "%.0f%% of the critical path is guessed, mostly which thread woke which",
                     percent);
}

static double share_under_code(const struct warnings *warnings, const char *code)
{
    double percent = 0;
    vec_each (warning, &warnings->list)
        percent += equal(warning->code, code) ? warning->percent : 0;
    return percent;
}

/* A filter can hide a blind spot or magnify it. Each kind is reported where it is larger. */
static sp_error *warn_of_larger(struct warnings *warnings, const struct warnings *shown,
                                const struct warnings *unfiltered)
{
    vec_each (warning, &shown->list)
        if (share_under_code(shown, warning->code) >= share_under_code(unfiltered, warning->code))
            TRY(warnings_add_copy(warnings, warning, ""));
    vec_each (warning, &unfiltered->list)
        if (share_under_code(shown, warning->code) < share_under_code(unfiltered, warning->code))
            TRY(warnings_add_copy(warnings, warning, ""));
    return NULL;
}

sp_error *warn_of_samples(struct warnings *warnings, const struct stacks *stacks)
{
    SCOPED_WARNINGS found = {0};
    SCOPED_WARNINGS shown = {0};
    SCOPED_WARNINGS unfiltered = {0};
    SCOPED(blind_spots_free) struct blind_spots spots = {0};
    if (stacks->selection.is_partial)
        TRY(warn_before_filtering(&unfiltered, stacks));
    if (!stacks->sample_count || (stacks->denominator == 0 && stacks->raw_samples == 0)) {
        TRY(warn(&found, "empty", "%s no samples of '%s'",
                 stacks->selection.is_partial ? "the filters leave" : "the profile has",
                 stacks->type.name));
    } else {
        TRY(warn_of_few_samples(&found, stacks));
        TRY(blind_spots_find(stacks, &spots));
        TRY(warn_of_blind_spots(&shown, stacks, &spots, "total"));
        TRY(warn_of_unsampled_waits(&found, stacks, &spots));
        TRY(warn_of_guesses(&found, stacks));
        TRY(warn_of_runtime(&shown, stacks));
        TRY(warn_of_parked_goroutines(&shown, stacks));
    }
    TRY(warn_of_larger(&found, &shown, &unfiltered));
    return warnings_add_from_profile(warnings, &found);
}
