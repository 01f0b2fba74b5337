#include "comparison.h"

#include "function_match.h"
#include "measures.h"

#include "libsample/profile/conventions.h"
#include "libsample/profile/scoped.h"
#include "libsample/profile/unit_scale.h"

void comparison_free(struct comparison *comparison)
{
    each_profile (entry, comparison) {
        stacks_free(&entry->stacks);
        runs_free(&entry->runs);
        vec_free(&entry->functions);
    }
    vec_free(&comparison->sides[BASE].profiles);
    vec_free(&comparison->sides[NEW].profiles);
    vec_free(&comparison->functions);
    for (int id = 0; id < MEASURE_COUNT; id++) {
        vec_free(&comparison->measures[id].sides[BASE]);
        vec_free(&comparison->measures[id].sides[NEW]);
    }
}

static bool all_have(const struct comparison *comparison, const char *metric)
{
    size_t index;
    each_profile (entry, comparison)
        if (!succeeded(sp_profile_find_metric(entry->profile, metric, &index)))
            return false;
    return true;
}

/* The base's default metric, or else the last one that every profile has. */
static sp_error *choose_metric(const struct comparison *comparison, const char **name,
                               struct warnings *warnings)
{
    const sp_profile *first = comparison->sides[BASE].profiles.items[0].profile;
    size_t index;
    TRY(sp_profile_find_metric(first, *name, &index));
    const char *preferred = sp_profile_metric(first, index).name;
    bool is_settled = *name || all_have(comparison, preferred);
    *name = preferred;
    for (size_t i = sp_profile_metric_count(first); !is_settled && i-- > 0;)
        if (all_have(comparison, sp_profile_metric(first, i).name)) {
            *name = sp_profile_metric(first, i).name;
            return warn(warnings, "metric", "not every profile has '%s', so '%s' is compared",
                        preferred, *name);
        }
    return NULL;
}

/*
 * Time summed over threads grows when work is spread over more of them, so waiting is judged by
 * elapsed time: as a whole, or by function if that metric is asked for and the profiles have it.
 */
static sp_error *choose_subject(struct comparison *comparison, const struct filters *filters,
                                const char **name, struct warnings *warnings)
{
    bool is_asked = *name && equal(*name, METRIC_ELAPSED), is_free = !*name || is_asked,
         is_recorded = all_have(comparison, METRIC_ELAPSED);
    if (is_asked && !is_recorded)
        *name = NULL;
    TRY(choose_metric(comparison, name, warnings));
    if (!is_free || (!is_asked && !equal(*name, METRIC_WALL)))
        return NULL;
    if (is_asked ? !is_recorded : !filters_drop_samples(filters))
        comparison->headline = MEASURE_ELAPSED;
    return comparison->headline == MEASURE_ELAPSED && filters_drop_samples(filters)
               ? warn(warnings, "elapsed-unfiltered",
                      "elapsed time is that of whole runs; the filters narrow only the rest")
               : NULL;
}

static sp_error *check_headline(struct comparison *comparison, const char *asked)
{
    if (comparison->measures[comparison->headline].is_known)
        return NULL;
    comparison->headline = MEASURE_TOTAL;
    return asked ? error_argument("not every run says how long it took, so elapsed time cannot be "
                                  "compared")
                 : NULL;
}

static sp_error *measure_side(struct comparison *comparison, int side, struct warnings *warnings)
{
    SCOPED(interner_free) struct interner names = {0};
    vec_each (entry, &comparison->sides[side].profiles) {
        entry->scale = (double)unit_scale_of(entry->stacks.type.unit).factor /
                       (double)unit_scale_of(comparison->metric.unit).factor;
        TRY(runs_find(entry->profile, &entry->runs));
        TRY(outcomes_count(&comparison->sides[side].outcomes, entry->profile));
        comparison->sides[side].runs += (double)runs_total(&entry->runs);
        vec_each (name, &entry->runs.names.keys) {
            uint32_t id;
            size_t known = names.keys.count;
            TRY(intern(&names, name->data, name->size, &id));
            if (id < known && name->size && entry->stacks.precision != PRECISION_EXACT)
                TRY(warn(warnings, "repeated-run",
                         "the %s side has the same run more than once, which makes its noise look "
                         "smaller than it is",
                         side_name(side)));
        }
    }
    return NULL;
}

/* A pattern may well miss some runs; it is at fault only if it misses them all. */
static sp_error *filter_sides(struct comparison *comparison, const struct filters *filters,
                              struct warnings *warnings)
{
    SCOPED_WARNINGS misses = {0};
    bool always_misses = true;
    each_profile (entry, comparison) {
        warnings_free(&misses);
        TRY(filters_apply(filters, entry->profile, &misses, &entry->stacks.selection));
        always_misses &= misses.list.count > 0;
    }
    for (size_t i = 0; always_misses && i < misses.list.count; i++)
        TRY(warn_again(warnings, &misses.list.items[i], ""));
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

static sp_error *warn_of_each(const struct side *side, struct warnings *warnings)
{
    vec_each (entry, &side->profiles) {
        TRY(warn_of_runs(warnings, &entry->stacks));
        TRY(warn_of_samples(warnings, &entry->stacks));
    }
    return NULL;
}

/* A share must be that of the whole side, so where there is one, the profiles are added up. */
static sp_error *warn_of_sum(const struct side *side, const struct view_options *options,
                             struct warnings *warnings)
{
    SCOPED_WARNINGS each = {0};
    SCOPED_WARNINGS misses = {0};
    SCOPED_PROFILE *sum = NULL;
    SCOPED_SELECTION selection = {0};
    SCOPED(stacks_free) struct stacks stacks = {0};
    bool has_share = false;
    TRY(warn_of_each(side, &each));

