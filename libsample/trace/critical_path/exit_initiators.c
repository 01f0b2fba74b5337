#include "exit_initiators.h"

struct suspects {
    const struct life *last, *caller, *first_busy;
};

static bool was_busy_at(const struct life *life, int64_t time)
{
    return awake_from(life, life->waits.count) < time - USUAL_DELAY_NS;
}

/* The thread that calls exit usually dies first, but one on another CPU can overtake it. */
static void consider(struct suspects *suspects, const struct life *main, const struct life *life)
{
    if (!suspects->last || life->died > suspects->last->died)
        suspects->last = life;
    if (life->calls_exit && !suspects->caller)
        suspects->caller = life;
    int64_t lag = main->killer == KILLER_SIBLING ? USUAL_DELAY_NS : 0;
    if (life != main && life->died - lag < main->died && life->died > main->died - USUAL_DELAY_NS &&
        was_busy_at(life, life->died) && was_busy_at(main, life->died) &&
        (!suspects->first_busy || life->died < suspects->first_busy->died))
        suspects->first_busy = life;
}

static const struct life *ender_among(const struct suspects *suspects, const struct life *main)
{
    if (suspects->caller)
        return suspects->caller;
    if (main->died <= suspects->last->died - LONGEST_DELAY_NS || main->has_quit)
        return suspects->last;
    return suspects->first_busy && main->killer != KILLER_NONE ? suspects->first_busy : main;
}

sp_error *enders_find(const struct history *history, id_vec *enders)
{
    const struct life *lives = history->lives.items;
    SCOPED(int_map_free) struct int_map mains = {0};
    SCOPED_VEC(struct suspects) suspects = {0};
    TRY(vec_extend_to(&suspects, history->lives.count));
    TRY(ids_reset(enders, history->lives.count));
    for (uint32_t id = 0; id < history->lives.count; id++) {
        if (lives[id].tid == lives[id].pid)
            TRY(int_map_put(&mains, lives[id].pid, id));
        uint32_t main = int_map_get(&mains, lives[id].pid);
        if (main != NO_ID)
            consider(&suspects.items[main], &lives[main], &lives[id]);
    }
    for (uint32_t id = 0; id < history->lives.count; id++)
        if (suspects.items[id].last && suspects.items[id].last->died != STILL_OPEN)
            enders->items[id] = (uint32_t)(ender_among(&suspects.items[id], &lives[id]) - lives);
    return NULL;
}
