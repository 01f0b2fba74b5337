#include "periods.h"

#include "libsample/record/clock.h"

#include <math.h>
#include <sys/ioctl.h>

/*
 * Periods vary once the weights of new tasks reach the threshold; the bias of fewer is within
 * sampling error. Processes weigh less, and only once sampled, so that a script's many helpers do
 * not change the rate of its one long program.
 */
enum { THREAD_WEIGHT = 4, FORKED_WEIGHT = 2, EXECUTED_WEIGHT = 1, VARYING_THRESHOLD = 32 };
enum { SAMPLES_PER_WEIGHT = 50 }; /* with more, sampling error hides the bias */
#define NEVER_NS (UINT64_C(1) << 60)
#define GOLDEN_FRACTION 0.6180339887498949 /* its multiples cover [0, 1) evenly */

/* Log-normal, by Tukey's approximation of its quantiles. A narrower spread would leave peaks at the
 * first multiples of the period. The mean is 0.8, since a thread loses half a period on average. */
double period_factor(double fraction)
{
    const double spread = 0.58, cut = 0.015, median = 0.7;
    double p = cut + (1 - 2 * cut) * fraction;
    return median * exp(spread * 4.91 * (pow(p, 0.14) - pow(1 - p, 0.14)));
}

static uint64_t period_for(struct periods *periods, double fraction)
{
    size_t index = (size_t)(fraction * PERIOD_CHOICES);
    if (!periods->choices[index]) {
        struct random random = random_from_system();
        double rate = periods->clock->recorder->options->rate,
               factor = period_factor(((double)index + 0.5) / PERIOD_CHOICES);
        periods->choices[index] = choose_period(MIN(rate / factor, MAX_RATE), &random);
    }
    return (uint64_t)periods->choices[index];
}

static int open_guard(uint32_t tid)
{
    struct perf_event_attr guard = dummy_event();
    return event_open(&guard, tid, NO_ID, false);
}

static sp_error *set_inherited_period(const struct periods *periods, uint64_t period)
{
    const struct counter *counters = periods->clock->counters.items;
    for (size_t i = 0; i < periods->ancestors.items[0].counter_count; i++)
        if (ioctl(counters[i].fd, PERF_EVENT_IOC_PERIOD, &period) != 0 &&
            periods->clock->rings.items[counters[i].cpu].ring.header)
            return error_system("cannot set the period of a perf counter");
    return NULL;
}

/* Opens non-inherited counters for one thread, on the same CPUs as the ancestor's. */
static sp_error *add_own_counters(struct periods *periods, const struct ancestor *ancestor,
                                  uint32_t tid, bool *all_opened)
{
    struct stream *clock = periods->clock;
    struct perf_event_attr own = stream_own_attributes(clock);
    *all_opened = true;
    for (size_t i = 0; i < ancestor->counter_count && *all_opened; i++) {
        uint32_t cpu = clock->counters.items[ancestor->first_counter + i].cpu;
        TRY(stream_add_counter(clock, &own, tid, cpu, all_opened));
        if (*all_opened)
            TRY(jitter_add(&periods->jitter, clock, vec_last(&clock->counters)));
    }
    return NULL;
}

/* The clocks of an attached thread pool start together, like those of new threads. */
static sp_error *add_found_threads(struct periods *periods)
{
    bool is_pool = periods->ancestors.count * THREAD_WEIGHT >= VARYING_THRESHOLD;
    vec_each (counter, &periods->clock->counters) {
        TRY(jitter_add(&periods->jitter, periods->clock, counter));
        periods->phase = fmod(periods->phase + GOLDEN_FRACTION, 1);
        if (is_pool)
            jitter_set_initial(&periods->jitter, counter,
                               (int64_t)period_for(periods, periods->phase));
    }
    return NULL;
}

sp_error *periods_start(struct periods *periods, struct stream *clock)
{
    struct random random = random_from_system();
    periods->clock = clock;
    periods->phase = random_fraction(&random);
    for (size_t i = 0; i < clock->counters.count; i++) {
        uint32_t tid = clock->counters.items[i].tid;
        if (!keyed_find(&periods->ancestors, tid))
            TRY(keyed_add(
                &periods->ancestors, tid,
                (struct ancestor){.first_counter = i, .guard = tid ? open_guard(tid) : -1}));
        vec_last(&periods->ancestors)->counter_count++;
    }
    /* The command's main thread has this clock only for its children to inherit. */
    return recorder_follows_command(clock->recorder) ? set_inherited_period(periods, NEVER_NS)
                                                     : add_found_threads(periods);
}

sp_error *periods_add_command(struct periods *periods, uint32_t pid)
{
    bool opened;
    if (!periods->clock)
        return NULL;
    TRY(add_own_counters(periods, &periods->ancestors.items[0], pid, &opened));
    if (!opened)
        return error_system("cannot open a perf counter for the command");
    return set_inherited_period(periods, periods->clock->attributes.sample_period);
}

void periods_free(struct periods *periods)
{
    jitter_free(&periods->jitter);
    int_map_free(&periods->unsampled);
    vec_each (ancestor, &periods->ancestors)
        release_fd(&ancestor->guard);
    keyed_free(&periods->ancestors);
    int_map_free(&periods->ancestor_of);
}

