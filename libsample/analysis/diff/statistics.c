#include "statistics.h"

#include "student.h"

#include "libsample/base/vec.h"

#include <math.h>

/* Together under 5%: the chance of any alarm between equal builds. */
#define WHOLE_ALPHA 0.01
#define PARTS_ALPHA 0.035
#define INTERVAL_ALPHA 0.05
/* Each look spends this share of what earlier looks have left of those chances. */
#define SPENT_PER_LOOK 0.25
/* Below this relative error, logarithms would change nothing but the rounding. */
#define SLIGHT_ERROR 1e-4
enum { FEWEST_SAMPLES = 10 };

static double alpha_at_look(const struct design *design, double alpha)
{
    return design->look ? alpha * SPENT_PER_LOOK * pow(1 - SPENT_PER_LOOK, design->look - 1)
                        : alpha;
}

/* Folded runs have no logarithms, and a single run has no spread of them. */
static bool has_logarithms(const struct design *design)
{
    const struct side_shape *base = &design->shapes[BASE], *new = &design->shapes[NEW];
    return base->groups == base->runs && new->groups == new->runs &&MIN(base->runs, new->runs) > 1;
}

/* The scale is asinh(value / knee): logarithmic, but linear for a few samples or none. */
static double knee_of(const struct design *design)
{
    return FEWEST_SAMPLES *
           MAX(MAX(design->shapes[BASE].sample_weight, design->shapes[NEW].sample_weight), 1.0);
}

void series_add(struct series *series, const struct design *design, double value, double runs,
                double sampling_variance)
{
    double logarithm = value != 0 && has_logarithms(design) ? asinh(value / knee_of(design)) : 0;
    series->sum += value;
    series->squares += (long double)value * value / runs;
    series->log_sum += logarithm;
    series->log_squares += logarithm * logarithm;
    series->sampling_variance += sampling_variance;
}

/* The least variance of a run: a few runs may get the very same few samples by luck. */
static double coarseness(const struct series *series, const struct side_shape *shape)
{
    double square = shape->sample_weight * shape->sample_weight;
    return fmin(fmax(series->sampling_variance / shape->runs, square / 4), 4 * square);
}

/* The variance of one run, from the spread between groups. */
static double spread(const struct series *series, const struct side_shape *shape)
{
    double variance =
        (double)((series->squares - series->sum * series->sum / shape->runs) / (shape->groups - 1));
    return fmax(variance, coarseness(series, shape));
}

static double variance_of_mean(const struct series *const series[2], const struct design *design,
                               int side)
{
    const struct side_shape *shape = &design->shapes[side], *other = &design->shapes[!side];
    if (shape->groups > 1)
        return spread(series[side], shape) / shape->runs;
    double sampling =
        fmax(series[side]->sampling_variance, shape->sample_weight * shape->sample_weight) /
        shape->runs;
    return (other->groups > 1 ? fmax(sampling, spread(series[!side], other)) : sampling) /
           shape->runs;
}

/* Welch and Satterthwaite; a borrowed spread brings no freedom of its own. */
static double freedom_of(const double variances[2], const struct design *design)
{
    double base = design->shapes[BASE].groups - 1, new = design->shapes[NEW].groups - 1;
    if (base == 0 || new == 0)
        return sees_spread(design) ? base + new : NORMAL_FREEDOM;
    double sum = variances[BASE] + variances[NEW];
    return sum * sum /
           (variances[BASE] * variances[BASE] / base + variances[NEW] * variances[NEW] / new);
}

/* Noise grows with cost. On this scale a side that has grown is no noisier for it. */
static double p_of_logarithms(const struct series *const series[2], const struct design *design,
                              double growth)
{
    double means[2], variances[2], knee = knee_of(design);
    for (int side = BASE; side <= NEW; side++) {
        const struct side_shape *shape = &design->shapes[side];
        double mean = (double)(series[side]->sum / shape->runs);
        means[side] = series[side]->log_sum / shape->runs;
        double variance =
            (series[side]->log_squares - series[side]->log_sum * means[side]) / (shape->runs - 1);
        variances[side] =
            fmax(variance, coarseness(series[side], shape) / (knee * knee + mean * mean)) /
            shape->runs;
    }
    double difference = means[NEW] - means[BASE], error = sqrt(variances[BASE] + variances[NEW]);
    return difference * growth > 0 && error > 0
               ? student_p(difference / error, freedom_of(variances, design))
               : 1;
}

/* Finding a t is slow, and without spread every row needs the same one. */
struct last_t {
    double freedom, t;
};

static struct change estimate(const struct series *const series[2], const struct design *design,
                              struct last_t *last)
{
    double variances[2], means[2], samples = 0;
    for (int side = BASE; side <= NEW; side++) {
        const struct side_shape *shape = &design->shapes[side];
        variances[side] = variance_of_mean(series, design, side);
        means[side] = (double)(series[side]->sum / shape->runs);
        samples += shape->sample_weight > 0 ? fabs((double)series[side]->sum) / shape->sample_weight
                                            : INFINITY;
    }
    double growth = means[NEW] - means[BASE], size = fabs(means[BASE]) + fabs(means[NEW]);
    struct change change = {
        .base = means[BASE],
        .new = means[NEW],
        .low = growth,
        .high = growth,
        .error = sqrt(variances[BASE] + variances[NEW]),
        .p = 1,
        .is_tested = samples >= FEWEST_SAMPLES &&size > 0,
    };
    if (change.error == 0) {
        change.p = growth == 0;
        return change;
    }
    double freedom = freedom_of(variances, design);
    if (freedom != last->freedom)
        *last = (struct last_t){freedom, student_t(alpha_at_look(design, INTERVAL_ALPHA), freedom)};
    change.low -= last->t * change.error;
    change.high += last->t * change.error;
    /* An amount cannot fall below nothing. */
    if (change.base >= 0 && change.new >= 0)
        change.low = fmax(change.low, -change.base);
    if (change.is_tested && (change.low > 0 || change.high < 0))
        change.p = has_logarithms(design) && change.error > SLIGHT_ERROR * size
                       ? p_of_logarithms(series, design, growth)
                       : student_p(growth / change.error, freedom);
    return change;
}

static void accept(struct change *change)
{
    change->verdict = growth_of(change) > 0 ? VERDICT_INCREASE : VERDICT_DECREASE;
}

/* An interval holds every value that was not ruled out, and 0 takes more to rule out. */
static void widen_to_verdict(struct change *change)
{
    if (change->verdict != VERDICT_NOISE)
        return;
    change->low = fmin(change->low, 0);
    change->high = fmax(change->high, 0);
}

struct change judge_whole(const struct series *base, const struct series *new,
                          const struct design *design)
{
    struct change change =
        estimate((const struct series *[]){base, new}, design, &(struct last_t){0});
    if (change.p < alpha_at_look(design, WHOLE_ALPHA))
        accept(&change);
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

sp_error *judge_parts(const struct series *base, const struct series *new, size_t count,
                      const struct design *design, struct change *changes)
{
    struct last_t last = {0};
    double tested = 0, size = 0, alpha = alpha_at_look(design, PARTS_ALPHA);
    for (size_t i = 0; i < count; i++) {
        changes[i] = estimate((const struct series *[]){&base[i], &new[i]}, design, &last);
        tested += changes[i].is_tested;
        size += size_of(&changes[i]);
    }
    /* Holm's correction, with half the allowance shared equally and half by size. */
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
        accept(candidate->change);
        weight_left -= candidate->weight;
    }
    for (size_t i = 0; i < count; i++)
        widen_to_verdict(&changes[i]);
    return NULL;
}
