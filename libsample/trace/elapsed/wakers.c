#include "wakers.h"

#include "enders.h"

/* From the end of a thread's counters to the wake-up of whoever waits for it, and back. */
#define LONGEST_EXIT_NS (50 * NS_PER_MS)
#define USUAL_EXIT_NS (2 * NS_PER_MS)
/* A pipe's peer that has slept for longer has left the writing to a child. */
#define LONGEST_WAKING_NS (10 * NS_PER_MS)
/* Older kernels close a process's files before they tell of its end. */
#define EXIT_ORDER_NS 100000u

void wakers_free(struct wakers *wakers)
{
    vec_free(&wakers->last_turn);
    vec_free(&wakers->blocks);
    vec_free(&wakers->deaths);
    vec_free(&wakers->duties);
    vec_free(&wakers->busiest);
    vec_free(&wakers->ended_process);
    vec_free(&wakers->earlier_namesake);
    int_map_free(&wakers->thread_counts);
    int_map_free(&wakers->habit_ids);
    vec_each (habit, &wakers->habits)
        vec_free(habit);
    vec_free(&wakers->habits);
    vec_free(&wakers->pool);
    vec_free(&wakers->candidates);
}

/* Short waits that were seen are a fair sample of those that were not. */
static void lend_kinds(struct life *life, int64_t look_period)
{
    const struct past_wait *model = NULL;
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < life->waits.count; i++) {
            struct past_wait *wait = &life->waits.items[pass ? i : life->waits.count - 1 - i];
            if (wait->is_seen && wait->kind != WAIT_SPIN && wait->kind != WAIT_JOIN &&
                wait->end - wait->start < 2 * look_period)
                model = wait;
            if (wait->is_seen || !model || !pass)
                continue;
            wait->kind = model->kind;
            wait->peer = model->kind == WAIT_PIPE ? model->peer : 0;
            wait->key.stack = model->key.stack;
            wait->may_end_alone = model->may_end_alone;
        }
}

static int compare_by_awake_time(const void *left, const void *right, void *context)
{
    const double *awake = context;
    return COMPARE(awake[*(const uint32_t *)right], awake[*(const uint32_t *)left]);
}

static sp_error *index_life(struct wakers *wakers, uint32_t id, struct int_map *latest)
{
    const struct life *life = &wakers->history->lives.items[id];
    double awake = 0;
    for (size_t turn = 0; turn <= life->waits.count; turn++) {
        int64_t until = awake_until(life, turn);
        awake += (double)MAX(MIN(until, wakers->end) - awake_from(life, turn), 0);
        if (until != STILL_OPEN)
            TRY(vec_push(&wakers->blocks, (struct block){(uint64_t)until, id}));
    }
    if (life->died != STILL_OPEN)
        TRY(vec_push(&wakers->deaths, (struct block){(uint64_t)life->died, id}));
    uint32_t others = int_map_get(&wakers->thread_counts, life->pid);
    TRY(int_map_put(&wakers->thread_counts, life->pid, others == NO_ID ? 1 : others + 1));
    TRY(vec_push(&wakers->earlier_namesake, int_map_get(latest, life->tid)));
    TRY(int_map_put(latest, life->tid, id));
    TRY(vec_push(&wakers->last_turn, (uint32_t)life->waits.count));
    TRY(vec_push(&wakers->busiest, id));
    return vec_push(&wakers->duties, awake);
}

sp_error *wakers_start(struct wakers *wakers, struct history *history, int64_t end)
{
    SCOPED(int_map_free) struct int_map latest = {0};
    wakers->history = history;
    wakers->end = end;
    for (uint32_t id = 0; id < history->lives.count; id++) {
        lend_kinds(&history->lives.items[id], history->look_period);
        TRY(index_life(wakers, id, &latest));
    }
    SCOPED_MEMORY id_vec enders = {0};
    TRY(enders_find(history, &enders));
    TRY(ids_reset(&wakers->ended_process, enders.count));
    for (uint32_t id = 0; id < enders.count; id++)
        if (enders.items[id] != NO_ID)
            wakers->ended_process.items[enders.items[id]] = id;
    vec_sort(&wakers->blocks, compare_leading_u64);
    vec_sort(&wakers->deaths, compare_leading_u64);
    vec_sort_with(&wakers->busiest, compare_by_awake_time, wakers->duties.items);
    for (size_t id = 0; id < history->lives.count; id++) {
        const struct life *life = &history->lives.items[id];
        wakers->duties.items[id] /= (double)MAX(MIN(life->died, end) - life->born, 1);
    }
    return NULL;
}

