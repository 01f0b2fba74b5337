#include "compare.h"

#include "function_match.h"
#include "measures.h"

#include "libsample/analysis/quality/quality.h"
#include "libsample/analysis/select/time_range.h"
#include "libsample/analysis/select/units.h"
#include "libsample/profile/conventions.h"
#include "libsample/profile/scoped.h"
#include "libsample/profile/unit_scale.h"

static bool all_have(const struct comparison *comparison, const char *metric)
{
    each_profile (entry, comparison)
        if (metric_named(entry->profile, metric) == SIZE_MAX)
            return false;
    return true;
}

/* Unless `*name` is set: the base's default metric, or else the last one that all profiles have. */
static sp_error *choose_metric(const struct comparison *comparison, const char **name,
                               struct warnings *warnings)
{
    const sp_profile *first = comparison->sides[BASE].profiles.items[0].profile;
    size_t index;
    TRY(sp_profile_find_metric(first, *name, &index));
    const char *preferred = sp_profile_metric(first, index).name;
    bool is_chosen = *name || all_have(comparison, preferred);
    *name = preferred;
    for (size_t i = sp_profile_metric_count(first); !is_chosen && i-- > 0;)
        if (all_have(comparison, sp_profile_metric(first, i).name)) {
            *name = sp_profile_metric(first, i).name;
            return warn(warnings, "metric", "some profiles lack the metric '%s'; comparing '%s'",
                        preferred, *name);
        }
    return NULL;
}

/* Wall time summed over threads grows when work is parallelized, so elapsed time is judged instead:
 * for whole runs, or per function if that metric was requested and recorded. */
static sp_error *choose_headline(struct comparison *comparison, const struct filters *filters,
                                 const char **name, struct warnings *warnings)
{
    bool wants_elapsed = *name && equal(*name, METRIC_ELAPSED),
         may_use_elapsed = !*name || wants_elapsed,
         has_elapsed = all_have(comparison, METRIC_ELAPSED);
    if (wants_elapsed && !has_elapsed)
        *name = NULL;
    TRY(choose_metric(comparison, name, warnings));
    if (!may_use_elapsed || (!wants_elapsed && !equal(*name, METRIC_WALL)))
        return NULL;
    if (wants_elapsed ? !has_elapsed : !filters_drop_samples(filters))
        comparison->headline = MEASURE_ELAPSED;
    return comparison->headline == MEASURE_ELAPSED && filters_drop_samples(filters)
               ? warn(warnings, "elapsed-unfiltered",
                      "filters do not apply to elapsed time, which covers whole runs")
               : NULL;
}

static sp_error *check_headline(struct comparison *comparison, const char *requested)
{
    if (comparison->measures[comparison->headline].is_known)
        return NULL;
    comparison->headline = MEASURE_TOTAL;
    return requested ? error_argument("cannot compare elapsed time: some runs did not record it")
                     : NULL;
}

static sp_error *find_side_runs(struct comparison *comparison, int side, struct warnings *warnings)
{
    SCOPED(interner_free) struct interner names = {0};
    vec_each (entry, &comparison->sides[side].profiles) {
        entry->scale = (double)unit_scale_of(entry->stacks.type.unit).factor /
                       (double)unit_scale_of(comparison->metric.unit).factor;
        TRY(runs_find(entry->profile, &entry->runs));
        TRY(runs_join_intervals(entry->profile, &entry->runs));
        TRY(outcomes_count(&comparison->sides[side].outcomes, entry->profile));
        comparison->sides[side].runs += (double)runs_total(&entry->runs);
        vec_each (name, &entry->runs.names.keys) {
            uint32_t id;
            size_t known = names.keys.count;
            TRY(intern(&names, name->data, name->size, &id));
            if (id < known && name->size && entry->stacks.precision != PRECISION_EXACT)
                TRY(warn(warnings, "repeated-run",
                         "the %s side has a duplicate run, which understates its variance",
                         side_name(side)));
        }
    }
    return NULL;
}

/* For how long a side was recorded within its range; 0 unless it consists of intervals. A level,
 * such as the heap in use, is counted once by each of them, so then it is their number. */
static sp_error *measure_intervals(const struct side *side, double *extent)
{
    const struct compared_profile *entry = side->profiles.items;
    SCOPED(intervals_free) struct intervals intervals = {0};
    *extent = 0;
    if (side->profiles.count == 1)
        TRY(intervals_find(entry->profile, &intervals));
    struct clock_range range =
        time_range_on_clock(selected_range(&entry->stacks.selection), intervals.origin_ns);
    if (!is_level_metric_name(entry->stacks.type.name)) {
        *extent = (double)intervals_cover(&intervals, range.from_ns, range.to_ns).covered_ns;
    } else {
        vec_each (span, &intervals.list)
            *extent += span->start_ns < range.to_ns && span->end_ns > range.from_ns;
    }
    return *extent > 0 || !intervals.list.count
               ? NULL
               : error_argument("nothing was recorded in its range of time");
}

