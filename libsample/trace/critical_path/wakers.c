#include "wakers.h"

#include "exit_initiators.h"

void wakers_free(struct wakers *wakers)
{
    vec_free(&wakers->blocks);
    vec_free(&wakers->deaths);
    vec_free(&wakers->awake_ns);
    vec_free(&wakers->enders);
    vec_free(&wakers->ended_process);
    int_map_free(&wakers->thread_counts);
    inference_free(&wakers->inference);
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
            wait->peer = model->kind == WAIT_PIPE ? model->peer
                         : model->is_for_lock     ? wait->peer
                                                  : 0;
            wait->key.stack = model->key.stack;
            wait->may_end_alone = model->may_end_alone;
            wait->is_for_lock = model->is_for_lock;
        }
}

static uint32_t creator_of(const struct history *history, uint32_t id)
{
    const struct life *life = &history->lives.items[id];
    uint32_t creator = int_map_get(&history->creators, life->tid);
    return creator == NO_ID ? life->parent : history_life_at(history, creator, life->born);
}

/* A thread was awake when it started another, whatever the blurred edges of its waits say. */
static void wake_creator(struct history *history, uint32_t id)
{
    uint32_t creator = creator_of(history, id);
    int64_t born = history->lives.items[id].born;
    struct life *life = creator == NO_ID ? NULL : &history->lives.items[creator];
    if (!life || turn_at(life, born - 1) == life->waits.count)
        return;
    struct past_wait *wait = &life->waits.items[turn_at(life, born - 1)];
    if (wait->start < born && born - wait->start < wait->end - born)
        wait->start = born;
    else if (wait->start < born)
        wait->end = born - 1;
}

static sp_error *index_life(struct wakers *wakers, uint32_t id)
{
    const struct life *life = &wakers->history->lives.items[id];
    int64_t awake = 0;
    for (size_t turn = 0; turn <= life->waits.count; turn++) {
        int64_t until = awake_until(life, turn);
        awake += MAX(MIN(until, wakers->end) - awake_from(life, turn), 0);
        if (until != STILL_OPEN)
            TRY(vec_push(&wakers->blocks, (struct block){(uint64_t)until, id}));
    }
    if (life->died != STILL_OPEN)
        TRY(vec_push(&wakers->deaths, (struct block){(uint64_t)life->died, id}));
    uint32_t others = int_map_get(&wakers->thread_counts, life->pid);
    TRY(int_map_put(&wakers->thread_counts, life->pid, others == NO_ID ? 1 : others + 1));

    return vec_push(&wakers->awake_ns, awake);
}

sp_error *wakers_start(struct wakers *wakers, struct history *history, const struct work *work,
                       int64_t end)
{
    wakers->history = history;
    wakers->end = end;
    for (uint32_t id = 0; id < history->lives.count; id++)
        wake_creator(history, id);

    for (uint32_t id = 0; id < history->lives.count; id++) {
        lend_kinds(&history->lives.items[id], history->look_period);
        TRY(index_life(wakers, id));
    }
    TRY(enders_find(history, &wakers->enders));
    TRY(ids_reset(&wakers->ended_process, history->lives.count));
    for (uint32_t id = 0; id < history->lives.count; id++)
        if (wakers->enders.items[id] != NO_ID)
            wakers->ended_process.items[wakers->enders.items[id]] = id;
    vec_sort(&wakers->blocks, compare_leading_u64);
    vec_sort(&wakers->deaths, compare_leading_u64);
    return inference_start(wakers, work);
}

bool waker_from(const struct wakers *wakers, uint32_t id, const struct past_wait *wait,
                int64_t time, struct waker *waker)
{
    if (id == NO_ID || wakers->history->lives.items[id].born >= time)
        return false;
    const struct life *life = &wakers->history->lives.items[id];
    size_t turn = turn_at(life, time - 1);

    if (turn < life->waits.count &&
        life->waits.items[turn].end - life->waits.items[turn].blur_ns - wait->blur_ns < time &&
        life->waits.items[turn].start < time - life->waits.items[turn].blur_ns)
        turn++;

    *waker = (struct waker){id, (uint32_t)turn, MIN(awake_until(life, turn), time), false};
    return waker->at >= wait->start - (int64_t)wait->blur_ns;
}