static uint32_t life_at(const struct wakers *wakers, uint32_t tid, int64_t time)
{
    uint32_t id = int_map_get(&wakers->history->latest, tid);
    while (id != NO_ID && wakers->history->lives.items[id].born > time)
        id = wakers->earlier_namesake.items[id];
    return id;
}

bool waker_from(const struct wakers *wakers, uint32_t id, const struct past_wait *wait,
                int64_t time, struct waker *waker)
{
    if (id == NO_ID || wakers->history->lives.items[id].born >= time)
        return false;
    const struct life *life = &wakers->history->lives.items[id];
    size_t turn = upper_bound(life->waits.items, life->waits.count, sizeof *life->waits.items,
                              offsetof(struct past_wait, end), (uint64_t)(time - 1));
    if (turn < life->waits.count &&
        life->waits.items[turn].end - life->waits.items[turn].blur_ns - wait->blur_ns < time &&
        life->waits.items[turn].start < time - life->waits.items[turn].blur_ns)
        turn++;
    turn = MIN(turn, wakers->last_turn.items[id]);
    *waker = (struct waker){id, (uint32_t)turn, MIN(awake_until(life, turn), time), false};
    return waker->at >= wait->start - (int64_t)wait->blur_ns;
}

/* 0 for any. In a pid namespace of its own, the waiter has other ids than we do. */
static uint32_t awaited_child(const struct wakers *wakers, const struct life *waiter,
                              const struct past_wait *wait)
{
    uint32_t id =
        wait->kind == WAIT_CHILD && wait->peer ? life_at(wakers, wait->peer, wait->end) : NO_ID;
    return id != NO_ID && wakers->history->lives.items[id].parent_pid == waiter->pid ? wait->peer
                                                                                     : 0;
}

/* The end nearest to `time`, and at most `reach` after it. */
static bool find_death(const struct wakers *wakers, const struct life *waiter,
                       const struct past_wait *wait, int64_t time, int64_t reach,
                       struct waker *waker)
{
    const struct block *death = vec_floor(&wakers->deaths, time, (uint64_t)(time + reach));
    int64_t nearest = INT64_MAX;
    uint32_t child = awaited_child(wakers, waiter, wait);
    for (; death && (int64_t)death->time >= wait->start - USUAL_EXIT_NS;
         death = death > wakers->deaths.items ? death - 1 : NULL) {
        const struct life *dead = &wakers->history->lives.items[death->life];
        int64_t ago = time - (int64_t)death->time;
        uint32_t main = wakers->ended_process.items[death->life];
        bool is_child = main != NO_ID &&
                        wakers->history->lives.items[main].parent_pid == waiter->pid &&
                        (!child || dead->pid == child);
        struct waker found;
        if (ago >= nearest || (wait->kind != WAIT_CHILD && ago > LONGEST_EXIT_NS))
            break;
        /* From its last turn, even if by a late look it was still asleep at `time`. */
        if (dead == waiter || dead->born >= time ||
            (!is_child && (wait->kind == WAIT_CHILD || ago > USUAL_EXIT_NS)) ||
            !waker_from(wakers, death->life, &(struct past_wait){0}, MAX(time, dead->died + 1),
                        &found))
            continue;
        *waker = found;
        waker->at = MIN(found.at, time);
        /* Giving back much memory takes long, but a signal may have ended the wait as well. */
        waker->is_guess = ago > LONGEST_EXIT_NS && !child;
        nearest = llabs(ago);
    }
    return nearest != INT64_MAX;
}