/* A service has no end, so the lengths of two recordings of it say nothing about its speed. */
static sp_error *equalize_lengths(struct comparison *comparison, struct warnings *warnings)
{
    double extents[2];
    for (int side = BASE; side <= NEW; side++)
        TRY(error_context(measure_intervals(&comparison->sides[side], &extents[side]),
                          "the %s side", side_name(side)));
    if (extents[BASE] <= 0 || extents[NEW] <= 0)
        return NULL;
    comparison->compares_rates = true;
    struct compared_profile *base = comparison->sides[BASE].profiles.items;
    if (is_level_metric_name(comparison->metric.name)) {
        each_profile (entry, comparison)
            entry->scale /= extents[side];
        return NULL;
    }
    base->scale *= extents[NEW] / extents[BASE];
    return 100 * fabs(extents[NEW] / extents[BASE] - 1) < MINOR_PERCENT
               ? NULL
               : warn(warnings, "lengths", "the base covers %s, and is scaled to the new side's %s",
                      format_value(extents[BASE], "nanoseconds").text,
                      format_value(extents[NEW], "nanoseconds").text);
}

/* Warns about a pattern only if it matches nothing in any profile. */
static sp_error *filter_sides(struct comparison *comparison, const struct filters *filters,
                              struct warnings *warnings)
{
    SCOPED_WARNINGS misses = {0};
    bool always_misses = true;
    each_profile (entry, comparison) {
        warnings_free(&misses);
        struct filters own = filters_of_side(*filters, side == BASE);
        TRY(filters_apply(&own, entry->profile, &misses, &entry->stacks.selection));
        always_misses &= misses.list.count > 0;
    }
    for (size_t i = 0; always_misses && i < misses.list.count; i++)
        TRY(warnings_add_copy(warnings, &misses.list.items[i], ""));
    return NULL;
}

static sp_error *build_stacks(struct comparison *comparison, const struct stack_options *options)
{
    each_profile (entry, comparison) {
        struct selection selection = entry->stacks.selection;
        TRY(error_context(stacks_build_selected(&selection, options, &entry->stacks), "the %s side",
                          side_name(side)));
        sp_metric *metric = &comparison->metric, own = entry->stacks.type;
        if (metric->name && !same_metric(*metric, own))
            return error_argument("'%s' is in %s in one profile and in %s in another", own.name,
                                  metric->unit, own.unit);
        if (!metric->name || unit_scale_of(own.unit).factor < unit_scale_of(metric->unit).factor)
            *metric = own;
    }
    return NULL;
}

static sp_error *merge_side(const struct side *side, sp_profile **sum)
{
    SCOPED(release_merger) sp_merger *merger = NULL;
    TRY(sp_merger_new(0, &merger));
    vec_each (entry, &side->profiles)
        TRY(sp_merger_add(merger, entry->profile));
    return sp_merger_finish(merger, sum);
}

static sp_error *warn_of_stacks(struct warnings *warnings, const struct stacks *stacks)
{
    TRY(warn_of_runs(warnings, stacks));
    return warn_of_samples(warnings, stacks);
}

/* A warning's percentage must refer to the whole side, which takes merging its profiles. */
static sp_error *warn_of_sum(const struct side *side, const struct view_options *options,
                             struct warnings *warnings)
{
    SCOPED_WARNINGS each = {0};
    SCOPED_WARNINGS misses = {0};
    SCOPED_PROFILE *sum = NULL;
    SCOPED(selection_free) struct selection selection = {0};
    SCOPED(stacks_free) struct stacks stacks = {0};
    bool has_share = false;
    vec_each (entry, &side->profiles)
        TRY(warn_of_stacks(&each, &entry->stacks));
    vec_each (warning, &each.list)
        has_share |= !isnan(warning->percent) && !warning->is_minor;
    if (side->profiles.count == 1 || !has_share || !succeeded(merge_side(side, &sum))) {
        vec_each (warning, &each.list)
            TRY(warnings_add_copy(warnings, warning, ""));
        return NULL;
    }
    TRY(filters_apply(&options->filters, sum, &misses, &selection));
    TRY(stacks_build_selected(&selection, &options->stacks, &stacks));
    return warn_of_stacks(warnings, &stacks);
}

