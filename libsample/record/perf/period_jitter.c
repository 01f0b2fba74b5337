#include "period_jitter.h"

#include <sys/ioctl.h>

#define SPREAD 0.2
#define SHORTEST_TURN_NS (20 * NS_PER_MS)
enum { LEAST_SAMPLES = 16, PERIODS_PER_TURN = 24 };

sp_error *wander_add(struct wander *wander, const struct stream *clock,
                     const struct counter *counter)
{
    uint64_t id;
    if (!wander->usual_period) {
        wander->usual_period = (int64_t)clock->attributes.sample_period;
        wander->random = random_from_system();
    }
    if (ioctl(counter->fd, PERF_EVENT_IOC_ID, &id) != 0)
        return NULL;
    TRY(vec_reserve(&wander->due, wander->clocks.count + 1));
    return keyed_add(&wander->clocks, (uint32_t)id, (struct wandering_clock){.fd = counter->fd});
}

void wander_begin_with(struct wander *wander, const struct counter *counter, int64_t period)
{
    struct wandering_clock *clock = wander->clocks.count ? vec_last(&wander->clocks) : NULL;
    if (clock && clock->fd == counter->fd && ioctl(clock->fd, PERF_EVENT_IOC_PERIOD, &period) == 0)
        clock->period = period;
}

void wander_remove(struct wander *wander, uint64_t id)
{
    struct wandering_clock *clock = keyed_find(&wander->clocks, (uint32_t)id);
    size_t kept = 0;
    if (clock)
        keyed_remove(&wander->clocks, clock);
    vec_each (due, &wander->due)
        if (*due != (uint32_t)id)
            wander->due.items[kept++] = *due;
    wander->due.count = kept;
}

void wander_weigh(struct wander *wander, struct event *sample)
{
    uint32_t id = (uint32_t)sample->sample.counter;
    struct wandering_clock *clock = keyed_find(&wander->clocks, id);
    if (!clock)
        return;
    if (sample->time < clock->changed_at + (uint64_t)clock->period / 2) {
        sample->sample.weight = clock->former_period;
        return;
    }
    /* A change comes at a random time, and cuts off the period that had begun. */
    if (clock->period)
        sample->sample.weight = clock->period + (clock->samples ? 0 : clock->former_period / 2);
    if (++clock->samples == LEAST_SAMPLES)
        wander->due.items[wander->due.count++] = id;
}

int64_t wander_deadline(const struct wander *wander)
{
    return wander->clocks.count ? wander->next_change_at : INT64_MAX;
}

static int64_t draw_around(struct wander *wander, int64_t middle)
{
    return (int64_t)((double)middle * (1 + SPREAD * (2 * random_fraction(&wander->random) - 1)));
}

void wander_act(struct wander *wander, int64_t now)
{
    if (now < wander_deadline(wander))
        return;
    vec_each (id, &wander->due) {
        struct wandering_clock *clock = keyed_find(&wander->clocks, *id);
        int64_t period = draw_around(wander, wander->usual_period), changed_at = monotonic_ns();
        if (ioctl(clock->fd, PERF_EVENT_IOC_PERIOD, &period) == 0)
            *clock = (struct wandering_clock){clock->fd, period,
                                              clock->period ? clock->period : wander->usual_period,
                                              (uint64_t)changed_at, 0};
    }
    wander->due.count = 0;
    wander->next_change_at =
        now + draw_around(wander, MAX(PERIODS_PER_TURN * wander->usual_period, SHORTEST_TURN_NS));
}

void wander_free(struct wander *wander)
{
    keyed_free(&wander->clocks);
    vec_free(&wander->due);
}