/* 0 for any. In a pid namespace of its own, the waiter has other ids than we do. */
static uint32_t awaited_child(const struct wakers *wakers, const struct life *waiter,
                              const struct past_wait *wait)
{
    uint32_t id = wait->kind == WAIT_CHILD && wait->peer
                      ? history_life_at(wakers->history, wait->peer, wait->end)
                      : NO_ID;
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
    for (; death && (int64_t)death->time >= wait->start - USUAL_DELAY_NS;
         death = death > wakers->deaths.items ? death - 1 : NULL) {
        const struct life *dead = &wakers->history->lives.items[death->life];
        int64_t ago = time - (int64_t)death->time;
        uint32_t main = wakers->ended_process.items[death->life];
        bool is_child = main != NO_ID &&
                        wakers->history->lives.items[main].parent_pid == waiter->pid &&
                        (!child || dead->pid == child);
        struct waker found;
        if (ago >= nearest || (wait->kind != WAIT_CHILD && ago > LONGEST_DELAY_NS))
            break;
        /* From its last turn, even if by a late look it was still asleep at `time`. */
        if (dead == waiter || dead->born >= time ||
            (!is_child &&
             (wait->kind == WAIT_CHILD || wait->kind == WAIT_FUTEX || ago > USUAL_DELAY_NS)) ||
            !waker_from(wakers, death->life, &(struct past_wait){0}, MAX(time, dead->died + 1),
                        &found))
            continue;
        *waker = found;
        waker->at = MIN(found.at, time);
        /* Giving back much memory takes long, but a signal may have ended the wait as well. */
        waker->is_guess = ago > LONGEST_DELAY_NS && !child;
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
    /* Older kernels close a process's files before they tell of its end. */
    int64_t reach = 2 * MAX((int64_t)wait->blur_ns, 2 * SHORTEST_DELAY_NS);
    return (wait->kind == WAIT_UNKNOWN || wait->kind == WAIT_PIPE) &&
           find_death(wakers, waiter, &for_child, time, reach, waker) && waker->at > wait->start &&
           time - waker->at <= longest_ago + 2 * (int64_t)wait->blur_ns;
}

bool is_killed(const struct wakers *wakers, uint32_t id)
{
    const struct life *lives = wakers->history->lives.items, *life = &lives[id];
    uint32_t main = history_life_at(wakers->history, life->pid, life->born),
             ender = main == NO_ID ? NO_ID : wakers->enders.items[main];
    if (ender == NO_ID || ender == id)
        return life->died == STILL_OPEN;
    return lives[ender].calls_exit
               ? !life->has_quit
               : life->died > MAX(lives[ender].died - USUAL_DELAY_NS,
                                  awake_from(&lives[ender], lives[ender].waits.count));
}

static bool find_by_evidence(const struct wakers *wakers, const struct life *life,
                             const struct past_wait *wait, int64_t time, struct waker *waker)
{
    uint32_t peer = wait->peer ? history_life_at(wakers->history, wait->peer, time) : NO_ID;
    switch (wait->kind) {
    case WAIT_OUTSIDE:
        *waker = (struct waker){.life = NO_ID};
        return true;
    case WAIT_CHILD:
        /* A tracer that is late sees the end after the wake-up. */
        return find_death(wakers, life, wait, time, wait->blur_ns ? LONGEST_DELAY_NS : 0, waker);
    case WAIT_JOIN:
        return peer != NO_ID && wakers->history->lives.items[peer].died - LONGEST_DELAY_NS < time &&
               waker_from(wakers, peer, &(struct past_wait){0}, time, waker) &&
               time - waker->at < LONGEST_DELAY_NS;
    case WAIT_UNKNOWN:
        return find_childs_end(wakers, life, wait, time, USUAL_DELAY_NS, waker);
    case WAIT_PIPE:
        return int_map_get(&wakers->thread_counts, wait->peer) == 1 &&
               waker_from(wakers, peer, wait, time, waker) &&
               time - waker->at <= USUAL_DELAY_NS + 2 * (int64_t)wait->blur_ns;
    case WAIT_SHARED_FUTEX:
        /* The kernel wakes such a futex for a thread that ends, whatever the word holds. */
        if (!wait->is_for_lock &&
            find_death(wakers, life, wait, time, 2 * (int64_t)wait->blur_ns, waker) &&
            wakers->history->lives.items[waker->life].pid == life->pid &&
            !is_killed(wakers, waker->life))
            return true;
        /* fall through */
    default:
        if (!waker_from(wakers, peer, wait, time, waker))
            return false;
        waker->is_guess = !wait->is_peer_sure;
        return true;
    }
}

static bool is_same_sleep(const struct past_wait *a, const struct past_wait *b)
{
    return a->kind == WAIT_OUTSIDE && b->kind == WAIT_OUTSIDE && a->key.stack == b->key.stack;
}

/* A thread that polls between sleeps, and stops just when another has ended, was polling for that.
 */
static bool find_polled_end(const struct wakers *wakers, const struct life *life,
                            const struct past_wait *wait, struct waker *waker)
{
    const struct block *death = vec_floor(&wakers->deaths, time, (uint64_t)wait->end);
    if (wait < life->waits.items + 2 || !is_same_sleep(wait, wait - 1) ||
        !is_same_sleep(wait, wait - 2) ||
        (wait < vec_last(&life->waits) && is_same_sleep(wait, wait + 1)) || !death ||
        (int64_t)death->time < wait[-1].end - wait->blur_ns)
        return false;
    const struct life *dead = &wakers->history->lives.items[death->life];
    if (dead == life || (dead->pid != life->pid && dead->parent_pid != life->pid) ||
        is_killed(wakers, death->life))
        return false;
    *waker = (struct waker){death->life, (uint32_t)dead->waits.count, MAX(dead->died, wait->start),
                            true};
    return true;
}

sp_error *waker_find(struct wakers *wakers, uint32_t id, uint32_t wait_id, bool asks_kernel,
                     struct waker *waker)
{
    const struct life *life = &wakers->history->lives.items[id];
    const struct past_wait *wait = &life->waits.items[wait_id];
    asks_kernel &= wakers->history->has_wakers && wait->kind != WAIT_SPIN;
    int64_t time = MIN(wakers->end, wait->end);
    if (wait->woken_by_then && (asks_kernel || !wait->waker))
        time = MIN(time, wait->woken_by_then);
    if (find_polled_end(wakers, life, wait, waker))
        return NULL;
    if (asks_kernel && wait->waker && wait->waker != WAKER_INTERRUPT &&
        waker_from(wakers, history_life_at(wakers->history, wait->waker, time), wait, time, waker))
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
        TRY(waker_infer(wakers, id, wait, time, NULL, waker));
        if (waker->life == NO_ID &&
            find_childs_end(wakers, life, wait, time, LONGEST_DELAY_NS, &child))
            *waker = (struct waker){child.life, child.turn, child.at, true};
        return NULL;
    }
    /* The kernel tells of no wake-up that comes from a thread's exit, or from outside. */
    if (wait->waker || !find_death(wakers, life, wait, time, 0, waker))
        *waker = (struct waker){.life = NO_ID};
    return NULL;
}

struct waker waker_of_birth(const struct wakers *wakers, uint32_t id)
{
    int64_t time = wakers->history->lives.items[id].born;

    struct waker waker;
    return waker_from(wakers, creator_of(wakers->history, id), &(struct past_wait){0}, time, &waker)
               ? waker
               : (struct waker){.life = NO_ID};
}
