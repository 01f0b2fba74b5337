#include "wakers.h"

#include <math.h>

/* What is believed before any lesson counts as so many waits. */
#define PRIOR_WAITS 0.25
#define PRIOR_LEADS 16.0
/* How much less likely a waker is that keeps its own pace, and goes on until it is killed or the
 * waits are over. */
#define RARITY 0.25
/* They bound the time that one wait, and one habit, can take. */
enum { MOST_REGULARS = 64, NEIGHBOURS = 24, LESSONS = 200, ROUNDS = 20 };

void inference_free(struct inference *inference)
{
    vec_each (habit, &inference->habits) {
        vec_free(&habit->lessons);
        vec_free(&habit->partners);
    }
    interner_free(&inference->habit_keys);
    vec_free(&inference->habits);
    vec_free(&inference->regulars);
    vec_free(&inference->pool);
    vec_free(&inference->is_driven);
    vec_free(&inference->candidates);
}

static uint32_t kind_of(const struct inference *inference, uint32_t life)
{
    return life == NO_ID ? NO_ID - 1 : inference->work->main_routes.items[life];
}

static sp_error *find_habit(struct inference *inference, uint32_t life,
                            const struct past_wait *wait, struct habit **habit)
{
    uint32_t key[] = {kind_of(inference, life), wait->key.stack, wait->kind}, id;
    TRY(intern(&inference->habit_keys, key, sizeof key, &id));
    TRY(vec_extend_to(&inference->habits, id + 1));
    *habit = &inference->habits.items[id];
    return NULL;
}

static sp_error *count_waits(struct wakers *wakers, uint32_t id)
{
    struct inference *inference = &wakers->inference;
    const struct life *life = &wakers->history->lives.items[id];
    vec_each (wait, &life->waits) {
        struct habit *habit;
        TRY(find_habit(inference, id, wait, &habit));
        habit->wait_count++;
        if (wait->end != STILL_OPEN && !(wait == vec_last(&life->waits) && is_killed(wakers, id)))
            habit->last_end = MAX(habit->last_end, wait->end);
        inference->is_driven.items[id] |=
            wait->is_seen && wait->kind != WAIT_OUTSIDE && !wait->is_for_lock;
    }
    return NULL;
}

static sp_error *choose_lessons(struct wakers *wakers, uint32_t id)
{
    const struct life *life = &wakers->history->lives.items[id];
    for (uint32_t i = 0; i < life->waits.count; i++) {
        const struct past_wait *wait = &life->waits.items[i];
        struct habit *habit;
        TRY(find_habit(&wakers->inference, id, wait, &habit));
        if (wait->end != STILL_OPEN && habit->passed++ % (1 + habit->wait_count / LESSONS) == 0)
            TRY(vec_push(&habit->lessons, (struct lesson){id, i}));
    }
    return NULL;
}

static int compare_by_awake_time(const void *left, const void *right, void *context)
{
    const struct wakers *wakers = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return 2 * COMPARE(wakers->awake_ns.items[b], wakers->awake_ns.items[a]) + COMPARE(a, b);
}

static sp_error *choose_regulars(struct wakers *wakers)
{
    id_vec *regulars = &wakers->inference.regulars;
    SCOPED(int_map_free) struct int_map kinds = {0};
    for (uint32_t id = 0; id < wakers->history->lives.count; id++)
        TRY(vec_push(regulars, id));
    vec_sort_with(regulars, compare_by_awake_time, wakers);
    size_t first_count = 0;
    vec_each (life, regulars) {
        uint32_t id = *life;
        if (int_map_get(&kinds, kind_of(&wakers->inference, id)) != NO_ID)
            continue;
        TRY(int_map_put(&kinds, kind_of(&wakers->inference, id), 0));
        *life = regulars->items[first_count];
        regulars->items[first_count++] = id;
    }
    regulars->count = MIN(regulars->count, (size_t)MOST_REGULARS);
    return NULL;
}

/* A waker that has long been blocked is as likely as a long wait for a CPU. */
static void set_lead_priors(struct wakers *wakers)
{
    static const double on_idle_machine[LEAD_CLASSES] = {.001, .001, .002, .006, .15,
                                                         .25,  .15,  .09,  .35};
    double awake = 1, running = 1;
    for (size_t id = 0; id < wakers->history->lives.count; id++) {
        awake += (double)wakers->awake_ns.items[id];
        vec_each (stint, &wakers->history->lives.items[id].stints)
            running += (double)(MIN(stint->end, wakers->end) - stint->start);
    }
    double load = wakers->history->has_switches ? fmax(1 - running / awake, 0) : 0;
    for (int lead = 0; lead < LEAD_CLASSES; lead++)
        wakers->inference.lead_priors[lead] =
            (1 - load) * on_idle_machine[lead] + load / LEAD_CLASSES;
}

