#include "steps.h"

#include "libsample/analysis/diff/student.h"

#include <math.h>

enum {
    MIN_WINDOW = 4,
    MAX_WINDOW = 256,  /* at an interval of a minute, a sixth of a daily cycle */
    SPIKE_REACH = 2,   /* a point is compared with the median of this many on each side */
    NULL_WINDOWS = 12, /* a series of this many windows shows what jumps are normal for it */
};
#define MAD_TO_SIGMA 1.4826
#define SPIKE_SIGMAS 3
#define REPEATED_SHARE 0.5
#define MAX_CORRELATION 0.95
/* Where no slope is this clear, the plain difference of means counts, which is twice as precise.
 * The jump beside the slope must still be that clear. */
#define MIN_SLOPE_SIGMAS 2
#define MIN_JUMP_SIGMAS 3
/* A step's position is off by under this many points times (noise / step)^2, 99% of the time. */
#define SLACK_FACTOR 25

struct sums {
    double w, t, y, tt, ty;
};

struct fit {
    size_t first, at, end;
    double mean_time[2], mean[2], weight[2]; /* of each side */
    double slope, noise;
    double jumps[2], factors[2]; /* without and with the slope; variance per unit of noise */
    bool is_seasonal;            /* the other days' jumps have been subtracted */
    int repeats;                 /* the other days that have the same jump */
    double strength;
};

struct search {
    const struct series *series;
    double *values, *scratch;
    struct sums *sums; /* of the points before each index */
    double noise;      /* the variance of a point of weight 1 */
    double long_run_noise;
    VEC(struct fit) fits;
};

static void search_free(struct search *search)
{
    free(search->values);
    free(search->scratch);
    free(search->sums);
    vec_free(&search->fits);
}

/* Hoare's selection. */
double median_of(double *values, size_t count)
{
    ptrdiff_t middle = (ptrdiff_t)count / 2;
    for (ptrdiff_t low = 0, high = (ptrdiff_t)count - 1; low < high;) {
        double pivot = values[middle];
        ptrdiff_t i = low, j = high;
        while (i <= j) {
            while (values[i] < pivot)
                i++;
            while (pivot < values[j])
                j--;
            if (i <= j) {
                double swapped = values[i];
                values[i++] = values[j];
                values[j--] = swapped;
            }
        }
        low = j < middle ? i : low;
        high = middle < i ? j : high;
    }
    return count ? values[middle] : 0;
}

static double sampling_variance(const struct series *series, double share)
{
    return series->samples > 0 ? fmax(share * (1 - share), 1 / series->samples) / series->samples
                               : 0;
}

/* Half the variance of the differences at a lag, which neither a slope nor a few steps affect. */
static double variogram(const struct search *search, const double *values, size_t lag)
{
    const struct series *series = search->series;
    size_t count = series->count - lag;
    for (size_t i = 0; i < count; i++)
        search->scratch[i] = values[i + lag] - values[i];
    double drift = median_of(search->scratch, count);
    for (size_t i = 0; i < count; i++)
        search->scratch[i] = fabs(values[i + lag] - values[i] - drift) /
                             sqrt(1 / series->weights[i] + 1 / series->weights[i + lag]);
    return pow(MAD_TO_SIGMA * median_of(search->scratch, count), 2);
}

/* What correlated noise amounts to in a long mean, if it is autoregressive. Plain jumps are
 * taken out first, since each would spoil several of the lagged differences. */
static double long_run_noise(const struct search *search, double *level)
{
    enum { MAX_LAG = 6, POINTS_PER_LAG = 10 };
    size_t lag = MIN(search->series->count / POINTS_PER_LAG, (size_t)MAX_LAG);
    const struct series *series = search->series;
    level[0] = 0;
    for (size_t i = 1; i < series->count; i++) {
        double difference = series->values[i] - series->values[i - 1],
               noise = search->noise * (1 / series->weights[i] + 1 / series->weights[i - 1]);
        level[i] = level[i - 1] +
                   (difference * difference > SPIKE_SIGMAS * SPIKE_SIGMAS * noise ? 0 : difference);
    }
    double variance = lag > 1 ? variogram(search, level, lag) : 0;
    if (variance <= search->noise)
        return 0;
    double correlation = fmin(1 - search->noise / variance, MAX_CORRELATION);
    return variance * (1 + correlation) / (1 - correlation);
}

