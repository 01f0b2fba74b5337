#include "period_jitter.h"

#include <sys/ioctl.h>

/* Periods change by up to 20%, about every 24 samples, and only for clocks that are firing. */
#define SPREAD 0.2
#define MIN_CHANGE_INTERVAL_NS (20 * NS_PER_MS)
enum { MIN_SAMPLES = 16, PERIODS_PER_CHANGE = 24 };

sp_error *jitter_add(struct jitter *jitter, const struct stream *clock,
                     const struct counter *counter)
{
    uint64_t id;
    if (!jitter->base_period) {
        jitter->base_period = (int64_t)clock->attributes.sample_period;
        jitter->random = random_from_system();
    }
    if (ioctl(counter->fd, PERF_EVENT_IOC_ID, &id) != 0)
        return NULL;
    TRY(vec_reserve(&jitter->due, jitter->clocks.count + 1));
    return keyed_add(&jitter->clocks, (uint32_t)id, (struct jittered_clock){.fd = counter->fd});
}

void jitter_set_initial(struct jitter *jitter, const struct counter *counter, int64_t period)
{
    struct jittered_clock *clock = jitter->clocks.count ? vec_last(&jitter->clocks) : NULL;
    if (clock && clock->fd == counter->fd && ioctl(clock->fd, PERF_EVENT_IOC_PERIOD, &period) == 0)
        clock->period = period;
}

void jitter_remove(struct jitter *jitter, uint64_t id)
{
    struct jittered_clock *clock = keyed_find(&jitter->clocks, (uint32_t)id);
    size_t kept = 0;
    if (clock)
        keyed_remove(&jitter->clocks, clock);
    vec_each (due, &jitter->due)
        if (*due != (uint32_t)id)
            jitter->due.items[kept++] = *due;
    jitter->due.count = kept;
}

void jitter_weigh(struct jitter *jitter, struct event *sample)
{
    uint32_t id = (uint32_t)sample->sample.counter;
    struct jittered_clock *clock = keyed_find(&jitter->clocks, id);
    if (!clock)
        return;
    if (sample->time < clock->changed_at + (uint64_t)clock->period / 2) {
        sample->sample.weight = clock->previous_period;
        return;
    }
    /* A change comes at a random time, and discards half a period on average. */
    if (clock->period)
        sample->sample.weight = clock->period + (clock->samples ? 0 : clock->previous_period / 2);
    if (++clock->samples == MIN_SAMPLES)
        jitter->due.items[jitter->due.count++] = id;
}

int64_t jitter_deadline(const struct jitter *jitter)
{
    return jitter->clocks.count ? jitter->next_change_at : INT64_MAX;
}

static int64_t draw_around(struct jitter *jitter, int64_t middle)
{
    return (int64_t)((double)middle * (1 + SPREAD * (2 * random_fraction(&jitter->random) - 1)));
}

void jitter_act(struct jitter *jitter, int64_t now)
{
    if (now < jitter_deadline(jitter))
        return;
    vec_each (id, &jitter->due) {
        struct jittered_clock *clock = keyed_find(&jitter->clocks, *id);
        int64_t period = draw_around(jitter, jitter->base_period), changed_at = monotonic_ns();
        if (ioctl(clock->fd, PERF_EVENT_IOC_PERIOD, &period) == 0)
            *clock = (struct jittered_clock){clock->fd, period,
                                             clock->period ? clock->period : jitter->base_period,
                                             (uint64_t)changed_at, 0};
    }
    jitter->due.count = 0;
    jitter->next_change_at = now + draw_around(jitter, MAX(PERIODS_PER_CHANGE * jitter->base_period,
                                                           MIN_CHANGE_INTERVAL_NS));
}

void jitter_free(struct jitter *jitter)
{
    keyed_free(&jitter->clocks);
    vec_free(&jitter->due);
}
