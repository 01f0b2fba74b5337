#include "statistics.h"

#include "student.h"

#include "libsample/base/vec.h"

#include <math.h>

/* Significance levels. Their sum keeps the chance of any false positive below 5%. */
#define TOTAL_ALPHA 0.01
#define FAMILY_ALPHA 0.035
#define INTERVAL_ALPHA 0.05
/* Alpha spending: each stage of a sequential test uses this share of the remaining alpha. */
#define ALPHA_SPENT_PER_STAGE 0.25
/* Below this relative standard error, the log scale would only add rounding error. */
#define MIN_LOG_SCALE_ERROR 1e-4
enum { MIN_SAMPLES = 10 }; /* with fewer, the normal approximation is too poor for a test */

static double alpha_at_stage(const struct design *design, double alpha)
{
    return design->stage
               ? alpha * ALPHA_SPENT_PER_STAGE * pow(1 - ALPHA_SPENT_PER_STAGE, design->stage - 1)
               : alpha;
}

/* The log scale needs individual runs, and at least two on each side. */
static bool uses_log_scale(const struct design *design)
{
    const struct side_design *sides = design->sides;
    return sides[BASE].observations == sides[BASE].runs &&
           sides[NEW].observations == sides[NEW].runs && MIN(sides[BASE].runs, sides[NEW].runs) > 1;
}

/* The scale is asinh(value / knee): logarithmic, but linear near 0, where samples are few. */
static double knee_of(const struct design *design)
{
    return MIN_SAMPLES *
           MAX(MAX(design->sides[BASE].sample_weight, design->sides[NEW].sample_weight), 1.0);
}

void series_add(struct series *series, const struct design *design, double value, double runs,
                double sampling_variance)
{
    double logarithm = value != 0 && uses_log_scale(design) ? asinh(value / knee_of(design)) : 0;
    series->sum += value;
    series->squares += (long double)value * value / runs;
    series->log_sum += logarithm;
    series->log_squares += logarithm * logarithm;
    series->sampling_variance += sampling_variance;
}

/* A floor for a run's variance, since a few runs can have equal sample counts by chance. */
static double variance_floor(const struct series *series, const struct side_design *own)
{
    double square = own->sample_weight * own->sample_weight;
    return fmin(fmax(series->sampling_variance / own->runs, square / 4), 4 * square);
}

/* The variance of one run, estimated from the differences between observations. */
static double run_variance(const struct series *series, const struct side_design *own)
{
    double variance = (double)((series->squares - series->sum * series->sum / own->runs) /
                               (own->observations - 1));
    return fmax(variance, variance_floor(series, own));
}

static double variance_of_mean(const struct series *const series[2], const struct design *design,
                               int side)
{
    const struct side_design *own = &design->sides[side], *other = &design->sides[!side];
    if (own->observations > 1)
        return run_variance(series[side], own) / own->runs;
    double variance =
        fmax(series[side]->sampling_variance, own->sample_weight * own->sample_weight) / own->runs;
    if (other->observations > 1)
        variance = fmax(variance, run_variance(series[!side], other));
    return variance / own->runs;
}

/* Welch-Satterthwaite degrees of freedom. A variance borrowed from the other side adds none. */
static double degrees_of_freedom(const double variances[2], const struct design *design)
{
    double base = design->sides[BASE].observations - 1, new = design->sides[NEW].observations - 1;
    if (base == 0 || new == 0)
        return has_run_variance(design) ? base + new : NORMAL_FREEDOM;
    double sum = variances[BASE] + variances[NEW];
    return sum * sum /
           (variances[BASE] * variances[BASE] / base + variances[NEW] * variances[NEW] / new);
}

/* Welch's test on the log scale: noise grows with cost, and the transform evens that out. */
static double log_scale_p(const struct series *const series[2], const struct design *design,
                          double growth)
{
    double means[2], variances[2], knee = knee_of(design);
    for (int side = BASE; side <= NEW; side++) {
        const struct side_design *own = &design->sides[side];
        double mean = (double)(series[side]->sum / own->runs);
        means[side] = series[side]->log_sum / own->runs;
        double variance =
            (series[side]->log_squares - series[side]->log_sum * means[side]) / (own->runs - 1);
        variances[side] =
            fmax(variance, variance_floor(series[side], own) / (knee * knee + mean * mean)) /
            own->runs;
    }
    double difference = means[NEW] - means[BASE], error = sqrt(variances[BASE] + variances[NEW]);
    return difference * growth > 0 && error > 0
               ? student_p(difference / error, degrees_of_freedom(variances, design))
               : 1;
}