static sp_error *note_birth(struct periods *periods, const struct event *event)
{
    if (event->pid == event->tid)
        TRY(int_map_put(&periods->unsampled, event->tid, FORKED_WEIGHT));
    else
        periods->similarity += THREAD_WEIGHT;
    periods->shared_births += 2 * (double)periods->births_in_draw++ + 1;
    uint32_t parent = event->fork.parent_tid, tid = int_map_get(&periods->ancestor_of, parent);
    tid = recorder_follows_command(periods->clock->recorder) ? 0 : tid == NO_ID ? parent : tid;
    struct ancestor *ancestor = keyed_find(&periods->ancestors, tid);
    if (!ancestor)
        return NULL;
    ancestor->has_births = true;
    return tid ? int_map_put(&periods->ancestor_of, event->tid, tid) : NULL;
}

sp_error *periods_observe(struct periods *periods, const struct event *event)
{
    periods->births += event->kind == EVENT_FORK;
    periods->thread_births += event->kind == EVENT_FORK && event->pid != event->tid;
    periods->samples += event->kind == EVENT_SAMPLE;
    if (!periods->clock)
        return NULL;
    if (event->kind == EVENT_FORK)
        return note_birth(periods, event);
    uint32_t weight = int_map_get(&periods->unsampled, event->tid);
    if (event->kind == EVENT_NAME && event->name.is_exec && weight != NO_ID)
        return int_map_put(&periods->unsampled, event->tid, EXECUTED_WEIGHT);
    if (event->kind == EVENT_SAMPLE) {
        periods->recent_samples++;
        periods->similarity += weight == NO_ID ? 0 : weight;
    }
    if (event->kind == EVENT_EXIT)
        int_map_remove(&periods->ancestor_of, event->tid);
    if (event->kind == EVENT_SAMPLE || event->kind == EVENT_EXIT)
        int_map_remove(&periods->unsampled, event->tid);
    return NULL;
}

/* Each period change restarts the ancestor's clock, which might then never fire. */
static sp_error *give_own_counters(struct periods *periods, struct ancestor *ancestor)
{
    const struct stream *clock = periods->clock;
    size_t first = clock->counters.count;
    bool opened;
    ancestor->own_since = (uint64_t)monotonic_ns();
    TRY(add_own_counters(periods, ancestor, clock->counters.items[ancestor->first_counter].tid,
                         &opened));
    if (first < clock->counters.count)
        ioctl(clock->counters.items[first].fd, PERF_EVENT_IOC_ID, &ancestor->first_own_id);
    return NULL;
}

static sp_error *set_periods(struct periods *periods, struct ancestor *ancestor, bool varies)
{
    const struct stream *clock = periods->clock;
    bool is_recorder = !clock->counters.items[ancestor->first_counter].tid;
    if (!is_recorder && ancestor->guard < 0)
        return NULL;
    if (!is_recorder && !ancestor->own_since)
        TRY(give_own_counters(periods, ancestor));
    ancestor->is_varied = varies;
    periods->births_in_draw = 0;
    periods->phase = fmod(periods->phase + GOLDEN_FRACTION, 1);
    for (size_t i = 0; i < ancestor->counter_count; i++) {
        const struct counter *counter = &clock->counters.items[ancestor->first_counter + i];
        /* Each CPU gets a different part of the range. */
        double fraction = fmod(periods->phase + (double)i / (double)ancestor->counter_count, 1);
        uint64_t period = varies ? period_for(periods, fraction) : clock->attributes.sample_period;
        if (clock->rings.items[counter->cpu].ring.header)
            ioctl(counter->fd, PERF_EVENT_IOC_PERIOD, &period);
    }
    return NULL;
}

sp_error *periods_draw(struct periods *periods, int64_t now)
{
    bool has_decayed = now - periods->decayed_at_ns > NS_PER_S;
    if (has_decayed) {
        periods->similarity /= 2;
        periods->recent_samples /= 2;
        periods->decayed_at_ns = now;
    }
    if (!has_decayed && !periods->births_in_draw)
        return NULL;
    bool varies = periods->similarity >= VARYING_THRESHOLD &&
                  periods->similarity * SAMPLES_PER_WEIGHT > periods->recent_samples;
    vec_each (ancestor, &periods->ancestors) {
        if (varies ? ancestor->has_births : ancestor->is_varied)
            TRY(set_periods(periods, ancestor, varies));
        ancestor->has_births &= !varies;
    }
    return NULL;
}

bool periods_accept(const struct periods *periods, const struct event *sample)
{
    const struct ancestor *ancestor = keyed_find(&periods->ancestors, sample->tid);
    return !ancestor || !ancestor->own_since || sample->time < ancestor->own_since ||
           sample->sample.counter >= ancestor->first_own_id;
}

/* Equal periods correlate the threads' sampling errors, each up to half a sample. */
static bool bias_exceeds_noise(const struct periods *periods, double squared_births)
{
    return squared_births / 12 > 4 * (double)periods->samples + 400;
}

bool periods_were_shared(const struct periods *periods)
{
    return bias_exceeds_noise(periods, periods->shared_births);
}

bool periods_needed_varying(const struct periods *periods)
{
    return bias_exceeds_noise(periods, pow((double)periods->thread_births, 2));
}