    vec_each (warning, &each.list)
        has_share |= !isnan(warning->percent) && !warning->is_aside;
    if (side->profiles.count == 1 || !has_share || !succeeded(merge_side(side, &sum))) {
        vec_each (warning, &each.list)
            TRY(warn_again(warnings, warning, ""));
        return NULL;
    }

    TRY(filters_apply(&options->filters, sum, &misses, &selection));
    TRY(stacks_build_selected(&selection, &options->stacks, &stacks));
    TRY(warn_of_runs(warnings, &stacks));
    return warn_of_samples(warnings, &stacks);
}

/* One warning of each kind for each side. */
static sp_error *warn_of_side(const struct comparison *comparison, int side,
                              const struct view_options *options, struct warnings *warnings)
{
    SCOPED(interner_free) struct interner codes = {0};
    SCOPED_WARNINGS own = {0};
    /* These are about the whole side, and come first so that they stand for each profile's own. */
    TRY(warn_of_outcomes(&own, &comparison->sides[side].outcomes));
    TRY(warn_of_sum(&comparison->sides[side], options, &own));
    vec_each (warning, &own.list) {
        uint32_t id;
        size_t known = codes.keys.count;
        TRY(intern_string(&codes, warning->code, &id));
        /* The intervals say how much the samples are worth. */
        if (id == known && !equal(warning->code, "few-samples"))
            TRY(warn_again(warnings, warning, side == BASE ? "base: " : "new: "));
    }
    return NULL;
}

static sp_error *warn_of_method(const struct comparison *comparison, struct warnings *warnings)
{
    const struct side *base = &comparison->sides[BASE], *new = &comparison->sides[NEW];
    const struct compared_profile *first = base->profiles.items;
    const struct side_shape *shapes = comparison->design.shapes;
    const char *engines[] = {facts_of_profile(first->profile).of[FACT_ENGINE].text,
                             facts_of_profile(new->profiles.items[0].profile).of[FACT_ENGINE].text};
    if (engines[0] && engines[1] && !equal(engines[0], engines[1]))
        TRY(warn(warnings, "engines",
                 "the sides were recorded in different ways (%s and %s), which can show as change",
                 engines[0], engines[1]));
    if (MIN(shapes[BASE].groups, shapes[NEW].groups) > 1 ||
        first->stacks.precision == PRECISION_EXACT)
        return NULL;

    if (sees_spread(&comparison->design))
        return warn(warnings, "single-run",
                    "one side has a single run or sum, and is taken to be as noisy as the other");
    return warn(warnings, "single-run",
                "with one run or sum a side, %s, and run-to-run noise cannot be seen",
                first->stacks.precision == PRECISION_SAMPLED
                    ? "only sampling error is allowed for"
                    : "and no count of samples, every difference is shown");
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
    TRY(choose_subject(comparison, &options->filters, &layout.metric, warnings));
    TRY(build_stacks(comparison, &layout));
    TRY(match_functions(comparison));
    TRY(measure_side(comparison, BASE, warnings));
    TRY(measure_side(comparison, NEW, warnings));
    TRY(measure_runs(comparison, warnings));
    TRY(check_headline(comparison, options->stacks.metric));
    for (int side = BASE; side <= NEW; side++)
        TRY(warn_of_side(comparison, side, &(struct view_options){layout, options->filters},
                         warnings));
    return warn_of_method(comparison, warnings);
}

sp_error *comparison_each_stack(const struct comparison *comparison,
                                sp_error *(*visit)(void *, const struct compared_stack *),
                                void *context)
{
    SCOPED_MEMORY id_vec frames = {0};
    SCOPED_MEMORY id_vec functions = {0};
    each_profile (entry, comparison)
        for (size_t i = 0; i < entry->stacks.sample_count; i++) {
            sp_sample sample = stacks_sample(&entry->stacks, i);
            double cost = cost_per_run(comparison, side, entry, &sample);
            if (cost == 0)
                continue;
            TRY(stacks_expand(&entry->stacks, &sample, &frames));
            functions.count = 0;
            vec_each (frame, &frames)
                TRY(vec_push(&functions, entry->functions.items[*frame]));
            TRY(visit(context, &(struct compared_stack){side, entry, frames.items, functions.items,
                                                        frames.count, side == NEW ? cost : -cost}));
        }
    return NULL;
}
