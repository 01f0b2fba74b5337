#include "heap_error.h"

#include "libsample/profile/conventions.h"
#include "libsample/profile/facts.h"

#include <math.h>

/* A block that is sampled with the chance p adds the variance weight^2 (1 - p). */
double heap_variance(const struct stacks *stacks, const sp_sample *sample)
{
    double value = fabs((double)sample->values[stacks->metric]);
    if (value == 0)
        return 0;
    sp_label rate = label_find(stacks->profile, sample->labels, LABEL_RATE);
    double bytes = (double)label_find(stacks->profile, sample->labels, LABEL_BYTES).number;
    if (!rate.key)
        return value * stacks->mean_weight;
    if (rate.number <= 1 || bytes <= 0)
        return 0;
    /* The peak is the mean of two halves, each sampled at twice the distance. */
    double halves = equal(stacks->type.name, METRIC_PEAK_SPACE) ? 2 : 1,
           odds = 1 / expm1(bytes / (halves * (double)rate.number)) / halves;
    return value * odds * (equal(stacks->type.unit, "bytes") ? bytes : 1);
}

void heap_measure(struct stacks *stacks)
{
    if (!is_heap_metric_name(stacks->type.name))
        return;
    struct facts facts = facts_of_profile(stacks->profile);
    double most = facts.of[FACT_HEAP_RATE].number;
    if (most <= 0)
        return;
    stacks->kind = METRIC_KIND_HEAP;
    double rate = 0; /* the longest mean distance between samples */
    for (sp_labels_id id = 0; id < sp_profile_labels_count(stacks->profile); id++)
        rate = fmax(rate, (double)label_find(stacks->profile, id, LABEL_RATE).number);
    /* A greater one is of a thinned site, whose own many samples show its error. */
    rate = rate > 0 ? fmin(rate, most) : most;
    /* It is what one sample more would add, and large blocks are not left to chance. */
    if (equal(stacks->type.unit, "bytes"))
        stacks->mean_weight = rate;
    /* But what such a site leaves in use may be missed. The fact bounds that; it counts as one
     * sigma. */
    if (equal(stacks->type.name, METRIC_INUSE_SPACE) || equal(stacks->type.name, METRIC_PEAK_SPACE))
        stacks->variance += pow(facts.of[FACT_HEAP_THINNED].number, 2);
    stacks->precision = rate > 1 ? PRECISION_SAMPLED : PRECISION_EXACT;
}
