/* Warnings from a profile's runs, each weighed against one report. */
#include "breakdown.h"
#include "outcomes.h"
#include "quality.h"
#include "runtimes.h"

#include "libsample/analysis/select/units.h"
#include "libsample/profile/conventions.h"
#include "libsample/profile/intervals.h"

/* Bounds the output for a profile with absurdly many warning codes. */
enum { MAX_CODES = 64 };
/* Thresholds for the `inferred` and `assumed` warnings; the info sheet has both counts anyway. */
enum { MAX_SILENT_INFERRED_PERCENT = 10, MIN_ASSUMED_SAMPLES = 10 };
/* The kernel unthrottles an event at its next tick, and ticks at least this often. */
#define MAX_THROTTLE_NS (10 * NS_PER_MS)
/* Shares that add up to this are the whole total, apart from rounding. */
#define WHOLE_PERCENT 99.99

/* The stored warnings with one code. The most relevant message represents them all. */
struct stored {
    const char *message;
    double in_runs;
    double in_binaries; /* NAN unless the message lists all that it is about */
    size_t run_count;
};

/* The message reads "...: PATH is damaged; PATH was not found; and 2 more files". */
static double share_of_binaries(const struct stacks *stacks, const struct breakdown *shares,
                                const char *message)
{
    double percent = NAN;
    for (sp_mapping_id id = 0; id < shares->of_mapping.count; id++) {
        const char *file = sp_profile_mapping(stacks->profile, id).file;
        const char *at = *file ? strstr(message, file) : NULL;
        while (at && !(at > message && at[-1] == ' ' && at[strlen(file)] == ' '))
            at = strstr(at + 1, file);
        if (at)
            percent = fmax(percent, 0) + shares->of_mapping.items[id];
    }
    return isnan(percent) || ends_with(message, " more files") ? NAN : fmin(percent, 100);
}

static bool is_about_running(const char *code)
{
    return equal(code, "rate") || equal(code, "biased") || equal(code, "in-step");
}

static sp_error *warn_as_stored(struct warnings *warnings, const struct stacks *stacks,
                                const struct breakdown *shares, const char *code,
                                const struct stored *stored)
{
    if (equal(code, "heap-intervals")) {
        return is_level_metric_name(stacks->type.name) &&
                       (stored->run_count > 1 || count_intervals(stacks->profile) > 1)
                   ? warn(warnings, code, "%s", stored->message)
                   : NULL;
    }
    if (is_heap_metric_name(stacks->type.name) ? is_about_running(code)
                                               : equal(code, "heap-elsewhere"))
        return warn_of_share(warnings, code, 0, "%s", stored->message);
    if (equal(code, "heap-elsewhere") && runtime_of(stacks->profile) == RUNTIME_PYTHON)
        return warn_because(warnings, code, "python-heap", "%s", stored->message);
    if (!stacks->total)
        return warn(warnings, code, "%s", stored->message);
    double in_runs = shares->without_run + stored->in_runs,
           percent = equal(code, "waits-hidden") ? shares->denied_waits
                     : is_about_running(code)    ? shares->running
                                                 : stored->in_binaries;
    if (!isnan(percent))
        return warn_of_share(warnings, code, fmin(percent, in_runs), "%s", stored->message);
    /* A small share does not make the warning minor: the problem itself may have shrunk the run. */
    return warn_as(warnings,
                   (struct warning){code, .percent = in_runs < WHOLE_PERCENT ? in_runs : NAN,
                                    .is_minor = stacks->selection.is_partial && in_runs == 0},
                   "%s", stored->message);
}

static sp_error *repeat_stored(struct warnings *warnings, const struct stacks *stacks)
{
    SCOPED(interner_free) struct interner codes = {0};
    SCOPED_VEC(struct stored) kinds = {0};
    SCOPED(breakdown_free) struct breakdown shares = {0};
    for (size_t i = 0; i < sp_profile_comment_count(stacks->profile) && kinds.count < MAX_CODES;
         i++) {
        struct fact fact;
        size_t size;
        uint32_t id;
        const char *comment = sp_profile_comment(stacks->profile, i);
        const char *code = fact_parse(comment, &fact) ? fact_warning_code(&fact, &size) : NULL;
        if (!code)
            continue;
        if (!kinds.count)
            TRY(breakdown_measure(stacks, &shares));
        TRY(intern(&codes, code, size, &id));
        TRY(vec_extend_to(&kinds, id + 1));
        struct stored *kind = &kinds.items[id];
        uint32_t run = interner_find(&shares.runs, fact.run, fact.run_size);
        double in_run = run == NO_ID ? 0 : shares.of_run.items[run],
               in_binaries = equal(interned(&codes, id), "binary")
                                 ? share_of_binaries(stacks, &shares, fact.value)
                                 : NAN;
        if (!kind->message || in_binaries > kind->in_binaries ||
            (isnan(in_binaries) && !isnan(kind->in_binaries)) || (in_run > 0 && kind->in_runs == 0))
            *kind = (struct stored){fact.value, kind->in_runs, in_binaries, kind->run_count};
        kind->run_count++;
        kind->in_runs += in_run;
    }
    for (size_t id = 0; id < kinds.count; id++)
        TRY(warn_as_stored(warnings, stacks, &shares, interned(&codes, id), &kinds.items[id]));
    return NULL;
}

static double percent_of(double part, double whole)
{
    return whole > 0 ? fmin(100 * part / whole, 100) : NAN;
}

