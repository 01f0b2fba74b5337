#include "path.h"

#include "wakers.h"

/* A thread that ends so soon after another begins to wait for that, was probably told to. */
#define PROMPT_END_NS (100 * NS_PER_MS)
enum { PROMPT_PART_OF_LIFE = 25, NAPPERS_PART_OF_LIFE = 5, FEWEST_NAPS = 3 };

struct walk {
    struct path *path;
    struct wakers wakers;
    int64_t start;
    struct waker here;
    struct waker detour; /* where to go on once the walk gets back to its time; else `at` is 0 */
    enum basis basis;
};

static void walk_free(struct walk *walk)
{
    wakers_free(&walk->wakers);
}

void path_free(struct path *path)
{
    vec_free(&path->legs);
    vec_free(&path->crowds);
}

/* Goes back to `time`, or as far as the walk or its detour may. */
static sp_error *go_back(struct walk *walk, int64_t time, const struct past_wait *wait,
                         bool is_woken)
{
    struct leg leg = {
        MAX(time, MAX(walk->start, walk->detour.at)),           walk->here.at,        wait,
        walk->wakers.history->lives.items[walk->here.life].tid, (uint8_t)walk->basis, is_woken};
    walk->here.at = MIN(leg.from, leg.to);
    return leg.from < leg.to ? vec_push(&walk->path->legs, leg) : NULL;
}

/* While another has its CPU, a thread waits for that one's work as if it were blocked. */
static sp_error *pass_turn(struct walk *walk)
{
    const struct life *life = &walk->wakers.history->lives.items[walk->here.life];
    int64_t from = MAX(awake_from(life, walk->here.turn), MAX(walk->start, walk->detour.at));
    size_t count = upper_bound(life->displacements.items, life->displacements.count,
                               sizeof(struct displacement), offsetof(struct displacement, start),
                               (uint64_t)walk->here.at);
    while (count-- > 0 && life->displacements.items[count].end > from && walk->here.at > from) {
        const struct displacement *taken = &life->displacements.items[count];
        TRY(go_back(walk, taken->end, NULL, false));
        size_t own = walk->path->legs.count;
        TRY(go_back(walk, MAX(taken->start, from), NULL, false));
        if (walk->path->legs.count > own)
            vec_last(&walk->path->legs)->tid = taken->by;
    }
    return go_back(walk, from, NULL, false);
}

static bool was_told_to_end(const struct life *life, const struct waker *waker,
                            const struct past_wait *wait)
{
    int64_t length = waker->at - wait->start, age = waker->at - life->born;
    bool naps = life->waits.count >= FEWEST_NAPS && vec_last(&life->waits)->kind == WAIT_OUTSIDE &&
                vec_last(&life->waits)->start < wait->start;
    return waker->turn == life->waits.count && life->died - PROMPT_END_NS < wait->end &&
           (wait->kind == WAIT_JOIN || wait->kind == WAIT_CHILD || life->died <= wait->end) &&
           (naps ? length < age / NAPPERS_PART_OF_LIFE
                 : length < PROMPT_END_NS && length < age / PROMPT_PART_OF_LIFE);
}

static sp_error *judge_inference(struct walk *walk, const struct past_wait *wait,
                                 const struct waker *truth)
{
    struct waker inferred;
    int64_t length = walk->here.at - wait->start;
    if (!walk->wakers.history->has_wakers || truth->is_guess || wait->kind == WAIT_SPIN)
        return NULL;
    TRY(waker_find(&walk->wakers, walk->here.life, walk->here.turn, walk->here.at, false,
                   &inferred));
    walk->path->judged_ns += length;
    walk->path->agreed_ns += inferred.life == truth->life ? length : 0;
    return NULL;
}

