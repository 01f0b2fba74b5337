#include "statistics.h"

#include "libsample/base/vec.h"

#include <math.h>

/* Together under 5%: the chance of any alarm between equal builds. */
#define TOTAL_ALPHA 0.005
#define ROWS_ALPHA 0.04
#define NORMAL_FREEDOM 1e6
enum { FEWEST_SAMPLES = 10 };

/* The continued fraction of the incomplete beta function (DLMF 8.17.22), by Lentz's method. */
static double beta_fraction(double a, double b, double x)
{
    double value = 1, upper = 1, lower = 0;
    for (int i = 1; i < 2000; i++) {
        double m = floor(i / 2.0);
        double term = i % 2 ? -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
                            : m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m));
        lower = 1 / (1 + term * lower);
        upper = 1 + term / upper;
        value *= upper * lower;
        if (fabs(upper * lower - 1) < 1e-12)
            break;
    }
    return 1 / value;
}

double student_p(double t, double freedom)
{
    if (freedom >= NORMAL_FREEDOM || t == 0 || isinf(t))
        return erfc(fabs(t) / M_SQRT2);
    double a = freedom / 2, b = 0.5, x = freedom / (freedom + t * t),
           rest = t * t / (freedom + t * t);
    double front = exp(lgamma(a + b) - lgamma(a) - lgamma(b) + a * log(x) + b * log(rest));
    return x < (a + 1) / (a + b + 2) ? front * beta_fraction(a, b, x) / a
                                     : 1 - front * beta_fraction(b, a, rest) / b;
}

double student_95(double freedom)
{
    double t = 1.959963984540054;
    if (freedom >= NORMAL_FREEDOM)
        return t;
    /* Newton's method climbs to the root from below, as the tail is convex. */
    double scale = exp(lgamma((freedom + 1) / 2) - lgamma(freedom / 2)) / sqrt(freedom * M_PI);
    double step = 1;
    while (step > 1e-7) {
        step = (student_p(t, freedom) - 0.05) /
               (2 * scale * pow(1 + t * t / freedom, -(freedom + 1) / 2));
        t += step;
    }
    return t;
}

/* The variance of one run, from the spread between groups. */
static double spread(const struct series *series, const struct side_shape *shape)
{
    double variance =
        (double)((series->squares - series->sum * series->sum / shape->runs) / (shape->groups - 1));
    /* A few runs may get the very same few samples by luck. */
    double coarseness = fmin(fmax(series->sampling_variance / shape->runs,
                                  shape->sample_weight * shape->sample_weight / 4),
                             4 * shape->sample_weight * shape->sample_weight);
    return fmax(variance, coarseness);
}

static struct change estimate(const struct series *const series[2],
                              const struct side_shape shapes[2])
{
    double variances[2], freedoms[2], samples = 0;
    for (int side = 0; side < 2; side++) {
        const struct side_shape *shape = &shapes[side], *other = &shapes[!side];
        variances[side] =
            fmax(series[side]->sampling_variance, shape->sample_weight * shape->sample_weight) /
            shape->runs;
        freedoms[side] = fmax(shape->groups, other->groups) > 1
                             ? (shape->groups > 1 ? shape->groups : other->groups) - 1
                             : NORMAL_FREEDOM;
        if (shape->groups > 1)
            variances[side] = spread(series[side], shape);
        else if (other->groups > 1)
            variances[side] = fmax(variances[side], spread(series[!side], other));
        variances[side] /= shape->runs;
        samples += shape->sample_weight > 0 ? fabs((double)series[side]->sum) / shape->sample_weight
                                            : INFINITY;
    }
    struct change change = {.base = (double)(series[0]->sum / shapes[0].runs),
                            .new = (double)(series[1]->sum / shapes[1].runs),
                            .p = 1};
    double difference = change.new - change.base, variance = variances[0] + variances[1],
           margin = 0;
    change.is_tested = samples >= FEWEST_SAMPLES && (change.base != 0 || change.new != 0);
    if (variance > 0) {
        /* Welch and Satterthwaite; a borrowed spread brings no freedom of its own. */
        double freedom =
            variance * variance /
            (variances[0] * variances[0] / freedoms[0] + variances[1] * variances[1] / freedoms[1]);
        freedom = fmin(shapes[0].groups, shapes[1].groups) > 1 ? freedom : freedoms[0];
        margin = student_95(freedom) * sqrt(variance);
        change.p = change.is_tested ? student_p(difference / sqrt(variance), freedom) : 1;
    } else if (difference != 0) {
        change.p = 0;
    }
    change.low = difference - margin;
    change.high = difference + margin;
    return change;
}

static void accept(struct change *change)
{
    change->verdict = change->new > change->base ? VERDICT_INCREASE : VERDICT_DECREASE;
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

sp_error *judge_changes(const struct series *const series[2], const struct side_shape shapes[2],
                        size_t count, struct change *changes)
{
    double tested = 0, size = 0;
    for (size_t i = 0; i < count; i++) {
        changes[i] = estimate((const struct series *[]){&series[0][i], &series[1][i]}, shapes);
        tested += i + 1 < count && changes[i].is_tested;
        size += i + 1 < count ? size_of(&changes[i]) : 0;
    }
    if (changes[count - 1].p < TOTAL_ALPHA)
        accept(&changes[count - 1]);
    /* Holm's correction, with half the allowance shared equally and half by size. */
    SCOPED_VEC(struct candidate) candidates = {0};
    for (size_t i = 0; i + 1 < count; i++)
        if (changes[i].is_tested && changes[i].p < ROWS_ALPHA)
            TRY(vec_push(
                &candidates,
                (struct candidate){&changes[i], (1 / tested + size_of(&changes[i]) / size) / 2}));
    vec_sort(&candidates, compare_candidates);
    double weight_left = 1;
    vec_each (candidate, &candidates) {
        if (candidate->change->p * weight_left >= ROWS_ALPHA * candidate->weight)
            break;
        accept(candidate->change);
        weight_left -= candidate->weight;
    }
    return NULL;
}