/* Critical values are slow to compute, and with one run per side every row needs the same one. */
struct critical_value {
    double freedom, t;
};

static struct change estimate(const struct series *const series[2], const struct design *design,
                              struct critical_value *cached)
{
    double variances[2], means[2], samples = 0;
    for (int side = BASE; side <= NEW; side++) {
        const struct side_design *own = &design->sides[side];
        variances[side] = variance_of_mean(series, design, side);
        means[side] = (double)(series[side]->sum / own->runs);
        samples += own->sample_weight > 0 ? fabs((double)series[side]->sum) / own->sample_weight
                                          : INFINITY;
    }
    double growth = means[NEW] - means[BASE], size = fabs(means[BASE]) + fabs(means[NEW]);
    struct change change = {means[BASE], means[NEW], .low = growth, .high = growth, .p = 1};
    change.error = sqrt(variances[BASE] + variances[NEW]);
    change.is_tested = samples >= MIN_SAMPLES && size > 0;
    if (change.error == 0) {
        change.p = growth == 0;
        return change;
    }
    double freedom = degrees_of_freedom(variances, design);
    if (freedom != cached->freedom)
        *cached = (struct critical_value){
            freedom, student_t(alpha_at_stage(design, INTERVAL_ALPHA), freedom)};
    change.low -= cached->t * change.error;
    change.high += cached->t * change.error;
    /* A cost cannot drop by more than 100%. */
    if (change.base >= 0 && change.new >= 0)
        change.low = fmax(change.low, -change.base);
    if (change.is_tested && (change.low > 0 || change.high < 0))
        change.p = uses_log_scale(design) && change.error > MIN_LOG_SCALE_ERROR * size
                       ? log_scale_p(series, design, growth)
                       : student_p(growth / change.error, freedom);
    return change;
}

/* The test is stricter than the 95% interval, so the interval is widened to match the verdict. */
static void widen_to_verdict(struct change *change)
{
    if (change->verdict != VERDICT_NOISE)
        return;
    change->low = fmin(change->low, 0);
    change->high = fmax(change->high, 0);
}

static void mark_significant(struct change *change)
{
    change->verdict = growth_of(change) > 0 ? VERDICT_INCREASE : VERDICT_DECREASE;
}

struct change test_single(const struct series *base, const struct series *new,
                          const struct design *design)
{
    struct change change =
        estimate((const struct series *[]){base, new}, design, &(struct critical_value){0});
    if (change.p < alpha_at_stage(design, TOTAL_ALPHA))
        mark_significant(&change);
    widen_to_verdict(&change);
    return change;
}

struct candidate {
    struct change *change;
    double weight;
};

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return COMPARE(a->change->p / a->weight, b->change->p / b->weight);
}

static double size_of(const struct change *change)
{
    return change->is_tested ? fabs(change->base) + fabs(change->new) : 0;
}

sp_error *test_family(const struct series *base, const struct series *new, size_t count,
                      const struct design *design, struct change *changes)
{
    struct critical_value cached = {0};
    double tested = 0, size = 0, alpha = alpha_at_stage(design, FAMILY_ALPHA);
    for (size_t i = 0; i < count; i++) {
        changes[i] = estimate((const struct series *[]){&base[i], &new[i]}, design, &cached);
        tested += changes[i].is_tested;
        size += size_of(&changes[i]);
    }
    /* Weighted Holm correction: half of alpha is shared equally, and half in proportion to size. */
    SCOPED_VEC(struct candidate) candidates = {0};
    for (size_t i = 0; i < count; i++)
        if (changes[i].is_tested && changes[i].p < alpha)
            TRY(vec_push(
                &candidates,
                (struct candidate){&changes[i], (1 / tested + size_of(&changes[i]) / size) / 2}));
    vec_sort(&candidates, compare_candidates);
    double weight_left = 1;
    vec_each (candidate, &candidates) {
        if (candidate->change->p * weight_left >= alpha * candidate->weight)
            break;
        mark_significant(candidate->change);
        weight_left -= candidate->weight;
    }
    for (size_t i = 0; i < count; i++)
        widen_to_verdict(&changes[i]);
    return NULL;
}
