/* The warnings that a profile's runs bring with them, each weighed against one report. */
#include "libsample/analysis/select/warnings.h"

#include "outcomes.h"
#include "reach.h"
#include "runtimes.h"

#include "libsample/profile/conventions.h"
#include "libsample/profile/facts.h"

enum { MOST_KINDS = 64, NOTABLE_INFERRED_PERCENT = 10 };
/* The kernel lifts a pause at its next tick, and ticks at least this often. */
#define LONGEST_PAUSE_NS (10 * NS_PER_MS)
/* A sum of shares that comes to this is the whole, but for rounding. */
#define WHOLE_PERCENT 99.99

/* Of runs that carry the same kind of warning, one speaks for the rest. */
struct stored {
    const char *message;
    double in_runs;
    double in_binaries; /* NAN unless the message lists all that it is about */
    size_t run_count;
};

/* The message reads "...: PATH is damaged; PATH was not found; and 2 more files". */
static double share_of_binaries(const struct stacks *stacks, const struct reach *reach,
                                const char *message)
{
    double percent = NAN;
    for (sp_mapping_id id = 0; id < reach->of_mapping.count; id++) {
        const char *file = sp_profile_mapping(stacks->profile, id).file;
        const char *at = *file ? strstr(message, file) : NULL;
        while (at && !(at > message && at[-1] == ' ' && at[strlen(file)] == ' '))
            at = strstr(at + 1, file);
        if (at)
            percent = fmax(percent, 0) + reach->of_mapping.items[id];
    }
    return isnan(percent) || ends_with(message, " more files") ? NAN : fmin(percent, 100);
}

static bool is_about_running(const char *code)
{
    return equal(code, "rate") || equal(code, "biased") || equal(code, "in-step");
}

static sp_error *warn_as_stored(struct warnings *warnings, const struct stacks *stacks,
                                const struct reach *reach, const char *code,
                                const struct stored *stored)
{
    if (equal(code, "heap-intervals")) {
        bool is_level =
            equal(stacks->type.name, METRIC_PEAK_SPACE) || starts_with(stacks->type.name, "inuse_");
        return is_level && stored->run_count > 1 ? warn(warnings, code, "%s", stored->message)
                                                 : NULL;
    }
    if (is_heap_metric_name(stacks->type.name) ? is_about_running(code)
                                               : equal(code, "heap-elsewhere"))
        return warn_of_share(warnings, code, 0, "%s", stored->message);
    if (equal(code, "heap-elsewhere") && runtime_of(stacks->profile) == RUNTIME_PYTHON)
        return warn_because(warnings, code, "python-heap", "%s", stored->message);
    if (!stacks->total)
        return warn(warnings, code, "%s", stored->message);
    double in_runs = reach->without_run + stored->in_runs,
           percent = equal(code, "waits-hidden") ? reach->unseen_waits
                     : is_about_running(code)    ? reach->running
                                                 : stored->in_binaries;
    if (!isnan(percent))
        return warn_of_share(warnings, code, fmin(percent, in_runs), "%s", stored->message);
    /* A run may be a slight part of the total because of the very thing that it warns of. */
    return warn_as(warnings,
                   (struct warning){code, .percent = in_runs < WHOLE_PERCENT ? in_runs : NAN,
                                    .is_aside = stacks->selection.is_partial && in_runs == 0},
                   "%s", stored->message);
}

static const char *stored_code(const sp_profile *profile, size_t comment, struct fact *fact,
                               size_t *size)
{
    return fact_parse(sp_profile_comment(profile, comment), fact) ? fact_warning_code(fact, size)
                                                                  : NULL;
}

static sp_error *repeat_stored(struct warnings *warnings, const struct stacks *stacks)
{
    SCOPED(interner_free) struct interner codes = {0};
    SCOPED_VEC(struct stored) kinds = {0};
    SCOPED_REACH reach = {0};
    for (size_t i = 0; i < sp_profile_comment_count(stacks->profile) && kinds.count < MOST_KINDS;
         i++) {
        struct fact fact;
        size_t size;
        uint32_t id;
        const char *code = stored_code(stacks->profile, i, &fact, &size);
        if (!code)
            continue;
        if (!kinds.count)
            TRY(reach_measure(stacks, &reach));
        TRY(intern(&codes, code, size, &id));
        TRY(vec_extend_to(&kinds, id + 1));
        struct stored *kind = &kinds.items[id];
        double in_run = reach_of_run(&reach, fact.run, fact.run_size),
               in_binaries = equal(interned(&codes, id), "binary")
                                 ? share_of_binaries(stacks, &reach, fact.value)
                                 : NAN;
        if (!kind->message || in_binaries > kind->in_binaries ||
            (isnan(in_binaries) && !isnan(kind->in_binaries)) || (in_run > 0 && kind->in_runs == 0))
            *kind = (struct stored){fact.value, kind->in_runs, in_binaries, kind->run_count};
        kind->run_count++;
        kind->in_runs += in_run;
    }
    for (size_t id = 0; id < kinds.count; id++)
        TRY(warn_as_stored(warnings, stacks, &reach, interned(&codes, id), &kinds.items[id]));
    return NULL;
}