/* A child's end sends a signal and closes its pipes, which is how make and shells wait for it. */
static bool find_childs_end(const struct wakers *wakers, const struct life *waiter,
                            const struct past_wait *wait, int64_t time, int64_t longest_ago,
                            struct waker *waker)
{
    struct past_wait for_child = {wait->start, .kind = WAIT_CHILD};
    int64_t reach = 2 * (int64_t)MAX(wait->blur_ns, EXIT_ORDER_NS);
    return (wait->kind == WAIT_UNKNOWN || wait->kind == WAIT_PIPE) &&
           find_death(wakers, waiter, &for_child, time, reach, waker) && waker->at > wait->start &&
           time - waker->at <= longest_ago + 2 * (int64_t)wait->blur_ns;
}

static bool find_by_evidence(const struct wakers *wakers, const struct life *life,
                             const struct past_wait *wait, int64_t time, struct waker *waker)
{
    uint32_t peer = wait->peer ? life_at(wakers, wait->peer, time) : NO_ID;
    switch (wait->kind) {
    case WAIT_OUTSIDE:
        *waker = (struct waker){.life = NO_ID};
        return true;
    case WAIT_CHILD:
        /* A tracer that is late sees the end after the wake-up. */
        return find_death(wakers, life, wait, time, wait->blur_ns ? LONGEST_EXIT_NS : 0, waker);
    case WAIT_JOIN:
        return peer != NO_ID && wakers->history->lives.items[peer].died - LONGEST_EXIT_NS < time &&
               waker_from(wakers, peer, &(struct past_wait){0}, time, waker) &&
               time - waker->at < LONGEST_EXIT_NS;
    case WAIT_UNKNOWN:
        return find_childs_end(wakers, life, wait, time, USUAL_EXIT_NS, waker);
    case WAIT_PIPE:
        return int_map_get(&wakers->thread_counts, wait->peer) == 1 &&
               waker_from(wakers, peer, wait, time, waker) &&
               time - waker->at <= LONGEST_WAKING_NS + 2 * (int64_t)wait->blur_ns;
    default:
        return waker_from(wakers, peer, wait, time, waker);
    }
}

sp_error *waker_find(struct wakers *wakers, uint32_t id, uint32_t wait_id, int64_t time,
                     bool asks_kernel, struct waker *waker)
{
    const struct life *life = &wakers->history->lives.items[id];
    const struct past_wait *wait = &life->waits.items[wait_id];
    asks_kernel &= wakers->history->has_wakers && wait->kind != WAIT_SPIN;
    time = MIN(time, wait->end);
    if (wait->woken_by_then && (asks_kernel || !wait->waker))
        time = MIN(time, wait->woken_by_then);
    if (asks_kernel && wait->waker && wait->waker != WAKER_INTERRUPT &&
        waker_from(wakers, life_at(wakers, wait->waker, time), wait, time, waker))
        return NULL;
    bool is_of_an_end = wait->kind == WAIT_JOIN || wait->kind == WAIT_CHILD;
    if ((!asks_kernel || is_of_an_end || wait->kind == WAIT_OUTSIDE) &&
        find_by_evidence(wakers, life, wait, time, waker)) {
        waker->is_guess |= !wait->is_seen && !asks_kernel;
        return NULL;
    }
    /* A packet on the loopback device wakes its reader in the sender's interrupt. */
    if (!asks_kernel || (wait->waker == WAKER_INTERRUPT && wait->may_end_alone)) {
        struct waker child;
        TRY(waker_infer(wakers, id, wait, time, waker));
        if (waker->life == NO_ID &&
            find_childs_end(wakers, life, wait, time, LONGEST_EXIT_NS, &child))
            *waker = (struct waker){child.life, child.turn, child.at, true};
        return NULL;
    }
    /* The kernel tells of no wake-up that comes from a thread's exit, or from outside. */
    if (wait->waker || !find_death(wakers, life, wait, time, 0, waker))
        *waker = (struct waker){.life = NO_ID};
    return NULL;
}

struct waker waker_of_birth(const struct wakers *wakers, uint32_t id, int64_t time)
{
    const struct life *life = &wakers->history->lives.items[id];
    uint32_t creator = int_map_get(&wakers->history->creators, life->tid);
    struct waker waker;
    return waker_from(wakers, creator == NO_ID ? life->parent : life_at(wakers, creator, time),
                      &(struct past_wait){0}, time, &waker)
               ? waker
               : (struct waker){.life = NO_ID};
}
