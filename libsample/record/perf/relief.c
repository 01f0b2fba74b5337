#include "relief.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

static void save(struct relief *relief, struct saved_event *saved)
{
    saved->next = __atomic_load_n(&relief->saved, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(&relief->saved, &saved->next, saved, true, __ATOMIC_SEQ_CST,
                                        __ATOMIC_RELAXED))
        ;
}

static sp_error *empty_ring(struct relief_thread *self, struct ring *ring)
{
    for (uint64_t end = ring_head(ring);;) {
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
    vec_each (ring, &relief->rings)
        TRY(vec_push(&watched, (struct pollfd){.fd = ring->fd, .events = POLLIN}));
    TRY(vec_push(&watched, (struct pollfd){.fd = relief->stop_signal, .events = POLLIN}));
    while (!vec_last(&watched)->revents) {
        vec_each (ring, &relief->rings) {
            TRY(empty_ring(self, ring));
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
