/* A metric's total, and how many samples it rests on. */
#include "heap_error.h"

#include "libsample/profile/conventions.h"
#include "libsample/profile/facts.h"

#include <math.h>

static size_t metric_named(const sp_profile *profile, const char *name)
{
    for (size_t i = 0; i < sp_profile_metric_count(profile); i++)
        if (equal(sp_profile_metric(profile, i).name, name))
            return i;
    return SIZE_MAX;
}

static void measure(struct stacks *stacks)
{
    const sp_profile *profile = stacks->profile;
    sp_header header = sp_profile_header(profile);
    stacks->count_metric = MIN(metric_named(profile, "samples"), metric_named(profile, "sample"));
    bool exact = equal(stacks->type.name, "calls") || facts_of_profile(profile).of[FACT_EXACT].text;
    /* The critical path repeats samples that are counted elsewhere. */
    bool is_path = stacks->kind == METRIC_KIND_ELAPSED;
    if (exact || is_path)
        stacks->count_metric = SIZE_MAX;
    double counted_weight = 0, magnitude = 0;
    for (size_t i = 0; i < stacks->sample_count; i++) {
        sp_sample sample = selected_sample(&stacks->selection, i);
        int64_t value = sample.values[stacks->metric];
        stacks->total += value;
        magnitude += fabs((double)value);
        if (value && stacks->count_metric != SIZE_MAX && sample.values[stacks->count_metric] > 0) {
            stacks->samples += (double)sample.values[stacks->count_metric];
            counted_weight += fabs((double)value);
        }
    }
    bool has_period =
        header.period > 0 && (is_path || equal(header.period_type, stacks->type.name)) &&
        equal(header.period_unit, stacks->type.unit) && ends_with(header.period_unit, "seconds");
    if (stacks->samples > 0) {
        stacks->mean_weight = counted_weight / stacks->samples;
    } else if (has_period && !exact) {
        stacks->mean_weight = (double)header.period;
        stacks->samples =
            stacks->count_metric == SIZE_MAX ? round(magnitude / stacks->mean_weight) : 0;
    }
    stacks->precision = exact                     ? PRECISION_EXACT
                        : stacks->mean_weight > 0 ? PRECISION_SAMPLED
                                                  : PRECISION_UNKNOWN;
    heap_measure(stacks);
    for (size_t i = 0; i < stacks->sample_count && stacks->precision == PRECISION_SAMPLED; i++) {
        sp_sample sample = selected_sample(&stacks->selection, i);
        stacks->variance += stacks_variance(stacks, &sample);
    }
}

static bool is_of_base(const sp_profile *profile, sp_labels_id labels)
{
    sp_label label = label_find(profile, labels, LABEL_BASE);
    return label.key && equal(label.text, "true");
}

double stacks_base_total(const struct stacks *stacks, size_t metric)
{
    double total = 0;
    for (size_t i = 0; stacks->is_difference && i < stacks->sample_count; i++) {
        sp_sample sample = selected_sample(&stacks->selection, i);
        if (is_of_base(stacks->profile, sample.labels))
            total += fabs((double)sample.values[metric]);
    }
    return total;
}

static void find_whole(struct stacks *stacks)
{
    for (sp_labels_id id = 0; id < sp_profile_labels_count(stacks->profile); id++)
        stacks->is_difference |= is_of_base(stacks->profile, id);
    double base = stacks_base_total(stacks, stacks->metric);
    /* Where values are negative, as in a delta from Go, shares are of their sizes, as in pprof. */
    stacks->whole = base;
    for (size_t i = 0; base == 0 && i < stacks->sample_count; i++)
        stacks->whole +=
            fabs((double)selected_sample(&stacks->selection, i).values[stacks->metric]);
    /* The error of a share would be that of one side alone. */
    if (stacks->is_difference && stacks->precision == PRECISION_SAMPLED)
        stacks->precision = PRECISION_UNKNOWN;
}

void stacks_total_of(struct stacks *stacks, size_t metric)
{
    stacks->profile = stacks->selection.profile;
    stacks->sample_count = selected_sample_count(&stacks->selection);
    stacks->no_stack = (sp_location_id)selected_location_count(&stacks->selection);
    stacks->metric = metric;
    stacks->type = sp_profile_metric(stacks->profile, stacks->metric);
    stacks->kind = equal(stacks->type.name, METRIC_WALL)      ? METRIC_KIND_WALL
                   : equal(stacks->type.name, METRIC_ELAPSED) ? METRIC_KIND_ELAPSED
                                                              : METRIC_KIND_OTHER;
    measure(stacks);
    find_whole(stacks);
}

sp_error *stacks_total(struct stacks *stacks, const char *metric)
{
    size_t column;
    TRY(sp_profile_find_metric(stacks->selection.profile, metric, &column));
    stacks_total_of(stacks, column);
    return NULL;
}

sp_error *stacks_measure(const sp_profile *profile, const char *metric, struct stacks *stacks)
{
    *stacks = (struct stacks){.selection = selection_of_all(profile)};
    return stacks_total(stacks, metric);
}

/* Two samples more keep a sum of few from looking certain. */
double stacks_sum_error(const struct stacks *stacks, double variance)
{
    return stacks->precision == PRECISION_SAMPLED
               ? 1.96 * sqrt(variance + 2 * stacks->mean_weight * stacks->mean_weight)
               : 0;
}

double stacks_share_error(const struct stacks *stacks, int64_t value, double variance)
{
    if (!stacks->total)
        return 0;
    if (stacks->kind == METRIC_KIND_HEAP)
        return 100 * stacks_sum_error(stacks, variance) / fabs((double)stacks->total);
    /* Agresti and Coull's two extra samples each way keep 0% and 100% from looking certain. */
    double weight = stacks->mean_weight, total = fabs((double)stacks->total) + 4 * weight;
    double share = fmin((fabs((double)value) + 2 * weight) / total, 1);
    double inside = variance + 2 * weight * weight,
           outside = fmax(stacks->variance - variance, 0) + 2 * weight * weight;
    return 100 * 1.96 * sqrt((1 - share) * (1 - share) * inside + share * share * outside) / total;
}

double stacks_known_error(const struct stacks *stacks, int64_t value, double variance)
{
    return stacks->precision == PRECISION_SAMPLED ? stacks_share_error(stacks, value, variance)
           : stacks->precision == PRECISION_EXACT ? 0
                                                  : NAN;
}
