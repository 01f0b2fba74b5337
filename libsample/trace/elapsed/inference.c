/*
 * A waker runs just before the wake-up, and often blocks just then. Each candidate is weighed by
 * how much likelier that is for it than by chance, and by how often it has ended the like of this
 * wait.
 */
#include "wakers.h"

#include <math.h>

/* From a wake-up until the thread runs, with each order of magnitude as likely as the next. */
#define SHORTEST_DELAY_NS 50e3
#define LONGEST_DELAY_NS 50e6
#define LEAST_CHANCE 0.02
#define SHARE_THAT_BLOCKS 0.5 /* of wakers */
#define SHARE_THAT_BLOCKS_LATE 0.3
#define STRANGER_COUNT 0.25
#define PROMPT_EXIT_NS (10 * NS_PER_MS)
#define LATEST_LOOK_NS (10 * NS_PER_MS)
#define LIKELIHOOD_OF_LAST_BREATH 2.0
enum { FEW_THREADS = 16, MOST_THREADS = 512, NEIGHBOURS = 16, LESSONS = 200, ROUNDS = 30 };

static double chance_of_longer_delay(double delay, double shortest)
{
    return fmax(1 - log1p(delay / shortest) / log1p(LONGEST_DELAY_NS / shortest), LEAST_CHANCE);
}

/* What ends a process ends all its threads, so such an end says little of who woke whom. */
static bool may_be_killed(const struct history *history, const struct life *life, int64_t time)
{
    uint32_t main = int_map_get(&history->latest, life->pid);
    return life->tid != life->pid && main != NO_ID && life->died >= time &&
           history->lives.items[main].died - PROMPT_EXIT_NS < life->died;
}

/* A thread that calls exit cuts the others' sleeps short, and they may be gone before it is. */
static bool may_have_killed(const struct history *history, const struct life *life,
                            const struct life *waiter, const struct past_wait *wait)
{
    return wait->is_sleep && wait->kind == WAIT_UNKNOWN && wait == vec_last(&waiter->waits) &&
           life->pid == waiter->pid && waiter->died - PROMPT_EXIT_NS < wait->end &&
           may_be_killed(history, life, wait->end);
}

static double likelihood_of(const struct wakers *wakers, const struct life *waiter,
                            const struct past_wait *wait, int64_t time, const struct waker *waker)
{
    const struct life *life = &wakers->history->lives.items[waker->life];
    bool ends = waker->turn == life->waits.count;
    int64_t until = awake_until(life, waker->turn);
    double blur = fmax(wait->blur_ns, ends ? 0 : life->waits.items[waker->turn].blur_ns),
           shortest = fmax(SHORTEST_DELAY_NS, blur), duty = wakers->duties.items[waker->life],
           usual_wait = (1 - duty) * (double)(MIN(life->died, wakers->end) - life->born) /
                        (double)MAX(life->waits.count, (size_t)1),
           by_chance = duty + (1 - duty) * chance_of_longer_delay(usual_wait / 4, shortest),
           ran = chance_of_longer_delay((double)(time - waker->at), shortest) / by_chance;
    bool ends_too_late = ends && wait->may_end_alone && (double)(until - time) > blur &&
                         !may_have_killed(wakers->history, life, waiter, wait);
    if (until == STILL_OPEN || ends_too_late)
        return (1 - SHARE_THAT_BLOCKS) * ran;
    double lead = (double)(until - time),
           cycle =
               (double)(until - (waker->turn ? awake_until(life, waker->turn - 1) : life->born)),
           density = (lead > blur ? SHARE_THAT_BLOCKS_LATE : 1 - SHARE_THAT_BLOCKS_LATE) /
                     ((shortest + fabs(lead)) * log1p(LONGEST_DELAY_NS / shortest));
    double likelihood = (1 - SHARE_THAT_BLOCKS) * ran + SHARE_THAT_BLOCKS * cycle * density;
    return ends && may_be_killed(wakers->history, life, time)
               ? fmin(likelihood, LIKELIHOOD_OF_LAST_BREATH)
               : likelihood;
}

