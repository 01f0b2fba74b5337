#include "goroutines.h"

/* A series of one thread's samples in one goroutine. */
struct spell {
    uint32_t life, goroutine;
    int64_t first, last; /* 0 for none */
};

/* All that start with the same function count as one. */
struct goroutine {
    struct spell latest;
    int64_t busy_since;
};

struct tracking {
    struct interner keys;
    VEC(struct goroutine) goroutines;
    VEC(struct spell) spells; /* by life */
};

static void tracking_free(struct tracking *tracking)
{
    interner_free(&tracking->keys);
    vec_free(&tracking->goroutines);
    vec_free(&tracking->spells);
}

void migrations_free(struct migrations *migrations)
{
    vec_each (list, &migrations->by_life)
        vec_free(list);
    vec_free(&migrations->by_life);
}

/* One that pauses for longer than it has worked has waited for something, and is not followed. */
static sp_error *track(struct tracking *tracking, struct migrations *migrations, uint32_t id,
                       const struct work_item *sample)
{
    TRY(vec_extend_to(&tracking->goroutines, id + 1));
    struct goroutine *goroutine = &tracking->goroutines.items[id];
    struct spell *own = &tracking->spells.items[sample->life], latest = goroutine->latest;
    if (own->goroutine != id || !own->last || latest.first > own->last) {
        *own = (struct spell){sample->life, id, .first = sample->time};
        if (sample->time - latest.last < MIN(latest.last - goroutine->busy_since, LONGEST_DELAY_NS))
            TRY(vec_push(&migrations->by_life.items[sample->life],
                         (struct migration){(uint64_t)sample->time, latest.last, latest.life}));
        else
            goroutine->busy_since = sample->time;
    }
    own->last = sample->time;
    goroutine->latest = *own;
    return NULL;
}

sp_error *migrations_find(struct migrations *migrations, const struct history *history,
                          struct work *work)
{
    SCOPED(tracking_free) struct tracking tracking = {0};
    TRY(vec_extend_to(&migrations->by_life, history->lives.count));
    TRY(vec_extend_to(&tracking.spells, history->lives.count));
    vec_each (item, &work->items) {
        uint32_t route, id;
        TRY(work_route_of(work, work_key(work, item).stack, &route));
        struct function_list functions = route_functions(work, route);
        if (!item->runs || functions.count < 2 ||
            !starts_with(interned(&work->names, functions.ids[functions.count - 1]),
                         "runtime.goexit"))
            continue;
        uint32_t key[] = {history->lives.items[item->life].pid, functions.ids[functions.count - 2]};
        TRY(intern(&tracking.keys, key, sizeof key, &id));
        TRY(track(&tracking, migrations, id, item));
    }
    return NULL;
}

const struct migration *migration_into(const struct migrations *migrations, uint32_t life,
                                       int64_t from, int64_t to)
{
    const struct migration *last = vec_floor(&migrations->by_life.items[life], time, (uint64_t)to);
    return last && (int64_t)last->time > from ? last : NULL;
}
