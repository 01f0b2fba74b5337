#include "sharing.h"

void sharing_free(struct sharing *sharing)
{
    vec_free(&sharing->awake);
    vec_free(&sharing->waits);
}

int64_t sharing_count(const struct sharing *sharing, const struct thread_history *thread,
                      int64_t time)
{
    const struct concurrency *level = vec_floor(&sharing->awake, time, (uint64_t)time);
    const struct thread_wait *wait = vec_floor(&thread->waits, start, (uint64_t)time);
    return level && time < thread->exited && (!wait || wait->end <= time) ? level->count : 0;
}

static int compare_waits(const void *left, const void *right)
{
    const struct path_span *a = left, *b = right;
    return 2 * COMPARE(a->from, b->from) + COMPARE(b->thread, a->thread);
}

sp_error *sharing_find(struct sharing *sharing, const struct history *history, int64_t start,
                       int64_t end)
{
    SCOPED_MEMORY span_vec waits = {0};
    SCOPED_MEMORY span_vec blocked = {0};
    for (uint32_t id = 0; id < history->threads.count; id++) {
        const struct thread_history *thread = &history->threads.items[id];
        for (size_t activity = 0; activity <= thread->waits.count; activity++)
            TRY(concurrency_add(&sharing->awake, MAX(activity_start(thread, activity), start),
                                MIN(activity_end(thread, activity), end)));
        vec_each (wait, &thread->waits)
            if (wait->end > start)
                TRY(vec_push(&waits, (struct path_span){wait->start, wait->end, wait, id,
                                                        .basis = BASIS_SHARED}));
    }
    TRY(vec_push(&sharing->awake, (struct concurrency){(uint64_t)start, 0}));
    concurrency_sum(&sharing->awake);
    vec_sort(&waits, compare_waits);
    size_t next = 0;
    vec_each (level, &sharing->awake) {
        int64_t from = (int64_t)level->time,
                to = level == vec_last(&sharing->awake) ? end : (int64_t)level[1].time;
        sharing->awake_ns += level->count ? to - from : 0;
        while (!level->count && from < to) {
            for (; next < waits.count && waits.items[next].from <= from; next++)
                TRY(vec_push(&blocked, waits.items[next]));
            while (blocked.count && vec_last(&blocked)->to <= from)
                blocked.count--;
            int64_t until = next < waits.count ? MIN(waits.items[next].from, to) : to;
            if (blocked.count) {
                struct path_span span = *vec_last(&blocked);
                span.from = from;
                span.to = until = MIN(span.to, until);
                TRY(vec_push(&sharing->waits, span));
            }
            from = until;
        }
    }
    return NULL;
}
