#include "goroutines.h"

#define ROOT_OF_GOROUTINES "runtime.goexit"
#define MAIN_GOROUTINE "runtime.main"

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
static bool goes_on_at(const struct goroutine *goroutine, int64_t time)
{
    int64_t left_at = goroutine->latest.last;
    return left_at < time &&
           time - left_at < MIN(left_at - goroutine->busy_since, LONGEST_DELAY_NS);
}

static sp_error *add_migration(struct migrations *migrations, const struct goroutine *goroutine,
                               uint32_t life, int64_t time)
{
    return vec_push(
        &migrations->by_life.items[life],
        (struct migration){(uint64_t)time, goroutine->latest.last, goroutine->latest.life});
}

static sp_error *track(struct tracking *tracking, struct migrations *migrations, uint32_t id,
                       const struct work_item *sample)
{
    TRY(vec_extend_to(&tracking->goroutines, id + 1));
    struct goroutine *goroutine = &tracking->goroutines.items[id];
    struct spell *own = &tracking->spells.items[sample->life];
    if (own->goroutine != id || !own->last || goroutine->latest.first > own->last) {
        *own = (struct spell){sample->life, id, .first = sample->time};
        if (goes_on_at(goroutine, sample->time))
            TRY(add_migration(migrations, goroutine, sample->life, sample->time));
        else
            goroutine->busy_since = sample->time;
    }
    own->last = sample->time;
    goroutine->latest = *own;
    return NULL;
}

/*
 * The main goroutine ends its process, perhaps on a thread where no sample has seen it yet. That
 * move is dated as early as it can have been, because the path may leave a thread before its death
 * is noticed.
 */
static sp_error *track_endings(const struct tracking *tracking, struct migrations *migrations,
                               const struct history *history, const struct work *work)
{
    uint32_t function = interner_find(&work->names, MAIN_GOROUTINE, strlen(MAIN_GOROUTINE));
    for (uint32_t life = 0; life < history->lives.count; life++) {
        const struct life *thread = &history->lives.items[life];
        uint32_t key[] = {thread->pid, function},
                 id = interner_find(&tracking->keys, key, sizeof key);
        if (id == NO_ID || !goes_on_at(&tracking->goroutines.items[id], thread->died))
            continue;
        const struct goroutine *main = &tracking->goroutines.items[id];
        int64_t last_elsewhere =
            MAX(tracking->spells.items[life].last, awake_from(thread, thread->waits.count));
        TRY(add_migration(migrations, main, life, MAX(main->latest.last, last_elsewhere) + 1));
    }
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
                         ROOT_OF_GOROUTINES))
            continue;
        uint32_t key[] = {history->lives.items[item->life].pid, functions.ids[functions.count - 2]};
        TRY(intern(&tracking.keys, key, sizeof key, &id));
        TRY(track(&tracking, migrations, id, item));
    }
    return track_endings(&tracking, migrations, history, work);
}

const struct migration *migration_into(const struct migrations *migrations, uint32_t life,
                                       int64_t from, int64_t to)
{
    const struct migration *last = vec_floor(&migrations->by_life.items[life], time, (uint64_t)to);
    return last && (int64_t)last->time > from ? last : NULL;
}
