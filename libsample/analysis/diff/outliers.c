#include "outliers.h"

#include <math.h>

#define MAD_TO_SIGMA 1.4826  /* for a normal distribution */
#define MIN_LOG_EXCESS 0.095 /* log(1.1): an outlier is at least 10% slower than the median */
/* The second term allows for the uncertainty of estimating sigma from few runs. */
#define OUTLIER_SIGMAS(runs) (MIN_SIGMAS + 20 / ((runs)-2))
enum {
    MIN_SIGMAS = 3,       /* the conventional cutoff, also applied to sampling error */
    MIN_RUNS = 3,         /* of two runs, either could be the outlier */
    ONE_SIDED_SIGMAS = 2, /* a binomial test at about the 5% level */
};

typedef VEC(double) real_vec;

/* Robust statistics of the logarithms of a side's individual runs. */
struct robust_stats {
    size_t count;
    double median, sigma, margin; /* margin: the excess over the median that makes an outlier */
};

static int compare_reals(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

static double median_of(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_reals);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static bool is_comparable(const struct observation *run)
{
    return run->runs == 1 && run->value > 0;
}

/* Finds the median and sigma, and appends each run's absolute deviation to `deviations`. */
static sp_error *find_stats(const observation_vec *side, real_vec *deviations,
                            struct robust_stats *stats)
{
    size_t first = deviations->count;
    vec_each (run, side)
        if (is_comparable(run))
            TRY(vec_push(deviations, log(run->value)));
    *stats = (struct robust_stats){.count = deviations->count - first, .median = -INFINITY};
    if (!stats->count)
        return NULL;
    double *own = deviations->items + first;
    stats->median = median_of(own, stats->count);
    for (size_t i = 0; i < stats->count; i++)
        own[i] = fabs(own[i] - stats->median);
    stats->sigma = MAD_TO_SIGMA * median_of(own, stats->count);
    return NULL;
}

static bool exceeds(const struct observation *run, const struct robust_stats *stats)
{
    double sampling_margin = MIN_SIGMAS * sqrt(run->sampling_variance) / run->value;
    return log(run->value) - stats->median > fmax(stats->margin, sampling_margin);
}

/* Only the slowest run is marked if typical of the other side: several such runs mean overlap. */
static double mark_side(observation_vec *side, const struct robust_stats *own,
                        const struct robust_stats *other)
{
    struct observation *slowest = NULL;
    double count = 0;
    vec_each (run, side)
        if (is_comparable(run) && (!slowest || run->value > slowest->value))
            slowest = run;
    vec_each (run, side) {
        run->is_outlier = own->count >= MIN_RUNS && is_comparable(run) && exceeds(run, own) &&
                          (run == slowest || exceeds(run, other));
        count += run->is_outlier;
    }
    return count;
}

/* If slow runs are concentrated on one side, the build causes them and they are not outliers. */
static bool is_one_sided(const double outliers[2], const struct robust_stats stats[2])
{
    double share = (double)stats[NEW].count / (double)(stats[BASE].count + stats[NEW].count),
           all = outliers[BASE] + outliers[NEW];
    return MAX(outliers[BASE], outliers[NEW]) > 1 && share > 0 && share < 1 &&
           fabs(outliers[NEW] - all * share) >= ONE_SIDED_SIGMAS * sqrt(all * share * (1 - share));
}

sp_error *outliers_mark(observation_vec sides[2])
{
    SCOPED_MEMORY real_vec deviations = {0};
    struct robust_stats stats[2];
    double outliers[2];
    for (int side = BASE; side <= NEW; side++)
        TRY(find_stats(&sides[side], &deviations, &stats[side]));
    if (deviations.count < MIN_RUNS)
        return NULL;
    /* A few runs can agree closely by chance, so the pooled sigma is a lower bound. */
    double pooled = MAD_TO_SIGMA * median_of(deviations.items, deviations.count);
    for (int side = BASE; side <= NEW; side++)
        stats[side].margin =
            fmax(OUTLIER_SIGMAS((double)deviations.count) * fmax(stats[side].sigma, pooled),
                 MIN_LOG_EXCESS);
    for (int side = BASE; side <= NEW; side++)
        outliers[side] = mark_side(&sides[side], &stats[side], &stats[!side]);
    for (int side = BASE; side <= NEW && is_one_sided(outliers, stats); side++)
        vec_each (run, &sides[side])
            run->is_outlier = false;
    return NULL;
}

struct side_design side_design_of(const observation_vec *side, double sample_weight)
{
    struct side_design design = {.sample_weight = sample_weight};
    vec_each (run, side) {
        design.runs += run->is_outlier ? 0 : run->runs;
        design.observations += !run->is_outlier;
    }
    return design;
}

struct change test_observations(const observation_vec sides[2], const struct design *design)
{
    struct series series[2] = {0};
    for (int side = BASE; side <= NEW; side++)
        vec_each (run, &sides[side])
            if (!run->is_outlier)
                series_add(&series[side], design, run->value, run->runs, run->sampling_variance);
    return test_single(&series[BASE], &series[NEW], design);
}

double growth_with_outliers(const observation_vec sides[2])
{
    double sums[2] = {0}, runs[2] = {0}, slowest = 0, outliers = 0;
    for (int side = BASE; side <= NEW; side++)
        vec_each (run, &sides[side]) {
            sums[side] += run->value;
            runs[side] += run->runs;
            outliers += side == NEW && run->is_outlier;
            slowest = side == NEW && run->is_outlier ? fmax(slowest, run->value) : slowest;
        }
    return outliers > 1 ? (sums[NEW] - slowest) / (runs[NEW] - 1) - sums[BASE] / runs[BASE] : 0;
}