/* A Hampel filter, which keeps edges. */
static void clip_spikes(struct search *search)
{
    const struct series *series = search->series;
    double near[2 * SPIKE_REACH + 1];
    for (size_t i = 0; i < series->count; i++) {
        size_t first =
            MIN(MAX(i, (size_t)SPIKE_REACH) - SPIKE_REACH, series->count - COUNT_OF(near));
        memcpy(near, series->values + first, sizeof near);
        double median = median_of(near, COUNT_OF(near)), deviation = series->values[i] - median,
               noise = fmax(search->noise, sampling_variance(series, median));
        bool is_spike =
            deviation * deviation * series->weights[i] > SPIKE_SIGMAS * SPIKE_SIGMAS * noise;
        search->values[i] = is_spike ? median : series->values[i];
    }
}

static void accumulate(struct search *search)
{
    for (size_t i = 0; i < search->series->count; i++) {
        const struct sums *last = &search->sums[i];
        double w = search->series->weights[i], t = (double)i, y = search->values[i];
        search->sums[i + 1] = (struct sums){last->w + w, last->t + w * t, last->y + w * y,
                                            last->tt + w * t * t, last->ty + w * t * y};
    }
}

/* Weighted least squares, with one slope for both sides. */
static struct fit fit_between(const struct search *search, size_t first, size_t at, size_t end)
{
    struct fit fit = {first, at, .end = end};
    const size_t bounds[2][2] = {{fit.first, at}, {at + 1, fit.end}};
    double tt = 0, ty = 0;
    for (int side = 0; side < 2; side++) {
        const struct sums *a = &search->sums[bounds[side][0]], *b = &search->sums[bounds[side][1]];
        double w = fit.weight[side] = b->w - a->w, t = fit.mean_time[side] = (b->t - a->t) / w,
               y = fit.mean[side] = (b->y - a->y) / w;
        tt += b->tt - a->tt - w * t * t;
        ty += b->ty - a->ty - w * t * y;
    }
    double distance = fit.mean_time[1] - fit.mean_time[0];
    tt = fmax(tt, 1e-9);
    fit.slope = ty / tt;
    fit.jumps[0] = fit.mean[1] - fit.mean[0];
    fit.jumps[1] = fit.jumps[0] - fit.slope * distance;
    fit.factors[0] = 1 / fit.weight[0] + 1 / fit.weight[1];
    fit.factors[1] = fit.factors[0] + distance * distance / tt;
    return fit;
}

/* With sides of unequal length, any bend would look like a jump. */
static size_t widest_window(const struct search *search, size_t at)
{
    return MAX(MIN(at, search->series->count - at - 1), (size_t)2 * MIN_WINDOW);
}

static struct fit fit_at(const struct search *search, size_t at, size_t window)
{
    return fit_between(search, at - MIN(at, window), at,
                       MIN(at + 1 + window, search->series->count));
}

static double fitted(const struct fit *fit, int side, size_t index)
{
    return fit->mean[side] + fit->slope * ((double)index - fit->mean_time[side]);
}

/* Of two middle values it takes the one nearer to 0, so one day's step cannot show on the others.
 */
static double typical_jump(double *jumps, size_t count)
{
    double upper = median_of(jumps, count), lower = count % 2 ? upper : -INFINITY;
    for (size_t i = 0; count % 2 == 0 && i < count / 2; i++)
        lower = fmax(lower, jumps[i]);
    return fmin(fmax(0, lower), upper);
}

static struct fit fit_against_other_days(const struct search *search, size_t at, size_t window)
{
    struct fit fit = fit_at(search, at, window);
    const struct other_days *days = &search->series->other_days[at];
    double jumps[2][OTHER_DAYS];
    size_t count = 0;
    for (size_t i = 0; i < days->count; i++) {
        if (days->at[i] < at - fit.first || days->at[i] + (fit.end - at) > search->series->count)
            continue;
        struct fit other = fit_between(search, days->at[i] - (at - fit.first), days->at[i],
                                       days->at[i] + (fit.end - at));
        jumps[0][count] = other.jumps[0];
        jumps[1][count++] = other.jumps[1];
    }
    fit.is_seasonal = count >= 2;
    for (size_t i = 0; i < count; i++)
        fit.repeats += jumps[1][i] / fit.jumps[1] > REPEATED_SHARE;
    for (int i = 0; fit.is_seasonal && i < 2; i++) {
        fit.jumps[i] -= typical_jump(jumps[i], count);
        fit.factors[i] *= 1 + 1 / (double)count;
    }
    return fit;
}

