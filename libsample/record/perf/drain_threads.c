#include "drain_threads.h"

#include "libsample/record/os/procfs.h"

#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

enum { RINGS_PER_TEAM = 4, MAX_TEAMS = 8 };
enum { MIN_FILL_DIVISOR = 8 }; /* a ring under 1/8 full is left to the sampling thread */

/* Each team serves its own rings; otherwise all threads would wake and copy the same records. */
static size_t team_count(const struct drainers *drainers)
{
    return MIN(1 + (drainers->rings.count - 1) / RINGS_PER_TEAM, (size_t)MAX_TEAMS);
}

void saved_events_push(struct saved_event **list, struct saved_event *saved)
{
    saved->next = __atomic_load_n(list, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(list, &saved->next, saved, true, __ATOMIC_SEQ_CST,
                                        __ATOMIC_RELAXED))
        ;
}

static sp_error *empty_ring(struct drain_thread *self, struct ring *ring)
{
    uint64_t start = __atomic_load_n(&ring->header->data_tail, __ATOMIC_ACQUIRE),
             end = ring_head(ring);
    if (end - start < ring->header->data_size / MIN_FILL_DIVISOR)
        return NULL;
    for (;;) {
        SCOPED_MEMORY struct saved_event *saved = NULL;
        struct ring_cursor cursor = {
            .layout = &self->drainers->layout, .end = end, .held = &self->held};
        TRY(allocate(saved, 1));
        TRY(ring_take(ring, &cursor, &saved->event));
        if (!saved->event)
            return NULL;
        saved->cpu = ring->cpu;
        saved_events_push(&self->drainers->saved, TAKE(saved));
        __atomic_store_n(&self->held, NOTHING_HELD, __ATOMIC_SEQ_CST);
    }
}

static sp_error *serve(struct drain_thread *self)
{
    struct drainers *drainers = self->drainers;
    SCOPED_VEC(struct pollfd) watched = {0};
    size_t step = team_count(drainers), first = (size_t)(self - drainers->threads) % step;
    for (size_t i = first; i < drainers->rings.count; i += step)
        TRY(vec_push(&watched,
                     (struct pollfd){.fd = drainers->rings.items[i].fd, .events = POLLIN}));
    TRY(vec_push(&watched, (struct pollfd){.fd = drainers->stop_signal, .events = POLLIN}));
    while (!vec_last(&watched)->revents) {
        for (size_t i = first; i < drainers->rings.count; i += step) {
            TRY(empty_ring(self, &drainers->rings.items[i]));
            __atomic_store_n(&self->held, NOTHING_HELD, __ATOMIC_SEQ_CST);
        }
        poll(watched.items, watched.count, -1);
    }
    return NULL;
}

static void *run(void *context)
{
    struct drain_thread *self = context;
    pthread_setname_np(pthread_self(), "drain");
    /* A record that fails here stays in its ring, and the sampling thread reports it. */
    succeeded(serve(self));
    __atomic_store_n(&self->held, NOTHING_HELD, __ATOMIC_SEQ_CST);
    return NULL;
}

/* Root's sampling thread has a high priority. Any other thread could still stall it and the drain
 * threads, by waiting for a CPU while it holds the lock on the address space. */
static void share_priority(void)
{
    SCOPED_MEMORY id_vec threads = {0};
    int nice = getpriority(PRIO_PROCESS, (id_t)gettid());
    if (succeeded(list_numbered("/proc/self/task", &threads)))
        vec_each (tid, &threads)
            if (tgkill(getpid(), (pid_t)*tid, 0) == 0) /* /proc may be another namespace's */
                setpriority(PRIO_PROCESS, *tid, nice);
}

void drainers_grow(struct drainers *drainers, size_t count)
{
    if (!drainers->count && (drainers->stop_signal = eventfd(0, EFD_CLOEXEC)) < 0)
        return;
    if (!drainers->count)
        share_priority();
    count = MAX(count, team_count(drainers));
    for (; drainers->count < MIN(count, (size_t)MAX_DRAIN_THREADS); drainers->count++) {
        struct drain_thread *thread = &drainers->threads[drainers->count];
        *thread = (struct drain_thread){.drainers = drainers, .held = NOTHING_HELD};
        if (pthread_create(&thread->thread, NULL, run, thread) != 0)
            break;
    }
    if (!drainers->count)
        close(drainers->stop_signal);
}

struct saved_event *drainers_take(struct drainers *drainers, uint64_t *held_time)
{
    *held_time = NOTHING_HELD;
    for (size_t i = 0; i < drainers->count; i++) {
        uint64_t held = __atomic_load_n(&drainers->threads[i].held, __ATOMIC_SEQ_CST);
        *held_time = MIN(*held_time, held);
    }
    struct saved_event *latest = __atomic_exchange_n(&drainers->saved, NULL, __ATOMIC_SEQ_CST),
                       *oldest = NULL;
    while (latest) {
        struct saved_event *next = latest->next;
        latest->next = oldest;
        oldest = latest;
        latest = next;
    }
    return oldest;
}

void drainers_stop(struct drainers *drainers)
{
    if (!drainers->count)
        return;
    eventfd_write(drainers->stop_signal, 1);
    while (drainers->count)
        pthread_join(drainers->threads[--drainers->count].thread, NULL);
    close(drainers->stop_signal);
}

void drainers_free(struct drainers *drainers)
{
    drainers_stop(drainers);
    saved_events_free(&drainers->saved);
    vec_free(&drainers->rings);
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
