#include "ramps.h"

#include <math.h>

enum {
    MAX_POINTS = 2048,
    MIN_POINTS = 8,
    COARSE_STEPS = 32, /* the search for a rise's ends starts on this grid */
    EDGE_PARTS = 32,   /* an end within this part of the series is at its edge */
    MIN_RISE_SIGMAS = 8,
};
#define MIN_RISE_BYTES 0x1p21
#define MIN_RISE_SHARE 0.05 /* of the size before */

struct ramp_fit {
    size_t start, end;
    double level, rise, squares;
};

struct memory_reading memory_at(const struct process_memory *process, int64_t time_us)
{
    const struct memory_reading *a = vec_floor(&process->readings, time_us, (uint64_t)time_us),
                                *b = a + (a < vec_last(&process->readings));
    double share = a == b ? 0 : (double)(time_us - a->time_us) / (double)(b->time_us - a->time_us);
    return (struct memory_reading){
        time_us, a->anonymous + llround(share * (double)(b->anonymous - a->anonymous)),
        a->file + llround(share * (double)(b->file - a->file)),
        a->heap == NO_HEAP || b->heap == NO_HEAP
            ? a->heap
            : a->heap + llround(share * (double)(b->heap - a->heap))};
}

static struct ramp_fit fit_between(const double *sizes, size_t first, size_t limit, size_t start,
                                   size_t end)
{
    double n = (double)(limit - first), x = 0, y = 0, xx = 0, xy = 0, yy = 0;
    for (size_t i = first; i < limit; i++) {
        double progress = i <= start ? 0
                          : i >= end ? 1
                                     : (double)(i - start) / (double)(end - start),
               size = sizes[i] - sizes[first];
        x += progress, y += size;
        xx += progress * progress, xy += progress * size, yy += size * size;
    }
    double rise = fmax((xy - x * y / n) / (xx - x * x / n), 0);
    return (struct ramp_fit){start, end, sizes[first] + (y - rise * x) / n, rise,
                             fmax(yy - y * y / n - rise * (xy - x * y / n), 0)};
}

/* Tries a grid of starts and ends, and then finer ones around the best. */
static struct ramp_fit fit_ramp(const double *sizes, size_t first, size_t limit)
{
    struct ramp_fit best = fit_between(sizes, first, limit, first, limit - 1);
    size_t step = (limit - first + COARSE_STEPS - 1) / COARSE_STEPS;
    for (size_t reach = limit; step; reach = 2 * step, step /= 2) {
        struct ramp_fit around = best;
        for (size_t start = around.start - MIN(reach, around.start - first);
             start <= around.start + reach && start + 1 < limit; start += step)
            for (size_t end = MAX(around.end - MIN(reach, around.end), start + 1);
                 end <= around.end + reach && end < limit; end += step) {
                struct ramp_fit fit = fit_between(sizes, first, limit, start, end);
                best = fit.squares < best.squares ? fit : best;
            }
    }
    return best;
}

static bool is_growth(const double *sizes, size_t first, size_t limit, const struct ramp_fit *fit)
{
    double earlier_peak = 0, least = fmax(MIN_RISE_BYTES, MIN_RISE_SHARE * fit->level);
    for (size_t i = 0; i <= fit->start; i++)
        earlier_peak = fmax(earlier_peak, sizes[i]);
    return fit->level + fit->rise >= earlier_peak + least &&
           fit->rise >= MIN_RISE_SIGMAS * sqrt(fit->squares / (double)(limit - first));
}

struct sampled_sizes {
    const struct process_memory *process;
    double sizes[MAX_POINTS];
    size_t count;
    int64_t start_us;
    double step_us;
};

/* Sets *next to the start of the first rise from `first` on, or to the count. */
static sp_error *find_from(const struct sampled_sizes *series, size_t first, size_t *next,
                           ramp_vec *ramps)
{
    size_t limit = *next = series->count, edge = series->count / EDGE_PARTS + 1;
    if (first + MIN_POINTS > limit)
        return NULL;
    struct ramp_fit fit = fit_ramp(series->sizes, first, limit);
    if (fit.rise < MIN_RISE_BYTES)
        return NULL;
    TRY(find_from(series, MAX(fit.end, first + edge), &limit, ramps));
    if (limit < series->count && limit >= first + MIN_POINTS)
        fit = fit_ramp(series->sizes, first, limit);
    *next = limit;
    struct ramp ramp = {series->process,
                        series->start_us + llround((double)fit.start * series->step_us),
                        series->start_us + llround((double)fit.end * series->step_us),
                        {series->sizes[fit.start], fit.level + fit.rise},
                        .level_until_us =
                            series->start_us + llround((double)(limit - 1) * series->step_us),
                        .began_earlier = fit.start < edge,
                        .goes_on = fit.end + edge >= series->count};
    /* One reading at the end may be a spike. */
    if (!is_growth(series->sizes, first, limit, &fit) || fit.start + edge + 1 >= series->count)
        return NULL;
    *next = fit.start;
    return vec_push(ramps, ramp);
}

sp_error *ramps_find(const struct process_memory *process, int64_t from_us, int64_t to_us,
                     ramp_vec *ramps)
{
    enum { POINTS_PER_READING = 16 }; /* a level stretch has only two readings */
    if (process->readings.count < MIN_POINTS / 2)
        return NULL;
    struct sampled_sizes series = {
        process, .count = MIN(POINTS_PER_READING * process->readings.count, (size_t)MAX_POINTS),
        .start_us = MAX(process->readings.items[0].time_us, from_us)};
    int64_t end_us = MIN(vec_last(&process->readings)->time_us, to_us);
    if (end_us <= series.start_us)
        return NULL;
    series.step_us = (double)(end_us - series.start_us) / (double)(series.count - 1);
    double least = INFINITY, most = 0;
    for (size_t i = 0; i < series.count; i++) {
        int64_t time_us = series.start_us + llround((double)i * series.step_us);
        series.sizes[i] = (double)memory_at(process, time_us).anonymous;
        least = fmin(least, series.sizes[i]);
        most = fmax(most, series.sizes[i]);
    }
    /* A program frees its memory as it ends. */
    for (size_t limit = series.count - series.count / EDGE_PARTS;
         series.count > limit && series.sizes[series.count - 1] < series.sizes[limit - 1];)
        series.count--;
    return most - least < MIN_RISE_BYTES ? NULL : find_from(&series, 0, &(size_t){0}, ramps);
}
