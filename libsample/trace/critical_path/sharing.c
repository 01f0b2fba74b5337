#include "sharing.h"

void sharing_free(struct sharing *sharing)
{
    vec_free(&sharing->awake);
    vec_free(&sharing->waits);
}

int64_t sharing_count(const struct sharing *sharing, const struct life *life, int64_t time)
{
    const struct crowd *crowd = vec_floor(&sharing->awake, time, (uint64_t)time);
    const struct past_wait *wait = vec_floor(&life->waits, start, (uint64_t)time);
    return crowd && time < life->died && (!wait || wait->end <= time) ? crowd->count : 0;
}

static int compare_waits(const void *left, const void *right)
{
    const struct leg *a = left, *b = right;
    return 2 * COMPARE(a->from, b->from) + COMPARE(b->life, a->life);
}

sp_error *sharing_find(struct sharing *sharing, const struct history *history, int64_t start,
                       int64_t end)
{
    SCOPED_MEMORY leg_vec waits = {0};
    SCOPED_MEMORY leg_vec blocked = {0};
    for (uint32_t id = 0; id < history->lives.count; id++) {
        const struct life *life = &history->lives.items[id];
        for (size_t turn = 0; turn <= life->waits.count; turn++)
            TRY(crowds_add(&sharing->awake, MAX(awake_from(life, turn), start),
                           MIN(awake_until(life, turn), end)));
        vec_each (wait, &life->waits)
            if (wait->end > start)
                TRY(vec_push(
                    &waits, (struct leg){wait->start, wait->end, wait, id, .basis = BASIS_SHARED}));
    }
    TRY(vec_push(&sharing->awake, (struct crowd){(uint64_t)start, 0}));
    crowds_sum(&sharing->awake);
    vec_sort(&waits, compare_waits);
    size_t next = 0;
    vec_each (crowd, &sharing->awake) {
        int64_t from = (int64_t)crowd->time,
                to = crowd == vec_last(&sharing->awake) ? end : (int64_t)crowd[1].time;
        sharing->awake_ns += crowd->count ? to - from : 0;
        while (!crowd->count && from < to) {
            for (; next < waits.count && waits.items[next].from <= from; next++)
                TRY(vec_push(&blocked, waits.items[next]));
            while (blocked.count && vec_last(&blocked)->to <= from)
                blocked.count--;
            int64_t until = next < waits.count ? MIN(waits.items[next].from, to) : to;
            if (blocked.count) {
                struct leg leg = *vec_last(&blocked);
                leg.from = from;
                leg.to = until = MIN(leg.to, until);
                TRY(vec_push(&sharing->waits, leg));
            }
            from = until;
        }
    }
    return NULL;
}
