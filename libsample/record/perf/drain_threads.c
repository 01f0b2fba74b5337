#include "drain_threads.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { RINGS_PER_TEAM = 4, MOST_TEAMS = 8, SLIGHT_PART = 8 };

/* Each team has rings of its own, or all threads would wake for each, and copy the same records. */
static size_t team_count(const struct relief *relief)
{
    return MIN(1 + (relief->rings.count - 1) / RINGS_PER_TEAM, (size_t)MOST_TEAMS);
}

static void save(struct relief *relief, struct saved_event *saved)
{
    saved->next = __atomic_load_n(&relief->saved, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(&relief->saved, &saved->next, saved, true, __ATOMIC_SEQ_CST,
                                        __ATOMIC_RELAXED))
        ;
}

static sp_error *empty_ring(struct relief_thread *self, struct ring *ring)
{
    uint64_t start = __atomic_load_n(&ring->header->data_tail, __ATOMIC_ACQUIRE),
             end = ring_head(ring);
    if (end - start < ring->header->data_size / SLIGHT_PART)
        return NULL;
    for (;;) {
        SCOPED_MEMORY struct saved_event *saved = NULL;
        struct taking taking = {.layout = &self->relief->layout, .end = end, .held = &self->held};
        TRY(allocate(saved, 1));
        TRY(ring_take(ring, &taking, &saved->event));
        if (!saved->event)
            return NULL;
        saved->cpu = ring->cpu;
        save(self->relief, TAKE(saved));
        __atomic_store_n(&self->held, NOTHING_HELD, __ATOMIC_SEQ_CST);
    }
}

static sp_error *serve(struct relief_thread *self)
{
    struct relief *relief = self->relief;
    SCOPED_VEC(struct pollfd) watched = {0};
    size_t step = team_count(relief), first = (size_t)(self - relief->threads) % step;
    for (size_t i = first; i < relief->rings.count; i += step)
        TRY(vec_push(&watched, (struct pollfd){.fd = relief->rings.items[i].fd, .events = POLLIN}));
    TRY(vec_push(&watched, (struct pollfd){.fd = relief->stop_signal, .events = POLLIN}));
    while (!vec_last(&watched)->revents) {
        for (size_t i = first; i < relief->rings.count; i += step) {
            TRY(empty_ring(self, &relief->rings.items[i]));
            __atomic_store_n(&self->held, NOTHING_HELD, __ATOMIC_SEQ_CST);
        }
        poll(watched.items, watched.count, -1);
    }
    return NULL;
}

static void *run(void *context)
{
    struct relief_thread *self = context;
    pthread_setname_np(pthread_self(), "relief");
    /* A record that failed here stays in its ring, and the sampling thread reports it. */
    succeeded(serve(self));
    __atomic_store_n(&self->held, NOTHING_HELD, __ATOMIC_SEQ_CST);
    return NULL;
}

void relief_grow(struct relief *relief, size_t count)
{
    if (!relief->count && (relief->stop_signal = eventfd(0, EFD_CLOEXEC)) < 0)
        return;
    count = MAX(count, team_count(relief));
    for (; relief->count < MIN(count, (size_t)MOST_RELIEF_THREADS); relief->count++) {
        struct relief_thread *thread = &relief->threads[relief->count];
        *thread = (struct relief_thread){.relief = relief, .held = NOTHING_HELD};
        if (pthread_create(&thread->thread, NULL, run, thread) != 0)
            break;
    }
    if (!relief->count)
        close(relief->stop_signal);
}

struct saved_event *relief_take(struct relief *relief, uint64_t *held_time)
{
    *held_time = NOTHING_HELD;
    for (size_t i = 0; i < relief->count; i++) {
        uint64_t held = __atomic_load_n(&relief->threads[i].held, __ATOMIC_SEQ_CST);
        *held_time = MIN(*held_time, held);
    }
    struct saved_event *latest = __atomic_exchange_n(&relief->saved, NULL, __ATOMIC_SEQ_CST),
                       *oldest = NULL;
    while (latest) {
        struct saved_event *next = latest->next;
        latest->next = oldest;
        oldest = latest;
        latest = next;
    }
    return oldest;
}

void relief_stop(struct relief *relief)
{
    if (!relief->count)
        return;
    eventfd_write(relief->stop_signal, 1);
    while (relief->count)
        pthread_join(relief->threads[--relief->count].thread, NULL);
    close(relief->stop_signal);
}

void relief_free(struct relief *relief)
{
    relief_stop(relief);
    saved_events_free(&relief->saved);
    vec_free(&relief->rings);
}

void saved_events_free(struct saved_event **list)
{
    while (*list) {
        struct saved_event *first = *list;
        *list = first->next;
        free(first->event);
        free(first);
    }
}
