#include "call_measures.h"

#include "libsample/analysis/calls/latency.h"

/* The rank of a quantile is binomial, so one standard error of it spans this much of the values. */
static struct observation observe_quantile(const call_batch_vec *batches, double quantile,
                                           double runs)
{
    struct batch_sums sums = sum_of_batches(batches);
    double step = sqrt(quantile * (1 - quantile) / fmax((double)timed_calls(&sums), 1)),
           error = (batches_quantile(batches, CALL_ELAPSED, quantile + step) -
                    batches_quantile(batches, CALL_ELAPSED, quantile - step)) /
                   2;
    return (struct observation){runs * batches_quantile(batches, CALL_ELAPSED, quantile), runs,
                                .sampling_variance = pow(runs * error, 2)};
}

static sp_error *observe_profile(struct comparison *comparison, int side,
                                 const struct compared_profile *entry,
                                 struct timed_function *function)
{
    SCOPED_MEMORY call_batch_vec of_run = {0};
    batches_sort(&function->batches, CALL_ELAPSED);
    for (uint32_t run = 0; run < entry->runs.counts.count; run++) {
        size_t at = entry->first_observation + run;
        double runs = (double)entry->runs.counts.items[run];
        of_run.count = 0;
        vec_each (batch, &function->batches)
            if (entry->runs.of_labels.items[stacks_sample(&entry->stacks, batch->sample).labels] ==
                run)
                TRY(vec_push(&of_run, *batch));
        struct batch_sums sums = sum_of_batches(&of_run);
        comparison->measures[MEASURE_CALLS].sides[side].items[at].value = (double)sums.calls;
        comparison->calls[side].all += (double)sums.calls;
        comparison->calls[side].untimed += (double)sums.unseen;
        comparison->measures[MEASURE_P50].sides[side].items[at] =
            observe_quantile(&of_run, 0.5, runs);
        comparison->measures[MEASURE_P99].sides[side].items[at] =
            observe_quantile(&of_run, 0.99, runs);
    }
    return NULL;
}

/* The function that all runs of a side have timed: NULL if none has, and else FACT_VARIOUS. */
static const char *function_of_side(const struct side *side)
{
    const char *name = NULL;
    bool lacks_any = false;
    vec_each (entry, &side->profiles)
        vec_each (facts, &entry->runs.facts) {
            const char *own = facts->of[FACT_CALLS_FUNCTION].text;
            lacks_any |= !own;
            name = !own ? name : !name || equal(name, own) ? own : FACT_VARIOUS;
        }
    return name && lacks_any ? FACT_VARIOUS : name;
}

static double untimed_share(const struct comparison *comparison)
{
    return fmax(comparison->calls[BASE].untimed / fmax(comparison->calls[BASE].all, 1),
                comparison->calls[NEW].untimed / fmax(comparison->calls[NEW].all, 1));
}

bool untimed_calls_hide(const struct comparison *comparison, enum measure_id measure)
{
    return (measure == MEASURE_P50 || measure == MEASURE_P99) &&
           2 * untimed_share(comparison) >= (measure == MEASURE_P50 ? 0.5 : 0.01);
}

sp_error *observe_timed_calls(struct comparison *comparison, struct warnings *warnings)
{
    const char *base = function_of_side(&comparison->sides[BASE]),
               *new = function_of_side(&comparison->sides[NEW]);
    if (!base && !new)
        return NULL;
    if (!base || !new || !equal(base, new) || equal(base, FACT_VARIOUS))
        return warn(
            warnings, "calls-differ",
            "the runs timed different calls (%s, and %s), whose breakpoints may look like a "
            "change",
            base ?: "none", new ?: "none");
    comparison->timed_function = base;
    each_profile (entry, comparison) {
        SCOPED(timed_functions_free) timed_function_vec functions = {0};
        TRY(timed_functions_find(&entry->stacks, &functions));
        struct timed_function *function = timed_function_named(&functions, base);
        comparison->timed_function = function ? comparison->timed_function : NULL;
        if (function)
            TRY(observe_profile(comparison, side, entry, function));
    }
    return untimed_calls_hide(comparison, MEASURE_P99)
               ? warn(warnings, "calls-untimed",
                      "%.1f%% of one side's calls are untimed, and not in its percentiles",
                      100 * untimed_share(comparison))
               : NULL;
}