static double residual_at(const struct search *search, const struct fit *fit, size_t index)
{
    return search->values[index] - fitted(fit, index > fit->at, index);
}

/* The variance of the residuals, raised by as much as their correlation raises that of a mean. If
 * other days account for the cycle, its curvature is no noise. */
static double residual_noise(const struct search *search, const struct fit *fit)
{
    const double *weights = search->series->weights;
    double w = 0, x = 0, xx = 0, xy = 0, squares = 0, products = 0, last = 0;
    for (size_t i = fit->first; fit->is_seasonal && i < fit->end; i++) {
        double bend = pow((double)i - (double)fit->at, 2), weight = i == fit->at ? 0 : weights[i];
        w += weight, x += weight * bend;
        xx += weight * bend * bend, xy += weight * bend * residual_at(search, fit, i);
    }
    double mean_bend = w > 0 ? x / w : 0, curvature = w > 0 ? xy / (xx - x * mean_bend) : 0;
    for (size_t i = fit->first; i < fit->end; i++) {
        double bend = pow((double)i - (double)fit->at, 2) - mean_bend,
               residual = i == fit->at ? 0 : residual_at(search, fit, i) - curvature * bend;
        squares += residual * residual * weights[i];
        products += residual * last * weights[i];
        last = residual;
    }
    double correlation = squares > 0 ? fmin(fmax(products / squares, 0), MAX_CORRELATION) : 0;
    return squares / (double)(fit->end - fit->first - 4 - fit->is_seasonal) * (1 + correlation) /
           (1 - correlation);
}

/* The noise that would explain the series' typical jump at this scale. */
static double noise_at_scale(const struct search *search, size_t window, int with_slope)
{
    size_t count = 0, length = search->series->count;
    if (length < NULL_WINDOWS * window)
        return search->long_run_noise;
    for (size_t at = window; at + window < length; at += window / 4) {
        struct fit fit = fit_against_other_days(search, at, window);
        search->scratch[count++] = fabs(fit.jumps[with_slope]) / sqrt(fit.factors[with_slope]);
    }
    return pow(MAD_TO_SIGMA * median_of(search->scratch, count), 2);
}

static bool has_slope(const struct fit *fit, double noise)
{
    return fabs(fit->jumps[0] - fit->jumps[1]) >
           MIN_SLOPE_SIGMAS * sqrt((fit->factors[1] - fit->factors[0]) * noise);
}

static double strength_of(const struct search *search, const struct fit *fit, double noise,
                          const double scale_noise[2])
{
    double z[2];
    for (int i = 0; i < 2; i++)
        z[i] = fabs(fit->jumps[i]) / sqrt(fit->factors[i] * fmax(noise, scale_noise[i]));
    if (z[1] < MIN_JUMP_SIGMAS || z[1] >= z[0] || has_slope(fit, noise))
        return z[1];
    struct fit widest = fit_at(search, fit->at, MAX_WINDOW);
    return has_slope(&widest, noise) ? z[1] : z[0];
}

