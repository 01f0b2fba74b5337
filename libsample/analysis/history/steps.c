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
/* A difference of plain means may be a drift, so the jump beside the slope must be this clear. */
#define MIN_JUMP_SIGMAS 3
/* A step's position is off by under this many points times (noise / step)^2, 99% of the time. */
#define SLACK_FACTOR 25

struct sums {
    double w, t, y, tt, ty, yy;
};

struct fit {
    size_t first, at, end;
    double mean_time[2], mean[2], weight[2]; /* of each side */
    double slope, residual_variance;
    double jumps[2], factors[2]; /* without and with the slope; variance per unit of noise */
    double strength;
};

struct search {
    const struct series *series;
    double *values, *scratch;
    struct sums *sums; /* of the points before each index */
    double noise;      /* the variance of a point of weight 1 */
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

static void measure_noise(struct search *search)
{
    const struct series *series = search->series;
    for (size_t i = 1; i < series->count; i++)
        search->scratch[i - 1] = fabs(series->values[i] - series->values[i - 1]) /
                                 sqrt(1 / series->weights[i] + 1 / series->weights[i - 1]);
    search->noise = pow(MAD_TO_SIGMA * median_of(search->scratch, series->count - 1), 2);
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
        search->sums[i + 1] =
            (struct sums){last->w + w,          last->t + w * t,      last->y + w * y,
                          last->tt + w * t * t, last->ty + w * t * y, last->yy + w * y * y};
    }
}

/* Weighted least squares, with one slope for both sides. */
static struct fit fit_at(const struct search *search, size_t at, size_t window)
{
    struct fit fit = {at - MIN(at, window), at, .end = MIN(at + 1 + window, search->series->count)};
    const size_t bounds[2][2] = {{fit.first, at}, {at + 1, fit.end}};
    double tt = 0, ty = 0, yy = 0;
    for (int side = 0; side < 2; side++) {
        const struct sums *a = &search->sums[bounds[side][0]], *b = &search->sums[bounds[side][1]];
        double w = fit.weight[side] = b->w - a->w, t = fit.mean_time[side] = (b->t - a->t) / w,
               y = fit.mean[side] = (b->y - a->y) / w;
        tt += b->tt - a->tt - w * t * t;
        ty += b->ty - a->ty - w * t * y;
        yy += b->yy - a->yy - w * y * y;
    }
    double distance = fit.mean_time[1] - fit.mean_time[0];
    tt = fmax(tt, 1e-9);
    fit.slope = ty / tt;
    fit.residual_variance = (yy - fit.slope * ty) / (double)(fit.end - fit.first - 4);
    fit.jumps[0] = fit.mean[1] - fit.mean[0];
    fit.jumps[1] = fit.jumps[0] - fit.slope * distance;
    fit.factors[0] = 1 / fit.weight[0] + 1 / fit.weight[1];
    fit.factors[1] = fit.factors[0] + distance * distance / tt;
    return fit;
}

static double fitted(const struct fit *fit, int side, size_t index)
{
    return fit->mean[side] + fit->slope * ((double)index - fit->mean_time[side]);
}

/* By how much correlated residuals raise the variance of a mean. */
static double correlation_factor(const struct search *search, const struct fit *fit)
{
    double squares = 0, products = 0, last = 0;
    for (size_t i = fit->first; i < fit->end; i++) {
        double residual = i == fit->at ? 0 : search->values[i] - fitted(fit, i > fit->at, i);
        squares += residual * residual * search->series->weights[i];
        products += residual * last * search->series->weights[i];
        last = residual;
    }
    double correlation = squares > 0 ? fmin(fmax(products / squares, 0), 0.99) : 0;
    return (1 + correlation) / (1 - correlation);
}

/* The noise that would explain the series' typical jump at this scale; 0 if it is too short. */
static double noise_at_scale(const struct search *search, size_t window, int with_slope)
{
    size_t count = 0, length = search->series->count;
    for (size_t at = window; length >= NULL_WINDOWS * window && at + window < length;
         at += window / 4) {
        struct fit fit = fit_at(search, at, window);
        search->scratch[count++] = fabs(fit.jumps[with_slope]) / sqrt(fit.factors[with_slope]);
    }
    return pow(MAD_TO_SIGMA * median_of(search->scratch, count), 2);
}

static double strength_of(const struct fit *fit, double noise, const double scale_noise[2])
{
    double z[2];
    for (int i = 0; i < 2; i++)
        z[i] = fabs(fit->jumps[i]) / sqrt(fit->factors[i] * fmax(noise, scale_noise[i]));
    return z[1] < MIN_JUMP_SIGMAS ? 0 : fit->jumps[0] * fit->jumps[1] > 0 ? fmax(z[0], z[1]) : z[1];
}

static sp_error *search_scale(struct search *search, size_t window)
{
    const struct series *series = search->series;
    size_t count = series->count;
    /* The scales' overlapping windows amount to about two independent tests for each point. */
    double critical = student_t(series->significance / (2 * (double)count),
                                fmax((double)MIN(2 * window, count - 1) - 3, (double)count / 3)),
           scale_noise[2] = {0};
    bool has_scale_noise = false;
    for (size_t at = MIN_STEP_SIDE; at + MIN_STEP_SIDE < count; at++) {
        struct fit fit = fit_at(search, at, window);
        if (fabs(fit.jumps[1]) < series->min_step)
            continue;
        double least = fmax(
            fmax(search->noise, 1e-6 * series->min_step * series->min_step),
            fmax(sampling_variance(series, fit.mean[0]), sampling_variance(series, fit.mean[1])));
        if (strength_of(&fit, fmax(least, fit.residual_variance), scale_noise) < critical)
            continue;
        for (int i = 0; !has_scale_noise && i < 2; i++)
            scale_noise[i] = noise_at_scale(search, window, i);
        has_scale_noise = true;
        fit.strength =
            strength_of(&fit, fmax(least, fit.residual_variance * correlation_factor(search, &fit)),
                        scale_noise);
        fit.residual_variance = fmax(least, fit.residual_variance);
        if (fit.strength >= critical)
            TRY(vec_push(&search->fits, fit));
    }
    return NULL;
}

/* The split at which the fit's two lines explain its points best. */
static size_t best_split(const struct search *search, const struct fit *fit)
{
    size_t best = fit->at;
    double sum = 0, least = INFINITY;
    for (size_t i = fit->first; i + 1 < fit->end; i++) {
        sum += search->series->weights[i] * (pow(search->values[i] - fitted(fit, 0, i), 2) -
                                             pow(search->values[i] - fitted(fit, 1, i), 2));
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
    measure_noise(&search);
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
        double slack = SLACK_FACTOR * fit->residual_variance / pow(fit->jumps[1], 2);
        TRY(vec_push(steps,
                     (struct step_found){at, 1 + (size_t)fmin(ceil(slack), MAX_WINDOW),
                                         fitted(fit, 0, at), fitted(fit, 1, at), fit->strength}));
    }
    return NULL;
}