/* At most one warning per code for each side. */
static sp_error *warn_of_side(const struct comparison *comparison, int side,
                              const struct view_options *options, struct warnings *warnings)
{
    SCOPED_WARNINGS own = {0};
    /* Side-wide warnings come first, so they replace per-profile ones with the same code. */
    TRY(warn_of_outcomes(&own, &comparison->sides[side].outcomes));
    TRY(warn_of_sum(&comparison->sides[side], options, &own));
    /* The confidence intervals already reflect the sample count. */
    vec_each (warning, &own.list)
        if (warning == warnings_find(&own, warning->code) && !equal(warning->code, "few-samples"))
            TRY(warnings_add_copy(warnings, warning, side == BASE ? "base: " : "new: "));
    return NULL;
}

/* A tracer stays with a process from this share on. */
#define NOTABLY_TRACED_PERCENT 3.0

/* The percentage of the side's CPU time that a tracer sampled beside perf. */
static double traced_percent(const struct side *side)
{
    double traced = 0, cpu = 0;
    vec_each (entry, &side->profiles) {
        struct facts facts = facts_of_profile(entry->profile);
        traced += facts.of[FACT_KERNEL_TRACED].number;
        cpu += facts.of[FACT_USER].number + facts.of[FACT_SYSTEM].number;
    }
    return cpu > 0 ? 100 * traced / cpu : 0;
}

/* Stops use CPU only in the kernel. Their delays have no such bound. */
static double most_added_by_tracer(const struct comparison *comparison)
{
    const struct side *side = &comparison->sides[NEW];
    double system = 0;
    if (comparison->headline != MEASURE_TOTAL || !equal(comparison->metric.name, METRIC_CPU))
        return INFINITY;
    vec_each (entry, &side->profiles)
        system += entry->scale * facts_of_profile(entry->profile).of[FACT_SYSTEM].number;
    return system / side->runs;
}

static sp_error *warn_of_method(struct comparison *comparison, struct warnings *warnings)
{
    const struct side *base = &comparison->sides[BASE], *new = &comparison->sides[NEW];
    double traced[] = {traced_percent(base), traced_percent(new)};
    const struct compared_profile *first = base->profiles.items;
    const struct side_design *designs = comparison->design.sides;
    const char *engines[] = {facts_of_profile(first->profile).of[FACT_ENGINE].text,
                             facts_of_profile(new->profiles.items[0].profile).of[FACT_ENGINE].text};
    if (engines[0] && engines[1] && !equal(engines[0], engines[1]))
        TRY(warn(warnings, "engines",
                 "the sides used different engines (%s and %s), which may look like a change",
                 engines[0], engines[1]));
    else if (fmin(traced[BASE], traced[NEW]) < MINOR_PERCENT &&
             fmax(traced[BASE], traced[NEW]) > NOTABLY_TRACED_PERCENT) {
        comparison->tracing_cost =
            traced[NEW] > traced[BASE] ? most_added_by_tracer(comparison) : 0;
        TRY(warn(warnings, "traced",
                 "only the %s side had its kernel time sampled with ptrace, which adds to its time",
                 side_name(traced[NEW] > traced[BASE] ? NEW : BASE)));
    }
    if (MIN(designs[BASE].observations, designs[NEW].observations) > 1 ||
        first->stacks.precision == PRECISION_EXACT)
        return NULL;
    if (has_run_variance(&comparison->design))
        return warn(warnings, "single-run",
                    "one side has a single run or sum; assuming the other side's variance");
    return warn(warnings, "single-run", "one run or sum per side: %s",
                first->stacks.precision == PRECISION_SAMPLED
                    ? "intervals cover only sampling error, not run-to-run noise"
                    : "without sample counts, every difference is reported");
}

sp_error *comparison_open(struct comparison *comparison, const profile_vec sides[2],
                          const struct view_options *options, struct warnings *warnings)
{
    struct stack_options layout = options->stacks;
    for (int side = BASE; side <= NEW; side++)
        vec_each (profile, &sides[side])
            TRY(vec_push(&comparison->sides[side].profiles,
                         (struct compared_profile){.profile = *profile}));
    TRY(filter_sides(comparison, &options->filters, warnings));
    TRY(choose_headline(comparison, &options->filters, &layout.metric, warnings));
    TRY(build_stacks(comparison, &layout));
    TRY(match_functions(comparison));
    TRY(find_side_runs(comparison, BASE, warnings));
    TRY(find_side_runs(comparison, NEW, warnings));
    TRY(equalize_lengths(comparison, warnings));
    TRY(measure_runs(comparison, warnings));
    comparison->measures[MEASURE_ELAPSED].is_known &= !comparison->compares_rates;
    comparison->measures[MEASURE_CALLS].is_known &= !comparison->compares_rates;
    TRY(check_headline(comparison, options->stacks.metric));
    for (int side = BASE; side <= NEW; side++)
        TRY(warn_of_side(
            comparison, side,
            &(struct view_options){layout, filters_of_side(options->filters, side == BASE)},
            warnings));
    return warn_of_method(comparison, warnings);
}
