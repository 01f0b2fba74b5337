/* A metric's total, and how many samples it rests on. */
#include "stacks.h"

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
    if (exact)
        stacks->count_metric = SIZE_MAX;
    double counted_weight = 0, magnitude = 0;
    for (size_t i = 0; i < stacks->sample_count; i++) {
        sp_sample sample = sp_profile_sample(profile, i);
        int64_t value = sample.values[stacks->metric];
        stacks->total += value;
        magnitude += fabs((double)value);
        if (value && stacks->count_metric != SIZE_MAX && sample.values[stacks->count_metric] > 0) {
            stacks->samples += (double)sample.values[stacks->count_metric];
            counted_weight += fabs((double)value);
        }
    }
    bool has_period = header.period > 0 && equal(header.period_type, stacks->type.name) &&
                      equal(header.period_unit, stacks->type.unit) &&
                      ends_with(header.period_unit, "seconds");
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
    for (size_t i = 0; i < stacks->sample_count && stacks->precision == PRECISION_SAMPLED; i++) {
        sp_sample sample = sp_profile_sample(profile, i);
        stacks->variance += stacks_variance(stacks, &sample);
    }
}

sp_error *stacks_measure(const sp_profile *profile, const char *metric, struct stacks *stacks)
{
    *stacks = (struct stacks){.profile = profile,
                              .sample_count = sp_profile_sample_count(profile),
                              .no_stack = (sp_location_id)sp_profile_location_count(profile)};
    TRY(sp_profile_find_metric(profile, metric, &stacks->metric));
    stacks->type = sp_profile_metric(profile, stacks->metric);
    measure(stacks);
    return NULL;
}

double stacks_share_error(const struct stacks *stacks, int64_t value, double variance)
{
    if (!stacks->total)
        return 0;
    /* Agresti and Coull's two extra samples each way keep 0% and 100% from looking certain. */
    double weight = stacks->mean_weight, total = fabs((double)stacks->total) + 4 * weight;
    double share = fmin((fabs((double)value) + 2 * weight) / total, 1);
    double inside = variance + 2 * weight * weight,
           outside = fmax(stacks->variance - variance, 0) + 2 * weight * weight;
    return 100 * 1.96 * sqrt((1 - share) * (1 - share) * inside + share * share * outside) / total;
}