static sp_error *pass_wait(struct walk *walk)
{
    const struct life *lives = walk->wakers.history->lives.items;
    struct waker *here = &walk->here, waker;
    const struct past_wait *wait = &lives[here->life].waits.items[--here->turn];
    walk->wakers.last_turn.items[here->life] = here->turn;
    if (wait->start > here->at)
        return NULL;
    TRY(waker_find(&walk->wakers, here->life, here->turn, here->at, true, &waker));
    TRY(judge_inference(walk, wait, &waker));
    if (waker.life == NO_ID) {
        enum basis before = walk->basis;
        walk->basis = waker.is_guess ? BASIS_GUESSED : before;
        TRY(go_back(walk, wait->woken_by_then ? wait->woken_by_then : here->at, wait, true));
        TRY(go_back(walk, wait->start, wait, false));
        walk->basis = before;
        return NULL;
    }
    walk->basis = waker.is_guess ? BASIS_GUESSED : BASIS_KNOWN;
    TRY(go_back(walk, waker.at, wait, true));
    if (!walk->detour.at && was_told_to_end(&lives[waker.life], &waker, wait))
        walk->detour = (struct waker){here->life, here->turn, wait->start, true};
    *here = (struct waker){waker.life, waker.turn, here->at, false};
    return NULL;
}

sp_error *path_walk(struct path *path, struct history *history, uint32_t life, enum basis basis,
                    int64_t start, int64_t end)
{
    SCOPED(walk_free) struct walk walk = {path, .start = start, .basis = basis};
    struct waker *here = &walk.here;
    TRY(wakers_start(&walk.wakers, history, end));
    for (*here = (struct waker){life, walk.wakers.last_turn.items[life], end, false};
         here->life != NO_ID && here->at > start;) {
        if (here->at <= walk.detour.at) {
            *here = (struct waker){walk.detour.life, walk.wakers.last_turn.items[walk.detour.life],
                                   here->at, true};
            walk.basis = BASIS_GUESSED;
        }
        if (here->life == walk.detour.life)
            walk.detour.at = 0;
        TRY(pass_turn(&walk));
        if (here->at <= walk.detour.at)
            continue;
        if (here->turn) {
            TRY(pass_wait(&walk));
            continue;
        }
        int64_t birth = here->at;
        *here = waker_of_birth(&walk.wakers, here->life, birth);
        here->at = birth;
    }
    return NULL;
}

struct change {
    uint64_t time;
    const struct past_wait *wait; /* that begins */
    uint32_t tid;
    int step;
};

typedef VEC(struct change) change_vec;

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    return 4 * COMPARE(a->time, b->time) + 2 * COMPARE(b->step, a->step) + COMPARE(b->tid, a->tid);
}

static sp_error *list_turns(struct path *path, const struct life *life, int64_t start, int64_t end,
                            change_vec *changes)
{
    for (size_t turn = 0; turn <= life->waits.count; turn++) {
        const struct past_wait *next = turn < life->waits.count ? &life->waits.items[turn] : NULL;
        int64_t from = MAX(awake_from(life, turn), start),
                to = MIN(MAX(awake_until(life, turn), start), end);
        if (from > to)
            return NULL;
        TRY(vec_push(changes, (struct change){(uint64_t)from, NULL, life->tid, 1}));
        TRY(vec_push(changes, (struct change){(uint64_t)to, next, life->tid, -1}));
        if (from < to)
            TRY(vec_push(&path->legs,
                         (struct leg){from, to, NULL, life->tid, BASIS_SHARED, false}));
    }
    return NULL;
}

sp_error *path_share(struct path *path, const struct history *history, int64_t start, int64_t end)
{
    SCOPED_MEMORY change_vec changes = {0};
    SCOPED_MEMORY change_vec blocked = {0};
    int64_t count = 0;
    vec_each (life, &history->lives)
        TRY(list_turns(path, life, start, end, &changes));
    vec_sort(&changes, compare_changes);
    vec_each (change, &changes) {
        int64_t from = (int64_t)change->time,
                to = change == vec_last(&changes) ? end : (int64_t)change[1].time;
        count += change->step;
        TRY(vec_push(&path->crowds, (struct crowd){change->time, count}));
        if (change->wait)
            TRY(vec_push(&blocked, *change));
        path->shared_ns += count ? to - from : 0;
        while (blocked.count && vec_last(&blocked)->wait->end <= from)
            blocked.count--;
        if (!count && blocked.count && from < to)
            TRY(vec_push(&path->legs, (struct leg){from, to, vec_last(&blocked)->wait,
                                                   vec_last(&blocked)->tid, BASIS_SHARED, false}));
    }
    return NULL;
}