sp_error *inference_start(struct wakers *wakers, const struct work *work)
{
    wakers->inference.work = work;
    set_lead_priors(wakers);
    TRY(choose_regulars(wakers));
    size_t lives = wakers->history->lives.count;
    TRY(vec_extend_to(&wakers->inference.is_driven, lives));
    for (uint32_t id = 0; id < lives; id++)
        TRY(count_waits(wakers, id));
    for (uint32_t id = 0; id < lives; id++)
        TRY(choose_lessons(wakers, id));
    return NULL;
}

static void weigh(const struct wakers *wakers, const struct past_wait *wait, int64_t time,
                  struct candidate *candidate)
{
    const struct life *life = &wakers->history->lives.items[candidate->life];
    bool ends = candidate->turn == life->waits.count;
    int64_t until = awake_until(life, candidate->turn), lead = until - time,
            width = MAX(SHORTEST_DELAY_NS,
                        MAX(wait->blur_ns, ends ? 0 : life->waits.items[candidate->turn].blur_ns));
    /* An end that follows the wake-up, and comes with that of the process, is no sign of anything.
     */
    bool is_cut_off = ends && (lead > 0 || wait->blur_ns) && is_killed(wakers, candidate->life);
    for (candidate->lead = LEAD_ZERO;
         llabs(lead) > width && candidate->lead && candidate->lead < LEAD_GOES_ON; width *= 4)
        candidate->lead = lead > 0 ? candidate->lead + 1 : candidate->lead - 1;
    if (candidate->lead < LEAD_GOES_ON && !is_cut_off) {
        int64_t cycle =
            until - (candidate->turn ? awake_until(life, candidate->turn - 1) : life->born);
        candidate->surprise = fmax((double)cycle / (double)width, 1);
        return;
    }
    double duty = duty_of(wakers, candidate->life),
           in_wait = (double)(time - awake_from(life, candidate->turn)) /
                     (double)MAX(time - wait->start, 1);