/* The counts cover whole runs, and are assumed to be spread evenly over them. */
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
        TRY(warn_of_share(warnings, "lost", percent_of(lost, whole.raw_samples + lost),
                          "%.0f samples or other records were lost while recording", lost));
    if (throttled > 0)
        TRY(warn_of_share(
            warnings, "throttled", percent_of(throttled * MAX_THROTTLE_NS, total_ns),
            "the kernel paused sampling %.0f times (see kernel.perf_event_max_sample_rate)",
            throttled));
    if (assumed >= MIN_ASSUMED_SAMPLES)
        TRY(warn_of_share(warnings, "assumed", percent_of(assumed, whole.raw_samples),
                          "%.0f samples may lack a caller: frame pointers were assumed in code "
                          "without unwind tables",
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
        SCOPED(breakdown_free) struct breakdown shares = {0};
        TRY(breakdown_measure(stacks, &shares));
        percent = fmin(percent, shares.runnable);
    }
    if (percent <= MAX_SILENT_INFERRED_PERCENT)
        return NULL;
    return warn_of_share(warnings, "inferred", percent,
                         "%s%.0f%% of the total was spent waiting for a CPU, at inferred stacks",
                         stacks->selection.is_partial ? "up to " : "", percent);
}

static sp_error *warn_of_times(struct warnings *warnings, const struct stacks *stacks)
{
    const char *problem = profile_timeline_problem(stacks->profile);
    if (problem)
        return warn(warnings, "timeline",
                    "the timeline %s, and is left out; the totals are complete", problem);
    const struct selection *selection = &stacks->selection;
    double all = 0;
    for (size_t i = 0;
         selection->timed_values.count && i < sp_profile_sample_count(stacks->profile); i++)
        all += (double)original_sample(selection, i).values[stacks->metric];
    double percent = all > 0 ? percent_of(selection->spread_values.items[stacks->metric], all) : 0;
    return percent < MINOR_PERCENT
               ? NULL
               : warn_of_share(
                     warnings, "untimed", percent,
                     "%.0f%% of this range is estimated: time without timestamps was spread evenly",
                     percent);
}

static sp_error *warn_of_uncounted_calls(struct warnings *warnings, const struct facts *facts)
{
    double paused = facts->of[FACT_CALLS_PAUSED].number, lost = facts->of[FACT_CALLS_LOST].number;
    if (paused > 0)
        TRY(warn(warnings, "calls-paused",
                 "calls were not counted for %s, as they came too fast; the count is a minimum, "
                 "and may be a small part of the whole",
                 format_value(paused, "nanoseconds").text));
    return lost > 0 ? warn_because(warnings, "calls-lost", "quieter",
                                   "the records of %s breakpoint hits were lost, so the count of "
                                   "calls is too low",
                                   format_value(lost, "count").text)
                    : NULL;
}

/* The recorder explains the off-CPU time of a whole run, but never sees all of an interval's. */
static sp_error *warn_of_off_cpu(struct warnings *warnings, const sp_profile *profile,
                                 const struct fact_value *facts)
{
    double elapsed = facts[FACT_ELAPSED].number, throttled = facts[FACT_QUOTA].number,
           off_cpu = elapsed - facts[FACT_USER].number - facts[FACT_SYSTEM].number;
    if (elapsed > 0 && throttled > NOTABLE_THROTTLING * elapsed)
        TRY(warn(warnings, "quota",
                 "the program was throttled by its CPU quota for up to %.0f%% of the run "
                 "(counted as runnable)",
                 percent_of(throttled, elapsed)));
    return off_cpu > NOTABLE_OFF_CPU * elapsed && throttled < off_cpu / 2 &&
                   facts[FACT_USER].text && !facts[FACT_HEAP_RATE].text &&
                   metric_named(profile, METRIC_WALL) == SIZE_MAX && count_intervals(profile) &&
                   !warnings_find(warnings, "waiting")
               ? warn(warnings, "waiting", WAITING_MESSAGE, percent_of(off_cpu, elapsed))
               : NULL;
}

static sp_error *find_warnings(struct warnings *warnings, const struct stacks *stacks)
{
    const sp_profile *profile = stacks->profile;
    struct outcomes outcomes = {0};
    TRY(outcomes_count(&outcomes, profile));
    TRY(warn_of_outcomes(warnings, &outcomes));
    for (size_t i = 0; i < sp_profile_comment_count(profile); i++) {
        const char *comment = sp_profile_comment(profile, i);
        if (starts_with(comment, "sp.format=") && !equal(comment, FORMAT_COMMENT))
            TRY(warn(
                warnings, "format",
                "a later release wrote this profile (%.30s); some of its data may not be shown",
                comment));
    }
    struct facts facts = facts_of_profile(profile);
    TRY(repeat_stored(warnings, stacks));
    TRY(warn_of_off_cpu(warnings, profile, facts.of));
    TRY(warn_of_uncounted_calls(warnings, &facts));
    TRY(warn_of_times(warnings, stacks));
    if (stacks->kind != METRIC_KIND_HEAP)
        TRY(warn_of_counts(warnings, stacks, &facts));
    return warn_of_inferred(warnings, stacks, facts.of[FACT_INFERRED].number);
}

sp_error *warn_of_runs(struct warnings *warnings, const struct stacks *stacks)
{
    SCOPED_WARNINGS found = {0};
    TRY(find_warnings(&found, stacks));
    return warnings_add_from_profile(warnings, &found);
}
