#include "goroutines.h"

#define GOROUTINE_ROOT "runtime.goexit"
#define MAIN_GOROUTINE "runtime.main"

/* Consecutive samples of one thread in one goroutine. */
struct residency {
    uint32_t thread, goroutine;
    int64_t first, last; /* 0 for none */
};

/* Goroutines with the same entry function are treated as one. */
struct goroutine {
    struct residency latest;
    int64_t busy_since;
};

struct tracking {
    struct interner keys;
    VEC(struct goroutine) goroutines;
    VEC(struct residency) residencies; /* by thread */
};

static void tracking_free(struct tracking *tracking)
{
    interner_free(&tracking->keys);
    vec_free(&tracking->goroutines);
    vec_free(&tracking->residencies);
}

void migrations_free(struct migrations *migrations)
{
    vec_each (list, &migrations->by_thread)
        vec_free(list);
    vec_free(&migrations->by_thread);
}

/* A goroutine that pauses for longer than it has worked was blocked, and is not followed. */
static bool resumes_at(const struct goroutine *goroutine, int64_t time)
{
    int64_t left_at = goroutine->latest.last;
    return left_at < time && time - left_at < MIN(left_at - goroutine->busy_since, MAX_LATENCY_NS);
}

static sp_error *add_migration(struct migrations *migrations, const struct goroutine *goroutine,
                               uint32_t thread, int64_t time)
{
    return vec_push(
        &migrations->by_thread.items[thread],
        (struct migration){(uint64_t)time, goroutine->latest.last, goroutine->latest.thread});
}

static sp_error *track(struct tracking *tracking, struct migrations *migrations, uint32_t id,
                       const struct work_item *sample)
{
    TRY(vec_extend_to(&tracking->goroutines, id + 1));
    struct goroutine *goroutine = &tracking->goroutines.items[id];
    struct residency *own = &tracking->residencies.items[sample->thread];
    if (own->goroutine != id || !own->last || goroutine->latest.first > own->last) {
        *own = (struct residency){sample->thread, id, .first = sample->time};
        if (resumes_at(goroutine, sample->time))
            TRY(add_migration(migrations, goroutine, sample->thread, sample->time));
        else
            goroutine->busy_since = sample->time;
    }
    own->last = sample->time;
    goroutine->latest = *own;
    return NULL;
}

/* The main goroutine exits the process, possibly on a thread where it was never sampled. Date that
 * migration as early as possible: the path may leave a thread before its exit is reported. */
static sp_error *track_exits(const struct tracking *tracking, struct migrations *migrations,
                             const struct history *history, const struct work *work)
{
    uint32_t function = interner_find(&work->names, MAIN_GOROUTINE, strlen(MAIN_GOROUTINE));
    for (uint32_t thread = 0; thread < history->threads.count; thread++) {
        const struct thread_history *exiting = &history->threads.items[thread];
        uint32_t key[] = {exiting->pid, function},
                 id = interner_find(&tracking->keys, key, sizeof key);
        if (id == NO_ID || !resumes_at(&tracking->goroutines.items[id], exiting->exited))
            continue;
        const struct goroutine *main = &tracking->goroutines.items[id];
        int64_t last_elsewhere =
            MAX(tracking->residencies.items[thread].last, last_activity_start(exiting));
        TRY(add_migration(migrations, main, thread, MAX(main->latest.last, last_elsewhere) + 1));
    }
    return NULL;
}

sp_error *migrations_find(struct migrations *migrations, const struct history *history,
                          struct work *work)
{
    SCOPED(tracking_free) struct tracking tracking = {0};
    TRY(vec_extend_to(&migrations->by_thread, history->threads.count));
    TRY(vec_extend_to(&tracking.residencies, history->threads.count));
    vec_each (item, &work->items) {
        uint32_t call_path, id;
        TRY(work_call_path(work, work_key(work, item).stack, &call_path));
        struct function_list functions = call_path_functions(work, call_path);
        if (!item->on_cpu || functions.count < 2 ||
            !starts_with(interned(&work->names, functions.ids[functions.count - 1]),
                         GOROUTINE_ROOT))
            continue;
        uint32_t key[] = {history->threads.items[item->thread].pid,
                          functions.ids[functions.count - 2]};
        TRY(intern(&tracking.keys, key, sizeof key, &id));
        TRY(track(&tracking, migrations, id, item));
    }
    return track_exits(&tracking, migrations, history, work);
}

const struct migration *migration_into(const struct migrations *migrations, uint32_t thread,
                                       int64_t from, int64_t to)
{
    const struct migration *last =
        vec_floor(&migrations->by_thread.items[thread], time, (uint64_t)to);
    return last && (int64_t)last->time > from ? last : NULL;
}