    candidate->lead = LEAD_GOES_ON;
    candidate->surprise = 1 / fmin(fmax(duty, in_wait), 1);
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

/* The regulars, and among many threads those that block nearby. */
static sp_error *fill_pool(struct wakers *wakers, int64_t time)
{
    id_vec *pool = &wakers->inference.pool;
    pool->count = 0;
    TRY(vec_append(pool, wakers->inference.regulars.items, wakers->inference.regulars.count));
    if (pool->count == wakers->history->lives.count)
        return NULL;
    size_t place = upper_bound(wakers->blocks.items, wakers->blocks.count, sizeof(struct block),
                               offsetof(struct block, time), (uint64_t)time);
    for (size_t i = place - MIN(place, (size_t)NEIGHBOURS);
         i < MIN(place + NEIGHBOURS, wakers->blocks.count); i++)
        if (!ids_contain(pool, wakers->blocks.items[i].life))
            TRY(vec_push(pool, wakers->blocks.items[i].life));
    return NULL;
}

static sp_error *add_candidate(struct inference *inference, struct habit *habit,
                               struct candidate candidate)
{
    uint32_t kind = kind_of(inference, candidate.life);
    while (candidate.partner < habit->partners.count &&
           habit->partners.items[candidate.partner].kind != kind)
        candidate.partner++;
    if (candidate.partner == habit->partners.count)
        TRY(vec_push(&habit->partners, (struct partner){.kind = kind}));
    return vec_push(&inference->candidates, candidate);
}

static sp_error *add_candidates(struct wakers *wakers, struct habit *habit, uint32_t id,
                                const struct past_wait *wait, int64_t time)
{
    const struct life *lives = wakers->history->lives.items;
    struct inference *inference = &wakers->inference;
    TRY(fill_pool(wakers, time));
    /* A wait for a child comes here only if no child's end explains it. */
    if (wait->may_end_alone || wait->kind == WAIT_CHILD)
        TRY(add_candidate(inference, habit,
                          (struct candidate){NO_ID, .lead = LEAD_GOES_ON, .surprise = 1}));
    vec_each (other, &inference->pool) {
        struct waker waker;
        if (*other == id || !can_wake(lives, &lives[*other], &lives[id], wait) ||
            !waker_from(wakers, *other, wait, time, &waker))
            continue;
        struct candidate candidate = {waker.life, waker.turn, .at = waker.at};
        weigh(wakers, wait, time, &candidate);
        bool goes_on = lives[*other].died > habit->last_end + wait->blur_ns + SHORTEST_DELAY_NS ||
                       is_killed(wakers, *other);
        if (!inference->is_driven.items[*other] && goes_on && lives[id].parent != *other)
            candidate.surprise *= RARITY;
        TRY(add_candidate(inference, habit, candidate));
    }
    return NULL;
}

/* Those of one kind share its belief. */
static void share_within_kinds(struct candidate *first, struct candidate *end, id_vec *counts)
{
    for (const struct candidate *one = first; one < end; one++)
        counts->items[one->partner] = 0;
    for (const struct candidate *one = first; one < end; one++)
        counts->items[one->partner]++;
    for (struct candidate *one = first; one < end; one++)
        one->surprise /= counts->items[one->partner];
}

static sp_error *add_weighed_candidates(struct wakers *wakers, struct habit *habit, uint32_t id,
                                        const struct past_wait *wait, int64_t time)
{
    struct inference *inference = &wakers->inference;
    size_t first = inference->candidates.count;
    TRY(add_candidates(wakers, habit, id, wait, time));
    TRY(vec_extend_to(&inference->pool, habit->partners.count));
    if (first < inference->candidates.count)
        share_within_kinds(inference->candidates.items + first,
                           vec_last(&inference->candidates) + 1, &inference->pool);
    return NULL;
}

static double weight_of(const struct inference *inference, const struct partner *partners,
                        const struct candidate *candidate)
{
    const struct partner *partner = &partners[candidate->partner];
    /* One wait is left out of each count, so that a coincidence cannot vouch for itself. */
    double count = fmax(partner->count - 1, 0), prior = inference->lead_priors[candidate->lead],
           lead = (fmax(partner->by_lead[candidate->lead] - 1, 0) + PRIOR_LEADS * prior) /
                  (count + PRIOR_LEADS);
    /* How late a thread runs after its wake-up is the machine's doing, and no habit. */
    lead = candidate->lead < LEAD_ZERO - 1 ? fmin(lead, prior) : lead;
    return (count + PRIOR_WAITS) * (candidate->life == NO_ID ? 1 : lead) * candidate->surprise;
}

/* One round: each lesson's wait is shared among its candidates, by what the last round believed. */
static void share_out_waits(const struct inference *inference, const id_vec *ends,
                            const struct partner *before, struct habit *habit)
{
    const struct candidate *candidates = inference->candidates.items;
    size_t first = 0;
    vec_each (partner, &habit->partners)
        *partner = (struct partner){.kind = partner->kind};
    vec_each (end, ends) {
        double sum = 0;
        for (size_t i = first; i < *end; i++)
            sum += weight_of(inference, before, &candidates[i]);
        for (; first < *end; first++) {
            struct partner *partner = &habit->partners.items[candidates[first].partner];
            double share = weight_of(inference, before, &candidates[first]) / sum;
            partner->count += share;
            partner->by_lead[candidates[first].lead] += share;
        }
    }
}

static sp_error *learn(struct wakers *wakers, struct habit *habit)
{
    SCOPED_MEMORY id_vec ends = {0}; /* of each lesson's candidates */
    SCOPED_VEC(struct partner) before = {0};
    wakers->inference.candidates.count = 0;
    vec_each (lesson, &habit->lessons) {
        const struct past_wait *wait =
            &wakers->history->lives.items[lesson->life].waits.items[lesson->wait];
        TRY(add_weighed_candidates(wakers, habit, lesson->life, wait, wait->end));
        TRY(vec_push(&ends, (uint32_t)wakers->inference.candidates.count));
    }
    vec_free(&habit->lessons);
    for (int round = 0; round < ROUNDS; round++) {
        before.count = 0;
        TRY(vec_append(&before, habit->partners.items, habit->partners.count));
        share_out_waits(&wakers->inference, &ends, before.items, habit);
    }
    return NULL;
}

sp_error *waker_infer(struct wakers *wakers, uint32_t id, const struct past_wait *wait,
                      int64_t time, const bool *is_ruled_out, struct waker *waker)
{
    struct inference *inference = &wakers->inference;
    struct habit *habit;
    TRY(find_habit(inference, id, wait, &habit));
    if (habit->lessons.count)
        TRY(learn(wakers, habit));
    inference->candidates.count = 0;
    TRY(add_weighed_candidates(wakers, habit, id, wait, time));
    /* Some thread did end it, so a recorder that was late has the order wrong. */
    bool lacks_waker = !inference->candidates.count && wait->is_seen;
    if (lacks_waker && wait->blur_ns) {
        struct past_wait blurred = *wait;
        blurred.blur_ns = MAX(wait->blur_ns, (uint32_t)(2 * USUAL_DELAY_NS));
        TRY(add_weighed_candidates(wakers, habit, id, &blurred, time));
    }
    double best = 0;
    *waker = (struct waker){.life = NO_ID};
    vec_each (candidate, &inference->candidates) {
        if (is_ruled_out && candidate->life != NO_ID && is_ruled_out[candidate->life])
            continue;
        double weight = weight_of(inference, habit->partners.items, candidate);
        *waker = weight > best
                     ? (struct waker){candidate->life, candidate->turn, .at = candidate->at}
                     : *waker;
        best = fmax(best, weight);
    }
    waker->is_guess = inference->candidates.count > 1 || lacks_waker;
    return NULL;
}