static double percent_of(double part, double whole)
{
    return whole > 0 ? fmin(100 * part / whole, 100) : NAN;
}

/* These counts are of whole runs, and are taken to be spread evenly over them. */
static sp_error *warn_of_counts(struct warnings *warnings, const struct stacks *stacks,
                                const struct facts *facts)
{
    double lost = facts->of[FACT_LOST].number, throttled = facts->of[FACT_THROTTLED].number,
           assumed = facts->of[FACT_ASSUMED].number;
    struct stacks whole = *stacks;
    if (stacks->selection.is_partial && lost + throttled + assumed > 0)
        TRY(stacks_measure(stacks->profile, stacks->type.name, &whole));
    double total_ns = equal(whole.type.unit, "nanoseconds") ? (double)whole.total : 0;
    if (lost > 0)
        TRY(warn_of_share(
            warnings, "lost", percent_of(lost, whole.samples + lost),
            "%.0f samples or other records were lost while recording; a lower rate or a "
            "smaller stack size avoids that",
            lost));
    if (throttled > 0)
        TRY(warn_of_share(
            warnings, "throttled", percent_of(throttled * LONGEST_PAUSE_NS, total_ns),
            "the kernel paused sampling %.0f times (see kernel.perf_event_max_sample_rate); a "
            "lower rate avoids that",
            throttled));
    if (assumed >= 10)
        TRY(warn_of_share(
            warnings, "assumed", percent_of(assumed, whole.samples),
            "%.0f samples pass through code without unwind tables, where frame pointers were "
            "assumed; a caller may be missing there",
            assumed));
    return NULL;
}

static sp_error *warn_of_inferred(struct warnings *warnings, const struct stacks *stacks,
                                  double inferred_ns)
{
    if (inferred_ns <= 0 || stacks->kind != METRIC_KIND_WALL || stacks->total <= 0)
        return NULL;
    double percent = percent_of(inferred_ns, (double)stacks->total);
    if (stacks->selection.is_partial) {
        SCOPED_REACH reach = {0};
        TRY(reach_measure(stacks, &reach));
        percent = fmin(percent, reach.runnable);
    }
    if (percent <= NOTABLE_INFERRED_PERCENT)
        return NULL;
    return warn_of_share(
        warnings, "inferred", percent,
        "%s%.0f%% of the total was spent waiting for a CPU, at places inferred "
        "from the samples before and after; a quieter machine, or a larger CPU quota, avoids that",
        stacks->selection.is_partial ? "up to " : "", percent);
}

static sp_error *warn_of_times(struct warnings *warnings, const struct stacks *stacks)
{
    const char *problem = profile_timeline_problem(stacks->profile);
    if (problem)
        return warn(warnings, "timeline", "the timeline %s, and is left out; the sums are whole",
                    problem);
    const struct selection *selection = &stacks->selection;
    double all = 0;
    for (size_t i = 0;
         selection->timed_values.count && i < sp_profile_sample_count(stacks->profile); i++)
        all += (double)source_sample(selection, i).values[stacks->metric];
    double percent = all > 0 ? percent_of(selection->spread_values.items[stacks->metric], all) : 0;
    return percent < SLIGHT_PERCENT
               ? NULL
               : warn_of_share(
                     warnings, "untimed", percent,
                     "%.0f%% of this range is its even share of time whose moment is not known",
                     percent);
}

sp_error *warn_of_runs(struct warnings *warnings, const struct stacks *stacks)
{
    const sp_profile *profile = stacks->profile;
    struct outcomes outcomes = {0};
    TRY(outcomes_count(&outcomes, profile));
    TRY(warn_of_outcomes(warnings, &outcomes));
    for (size_t i = 0; i < sp_profile_comment_count(profile); i++) {
        const char *comment = sp_profile_comment(profile, i);
        if (starts_with(comment, "sp.format=") && !equal(comment, FORMAT_COMMENT))
            TRY(warn(warnings, "format",
                     "a later release wrote this profile (%.30s), and may have put more in it than "
                     "this one shows",
                     comment));
    }
    struct facts facts = facts_of_profile(profile);
    TRY(repeat_stored(warnings, stacks));
    TRY(warn_of_times(warnings, stacks));
    if (stacks->kind != METRIC_KIND_HEAP)
        TRY(warn_of_counts(warnings, stacks, &facts));
    return warn_of_inferred(warnings, stacks, facts.of[FACT_INFERRED].number);
}