static bool descends_from(const struct life *lives, const struct life *life, uint32_t pid)
{
    while (life->pid != pid && life->parent != NO_ID)
        life = &lives[life->parent];
    return life->pid == pid;
}

static bool can_wake(const struct life *lives, const struct life *other, const struct life *life,
                     const struct past_wait *wait)
{
    if (wait->kind == WAIT_FUTEX || wait->kind == WAIT_SPIN || wait->kind == WAIT_JOIN)
        return other->pid == life->pid;
    /* A child that is younger than our look at the pipe has that end too. */
    return wait->kind != WAIT_PIPE || !wait->peer || other->pid == wait->peer ||
           (other->born > wait->start - PIPE_MEMORY_NS && descends_from(lives, other, wait->peer));
}

static int compare_ids(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* Among many threads, only those that block nearby, and the known partners or else the busiest. */
static sp_error *fill_pool(struct wakers *wakers, const partner_vec *partners, int64_t time)
{
    id_vec *pool = &wakers->pool;
    size_t count = wakers->busiest.count;
    pool->count = 0;
    if (!partners || count <= FEW_THREADS)
        TRY(vec_append(pool, wakers->busiest.items, MIN(count, (size_t)MOST_THREADS)));
    if (pool->count == count)
        return NULL;
    for (size_t i = 0; partners && i < partners->count; i++)
        TRY(vec_push(pool, partners->items[i].life));
    size_t place = upper_bound(wakers->blocks.items, wakers->blocks.count, sizeof(struct block),
                               offsetof(struct block, time), (uint64_t)time);
    for (size_t i = place - MIN(place, (size_t)NEIGHBOURS);
         i < MIN(place + NEIGHBOURS, wakers->blocks.count); i++)
        TRY(vec_push(pool, wakers->blocks.items[i].life));
    vec_sort(pool, compare_ids);
    return NULL;
}

static sp_error *add_candidates(struct wakers *wakers, uint32_t id, const struct past_wait *wait,
                                int64_t time, const partner_vec *partners, candidate_vec *list)
{
    const struct life *lives = wakers->history->lives.items;
    TRY(fill_pool(wakers, partners, time));
    /* A wait for a child comes here only if no child's end explains it. */
    if (wait->may_end_alone || wait->kind == WAIT_CHILD)
        TRY(vec_push(list, (struct candidate){{.life = NO_ID}, 1}));
    vec_each (other, &wakers->pool) {
        struct waker waker;
        if (*other != id && *other != NO_ID &&
            (other == wakers->pool.items || other[-1] != *other) &&
            can_wake(lives, &lives[*other], &lives[id], wait) &&
            waker_from(wakers, *other, wait, time, &waker))
            TRY(vec_push(list, (struct candidate){
                                   waker, likelihood_of(wakers, &lives[id], wait, time, &waker)}));
    }
    return NULL;
}

struct lessons {
    candidate_vec candidates; /* a `turn` is the position of its life among the partners */
    id_vec ends;              /* of each wait's */
    struct int_map places;
    VEC(double) counts;
};

static void lessons_free(struct lessons *lessons)
{
    vec_free(&lessons->candidates);
    vec_free(&lessons->ends);
    int_map_free(&lessons->places);
    vec_free(&lessons->counts);
}

/* One round of expectation and maximisation. */
static void share_out_waits(struct lessons *lessons, partner_vec *partners)
{
    const struct candidate *first = lessons->candidates.items;
    memset(lessons->counts.items, 0, partners->count * sizeof(double));
    vec_each (place, &lessons->ends) {
        const struct candidate *end = lessons->candidates.items + *place;
        double sum = 0;
        for (const struct candidate *one = first; one < end; one++)
            sum += one->likelihood * (partners->items[one->waker.turn].count + STRANGER_COUNT);
        for (; first < end; first++)
            lessons->counts.items[first->waker.turn] +=
                first->likelihood * (partners->items[first->waker.turn].count + STRANGER_COUNT) /
                sum;
    }
    for (size_t i = 0; i < partners->count; i++)
        partners->items[i].count = lessons->counts.items[i];
}

static int compare_partners(const void *left, const void *right)
{
    const struct partner *a = left, *b = right;
    return 2 * COMPARE(b->count, a->count) + COMPARE(a->life, b->life);
}

static bool is_alike(const struct past_wait *a, const struct past_wait *b)
{
    return a->key.stack == b->key.stack && a->kind == b->kind;
}

/* From the wait itself and the like of it before; those after it the walk has passed. */
static sp_error *learn(struct wakers *wakers, uint32_t id, const struct past_wait *model,
                       partner_vec *partners)
{
    SCOPED(lessons_free) struct lessons lessons = {0};
    const struct past_wait *waits = wakers->history->lives.items[id].waits.items;
    size_t alike = 0, passed = 0;
    for (const struct past_wait *wait = waits; wait <= model; wait++)
        alike += is_alike(wait, model);
    for (size_t i = (size_t)(model - waits) + 1; i-- > 0;) {
        const struct past_wait *wait = &waits[i];
        if (!is_alike(wait, model) || passed++ % (1 + alike / LESSONS))
            continue;
        TRY(add_candidates(wakers, id, wait, MIN(wait->end, wakers->end), NULL,
                           &lessons.candidates));
        TRY(vec_push(&lessons.ends, (uint32_t)lessons.candidates.count));
    }
    vec_each (candidate, &lessons.candidates) {
        struct waker *waker = &candidate->waker;
        if (int_map_get(&lessons.places, waker->life) == NO_ID) {
            TRY(int_map_put(&lessons.places, waker->life, partners->count));
            TRY(vec_push(partners, (struct partner){waker->life, 0}));
        }
        waker->turn = int_map_get(&lessons.places, waker->life);
    }
    TRY(vec_extend_to(&lessons.counts, partners->count + 1));
    for (int round = 0; round < ROUNDS; round++)
        share_out_waits(&lessons, partners);
    vec_sort(partners, compare_partners);
    partners->count = MIN(partners->count, (size_t)4 * FEW_THREADS);
    return NULL;
}

static double count_of(const partner_vec *partners, uint32_t life)
{
    vec_each (partner, partners)
        if (partner->life == life)
            return partner->count;
    return 0;
}

sp_error *waker_infer(struct wakers *wakers, uint32_t id, const struct past_wait *wait,
                      int64_t time, struct waker *waker)
{
    uint64_t habit = id_pair(id, wait->key.stack * WAIT_KIND_COUNT + wait->kind);
    if (int_map_get(&wakers->habit_ids, habit) == NO_ID) {
        TRY(int_map_put(&wakers->habit_ids, habit, wakers->habits.count));
        TRY(vec_push(&wakers->habits, (partner_vec){0}));
        TRY(learn(wakers, id, wait, vec_last(&wakers->habits)));
    }
    const partner_vec *partners = &wakers->habits.items[int_map_get(&wakers->habit_ids, habit)];
    double best = 0;
    wakers->candidates.count = 0;
    TRY(add_candidates(wakers, id, wait, time, partners, &wakers->candidates));
    /* Some thread did end it, so a recorder that was late has the order wrong. */
    bool lacks_waker = !wakers->candidates.count && wait->is_seen;
    if (lacks_waker && wait->blur_ns) {
        struct past_wait blurred = *wait;
        blurred.blur_ns = MAX(wait->blur_ns, (uint32_t)LATEST_LOOK_NS);
        TRY(add_candidates(wakers, id, &blurred, time, partners, &wakers->candidates));
    }
    *waker = (struct waker){.life = NO_ID};
    vec_each (candidate, &wakers->candidates) {
        double weight =
            candidate->likelihood * (count_of(partners, candidate->waker.life) + STRANGER_COUNT);
        *waker = weight > best ? candidate->waker : *waker;
        best = fmax(best, weight);
    }
    waker->is_guess = wakers->candidates.count > 1 || lacks_waker;
    return NULL;
}