static sp_error *search_scale(struct search *search, size_t scale)
{
    const struct series *series = search->series;
    size_t count = series->count;
    /* The scales' overlapping windows amount to about two independent tests for each point. */
    double significance = series->significance / (2 * (double)count),
           critical = student_t(significance, (double)MIN(2 * scale + count / 3, count) - 3),
           scale_noise[2] = {0};
    /* The sampling error is known, not estimated, and so needs only the normal critical value. */
    double known = pow(student_t(significance, NORMAL_FREEDOM) / critical, 2);
    bool has_scale_noise = false;
    for (size_t at = MIN_STEP_SIDE; at + MIN_STEP_SIDE < count; at++) {
        size_t window = MIN(scale, widest_window(search, at));
        if (2 * window <= scale)
            continue; /* a smaller scale has covered it */
        struct fit fit = fit_at(search, at, window);
        if (fabs(fit.jumps[1]) < series->min_step)
            continue;
        double least = fmax(fmax(search->noise, 1e-6 * series->min_step * series->min_step),
                            known * fmax(sampling_variance(series, fit.mean[0]),
                                         sampling_variance(series, fit.mean[1])));
        /* The cheap tests come first. */
        if (strength_of(search, &fit, least, (double[2]){0}) < critical / 2)
            continue;
        for (int i = 0; !has_scale_noise && i < 2; i++)
            scale_noise[i] = noise_at_scale(search, scale, i);
        has_scale_noise = true;
        fit = fit_against_other_days(search, at, window);
        if ((!fit.is_seasonal && window > MAX(series->straight_reach, (size_t)2 * MIN_WINDOW)) ||
            fit.repeats >= 2 || fabs(fit.jumps[1]) < series->min_step ||
            strength_of(search, &fit, least, scale_noise) < critical ||
            (window > MIN_WINDOW &&
             fit_against_other_days(search, at, window / 2).jumps[1] / fit.jumps[1] < 0.5))
            continue;
        fit.noise = fmax(least, residual_noise(search, &fit));
        fit.strength = strength_of(search, &fit, fit.noise, scale_noise);
        if (fit.strength >= critical)
            TRY(vec_push(&search->fits, fit));
    }
    return NULL;
}

/* The level on each side, less what the other days explain. */
static double level_of(const struct fit *fit, int side, size_t index)
{
    return (fitted(fit, 0, index) + fitted(fit, 1, index) + (side ? 1 : -1) * fit->jumps[1]) / 2;
}

/* The split at which the two levels explain the points best. Only near points are used, since the
 * cycle would bend a longer line. */
static size_t best_split(const struct search *search, const struct fit *fit)
{
    enum { REACH = 48 };
    const double *weights = search->series->weights;
    size_t best = fit->at, first = MAX(fit->first + REACH, fit->at) - REACH,
           end = MIN(fit->end, fit->at + 1 + REACH);
    struct fit near = fit_between(search, first, fit->at, end);
    double sum = 0, least = INFINITY, middle_time = (near.mean_time[0] + near.mean_time[1]) / 2,
           slope = (near.jumps[0] - fit->jumps[1]) / (near.mean_time[1] - near.mean_time[0]);
    for (size_t i = first; i + 1 < end; i++) {
        double middle = (near.mean[0] + near.mean[1]) / 2 + slope * ((double)i - middle_time);
        sum += weights[i] * (search->values[i] - middle) * fit->jumps[1];
        best = sum < least ? i + 1 : best;
        least = fmin(least, sum);
    }
    return best;
}

static int compare_fits(const void *left, const void *right)
{
    const struct fit *a = left, *b = right;
    return 4 * COMPARE(b->strength, a->strength) + 2 * COMPARE(a->at, b->at) +
           COMPARE(a->end, b->end);
}

sp_error *steps_find(const struct series *series, step_vec *steps)
{
    SCOPED(search_free) struct search search = {.series = series};
    if (series->count <= 2 * (size_t)MIN_STEP_SIDE)
        return NULL;
    TRY(allocate(search.values, series->count));
    TRY(allocate(search.scratch, series->count));
    TRY(allocate(search.sums, series->count + 1));
    search.noise = variogram(&search, series->values, 1);
    search.long_run_noise = long_run_noise(&search, search.values);
    clip_spikes(&search);
    accumulate(&search);
    for (size_t window = MIN_WINDOW; window <= MAX_WINDOW && window < series->count; window *= 2)
        TRY(search_scale(&search, window));
    vec_sort(&search.fits, compare_fits);
    size_t first = steps->count;
    vec_each (fit, &search.fits) {
        bool is_known = false;
        for (size_t i = first; !is_known && i < steps->count; i++)
            is_known = steps->items[i].at > fit->first && steps->items[i].at < fit->end;
        if (is_known)
            continue;
        size_t at = best_split(&search, fit);
        double slack = SLACK_FACTOR * fit->noise / pow(fit->jumps[1], 2);
        TRY(vec_push(steps, (struct step_found){at, 1 + (size_t)fmin(ceil(slack), MAX_WINDOW),
                                                level_of(fit, 0, at), level_of(fit, 1, at),
                                                fit->strength}));
    }
    return NULL;
}
