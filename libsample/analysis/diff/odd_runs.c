#include "odd_runs.h"

#include <math.h>

#define MAD_TO_DEVIATION 1.4826
/* In logarithms: a run is never odd for being less than a tenth slower. */
#define LEAST_EXCESS 0.095
/* Deviations that make a run odd. The second part allows for knowing the deviation poorly. */
#define ODD_DEVIATIONS(runs) (3 + 20 / ((runs)-2))
enum { FEWEST_RUNS = 3, LOPSIDED_DEVIATIONS = 2 };

typedef VEC(double) real_vec;

/* Of the logarithms of a side's single runs. */
struct usual {
    size_t count;
    double median, margin;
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

/* Appends each run's distance from the median; the margin is one deviation so far. */
static sp_error *find_usual(const observation_vec *side, real_vec *distances, struct usual *usual)
{
    size_t first = distances->count;
    vec_each (run, side)
        if (is_comparable(run))
            TRY(vec_push(distances, log(run->value)));
    *usual = (struct usual){.count = distances->count - first, .median = -INFINITY};
    if (!usual->count)
        return NULL;
    double *own = distances->items + first;
    usual->median = median_of(own, usual->count);
    for (size_t i = 0; i < usual->count; i++)
        own[i] = fabs(own[i] - usual->median);
    usual->margin = MAD_TO_DEVIATION * median_of(own, usual->count);
    return NULL;
}

static bool exceeds(const struct observation *run, const struct usual *usual)
{
    double by_sampling = 3 * sqrt(run->sampling_variance) / run->value;
    return log(run->value) - usual->median > fmax(usual->margin, by_sampling);
}

/* Several runs that look like the other side's usual ones show that the sides overlap. */
static double mark_side(observation_vec *side, const struct usual *own, const struct usual *other)
{
    struct observation *slowest = NULL;
    double count = 0;
    vec_each (run, side)
        if (is_comparable(run) && (!slowest || run->value > slowest->value))
            slowest = run;
    vec_each (run, side) {
        run->is_odd = own->count >= FEWEST_RUNS && is_comparable(run) && exceeds(run, own) &&
                      (run == slowest || exceeds(run, other));
        count += run->is_odd;
    }
    return count;
}

/* Slow runs that keep to one side are no accident of the machine, but the build's own doing. */
static bool is_lopsided(const double odd[2], const struct usual usual[2])
{
    double share = (double)usual[NEW].count / (double)(usual[BASE].count + usual[NEW].count),
           all = odd[BASE] + odd[NEW];
    return MAX(odd[BASE], odd[NEW]) > 1 && share > 0 && share < 1 &&
           fabs(odd[NEW] - all * share) >= LOPSIDED_DEVIATIONS * sqrt(all * share * (1 - share));
}

sp_error *odd_runs_mark(observation_vec sides[2])
{
    SCOPED_MEMORY real_vec distances = {0};
    struct usual usual[2];
    double odd[2];
    for (int side = BASE; side <= NEW; side++)
        TRY(find_usual(&sides[side], &distances, &usual[side]));
    if (distances.count < FEWEST_RUNS)
        return NULL;
    /* A few runs can lie close together by luck; both sides' seldom do. */
    double pooled = MAD_TO_DEVIATION * median_of(distances.items, distances.count);
    for (int side = BASE; side <= NEW; side++)
        usual[side].margin =
            fmax(ODD_DEVIATIONS((double)distances.count) * fmax(usual[side].margin, pooled),
                 LEAST_EXCESS);
    for (int side = BASE; side <= NEW; side++)
        odd[side] = mark_side(&sides[side], &usual[side], &usual[!side]);
    for (int side = BASE; side <= NEW && is_lopsided(odd, usual); side++)
        vec_each (run, &sides[side])
            run->is_odd = false;
    return NULL;
}

struct side_shape usual_shape(const observation_vec *side, double sample_weight)
{
    struct side_shape shape = {.sample_weight = sample_weight};
    vec_each (run, side) {
        shape.runs += run->is_odd ? 0 : run->runs;
        shape.groups += !run->is_odd;
    }
    return shape;
}

struct change usual_change(const observation_vec sides[2], const struct design *design)
{
    struct series series[2] = {0};
    for (int side = BASE; side <= NEW; side++)
        vec_each (run, &sides[side])
            if (!run->is_odd)
                series_add(&series[side], design, run->value, run->runs, run->sampling_variance);
    return judge_whole(&series[BASE], &series[NEW], design);
}

double growth_with_odd_runs(const observation_vec sides[2])
{
    double sums[2] = {0}, runs[2] = {0}, slowest = 0, odd = 0;
    for (int side = BASE; side <= NEW; side++)
        vec_each (run, &sides[side]) {
            sums[side] += run->value;
            runs[side] += run->runs;
            odd += side == NEW && run->is_odd;
            slowest = side == NEW && run->is_odd ? fmax(slowest, run->value) : slowest;
        }
    return odd > 1 ? (sums[NEW] - slowest) / (runs[NEW] - 1) - sums[BASE] / runs[BASE] : 0;
}
