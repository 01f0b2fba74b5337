#include "run_queues.h"

typedef VEC(struct stint) stint_vec;

struct queues {
    VEC(stint_vec) by_cpu; /* but for bystanders' */
    leg_vec legs;
};

static void queues_free(struct queues *queues)
{
    vec_each (stints, &queues->by_cpu)
        vec_free(stints);
    vec_free(&queues->by_cpu);
    vec_free(&queues->legs);
}

/* Moves the part of a leg before `time` to the new legs, as `like`. */
static sp_error *split_off(struct queues *queues, struct leg *leg, int64_t time, struct leg like)
{
    like.from = leg->from;
    like.to = leg->from = MAX(MIN(time, leg->to), leg->from);
    return like.from < like.to ? vec_push(&queues->legs, like) : NULL;
}

/* The leg's thread waits from `from` until its next stint. */
static sp_error *follow_queue(struct queues *queues, struct leg *leg, int64_t from,
                              const struct stint *next)
{
    if (next->cpu >= queues->by_cpu.count)
        return NULL;
    const stint_vec *others = &queues->by_cpu.items[next->cpu];
    int64_t to = MIN(next->start, leg->to);
    for (const struct stint *other = vec_floor(others, start, (uint64_t)from) ?: others->items;
         other && other <= vec_last(others) && other->start < to; other++) {
        if (other->life == leg->life || other->end <= from)
            continue;
        TRY(split_off(queues, leg, MAX(other->start, from), *leg));
        TRY(split_off(queues, leg, MIN(other->end, to),
                      (struct leg){.life = other->life, .basis = leg->basis, .is_detour = true}));
    }
    return NULL;
}

static sp_error *split_leg(struct queues *queues, const struct life *life, struct leg leg)
{
    size_t next = upper_bound(life->stints.items, life->stints.count, sizeof(struct stint),
                              offsetof(struct stint, start), (uint64_t)leg.from);
    for (; (!leg.wait || leg.is_woken) && next < life->stints.count; next++) {
        int64_t from = next ? MAX(life->stints.items[next - 1].end, leg.from) : leg.from;
        if (from >= leg.to)
            break;
        TRY(follow_queue(queues, &leg, from, &life->stints.items[next]));
    }
    return split_off(queues, &leg, leg.to, leg);
}

sp_error *run_queues_follow(struct path *path, const struct history *history)
{
    SCOPED(queues_free) struct queues queues = {0};
    for (size_t id = 0; id < history->lives.count; id++)
        if (!path->roles.items[id].is_bystander)
            vec_each (stint, &history->lives.items[id].stints) {
                TRY(vec_extend_to(&queues.by_cpu, stint->cpu + (size_t)1));
                TRY(vec_push(&queues.by_cpu.items[stint->cpu], *stint));
            }
    vec_each (stints, &queues.by_cpu)
        vec_sort(stints, compare_leading_u64);
    vec_each (leg, &path->legs)
        TRY(split_leg(&queues, &history->lives.items[leg->life], *leg));
    leg_vec whole = path->legs;
    path->legs = queues.legs;
    queues.legs = whole;
    return NULL;
}
