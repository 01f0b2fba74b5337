#include "wakers.h"

/* 0 for any child. A waiter in its own pid namespace uses different ids from the recorder. */
static uint32_t awaited_child(const struct thread_index *index, const struct thread_history *waiter,
                              const struct thread_wait *wait)
{
    uint32_t id = wait->kind == WAIT_CHILD && wait->peer
                      ? history_thread_at(index->history, wait->peer, wait->end)
                      : NO_ID;
    return id != NO_ID && index->history->threads.items[id].parent_pid == waiter->pid ? wait->peer
                                                                                      : 0;
}

/* Finds the exit nearest to `time`, and at most `max_after` later. */
static bool find_exit(const struct thread_index *index, const struct thread_history *waiter,
                      const struct thread_wait *wait, int64_t time, int64_t max_after,
                      struct waker *waker)
{
    const struct block *ending = vec_floor(&index->exits, time, (uint64_t)(time + max_after));
    int64_t nearest = INT64_MAX;
    uint32_t child = awaited_child(index, waiter, wait);
    for (; ending && (int64_t)ending->time >= wait->start - TYPICAL_LATENCY_NS;
         ending = ending > index->exits.items ? ending - 1 : NULL) {
        const struct thread_history *exiting = &index->history->threads.items[ending->thread];
        int64_t ago = time - (int64_t)ending->time;
        uint32_t main = index->ended_process.items[ending->thread];
        bool is_child = main != NO_ID &&
                        index->history->threads.items[main].parent_pid == waiter->pid &&
                        (!child || exiting->pid == child);
        struct waker found;
        if (ago >= nearest || (wait->kind != WAIT_CHILD && ago > MAX_LATENCY_NS))
            break;
        /* The waker is its last activity, even if a late sample shows it asleep at `time`. */
        if (exiting == waiter || exiting->created >= time ||
            (!is_child &&
             (wait->kind == WAIT_CHILD || wait->kind == WAIT_FUTEX || ago > TYPICAL_LATENCY_NS)) ||
            !waker_from(index, ending->thread, &(struct thread_wait){0},
                        MAX(time, exiting->exited + 1), &found))
            continue;
        *waker = found;
        waker->at = MIN(found.at, time);
        /* Unmapping much memory makes an exit slow, but a signal could also have ended the wait. */
        waker->is_guess = ago > MAX_LATENCY_NS && !child;
        nearest = llabs(ago);
    }
    return nearest != INT64_MAX;
}

/* A child's exit sends a signal and closes its pipes, which is how make and shells wait for it. */
static bool find_child_exit(const struct thread_index *index, const struct thread_history *waiter,
                            const struct thread_wait *wait, int64_t time, int64_t max_ago,
                            struct waker *waker)
{
    struct thread_wait for_child = {wait->start, .kind = WAIT_CHILD};
    /* Older kernels close a process's files before they report its exit. */
    int64_t max_after = 2 * MAX((int64_t)wait->margin_ns, 2 * MIN_LATENCY_NS);
    return (wait->kind == WAIT_UNKNOWN || wait->kind == WAIT_PIPE) &&
           find_exit(index, waiter, &for_child, time, max_after, waker) &&
           waker->at > wait->start && time - waker->at <= max_ago + 2 * (int64_t)wait->margin_ns;
}

static bool find_by_evidence(const struct thread_index *index, const struct thread_history *thread,
                             const struct thread_wait *wait, int64_t time, struct waker *waker)
{
    uint32_t peer = wait->peer ? history_thread_at(index->history, wait->peer, time) : NO_ID;
    switch (wait->kind) {
    case WAIT_EXTERNAL:
        *waker = (struct waker){.thread = NO_ID};
        return true;
    case WAIT_CHILD:
        /* A late tracer sees the exit after the wake-up. */
        return find_exit(index, thread, wait, time, wait->margin_ns ? MAX_LATENCY_NS : 0, waker);
    case WAIT_JOIN:
        return peer != NO_ID &&
               index->history->threads.items[peer].exited - MAX_LATENCY_NS < time &&
               waker_from(index, peer, &(struct thread_wait){0}, time, waker) &&
               time - waker->at < MAX_LATENCY_NS;
    case WAIT_UNKNOWN:
        return find_child_exit(index, thread, wait, time, TYPICAL_LATENCY_NS, waker);
    case WAIT_PIPE:
        return int_map_get(&index->thread_counts, wait->peer) == 1 &&
               waker_from(index, peer, wait, time, waker) &&
               time - waker->at <= TYPICAL_LATENCY_NS + 2 * (int64_t)wait->margin_ns;
    case WAIT_SHARED_FUTEX:
        /* The kernel wakes such a futex when a thread exits, whatever the word contains. */
        if (!wait->is_for_lock &&
            find_exit(index, thread, wait, time, 2 * (int64_t)wait->margin_ns, waker) &&
            index->history->threads.items[waker->thread].pid == thread->pid &&
            !is_killed(index, waker->thread))
            return true;
        /* fall through */
    default:
        if (!waker_from(index, peer, wait, time, waker))
            return false;
        waker->is_guess = !wait->is_peer_certain;
        return true;
    }
}

static bool is_same_sleep(const struct thread_wait *a, const struct thread_wait *b)
{
    return a->kind == WAIT_EXTERNAL && b->kind == WAIT_EXTERNAL && a->key.stack == b->key.stack;
}

/* A thread that stops polling just after another has exited was polling for that exit. */
static bool find_polled_exit(const struct thread_index *index, const struct thread_history *thread,
                             const struct thread_wait *wait, struct waker *waker)
{
    const struct block *ending = vec_floor(&index->exits, time, (uint64_t)wait->end);
    if (wait < thread->waits.items + 2 || !is_same_sleep(wait, wait - 1) ||
        !is_same_sleep(wait, wait - 2) ||
        (wait < vec_last(&thread->waits) && is_same_sleep(wait, wait + 1)) || !ending ||
        (int64_t)ending->time < wait[-1].end - wait->margin_ns)
        return false;
    const struct thread_history *exiting = &index->history->threads.items[ending->thread];
    if (exiting == thread || (exiting->pid != thread->pid && exiting->parent_pid != thread->pid) ||
        is_killed(index, ending->thread))
        return false;
    *waker = (struct waker){ending->thread, (uint32_t)exiting->waits.count,
                            MAX(exiting->exited, wait->start), true};
    return true;
}

sp_error *waker_find(struct inference *inference, uint32_t id, uint32_t wait_id, bool uses_kernel,
                     struct waker *waker)
{
    const struct thread_index *index = inference->index;
    const struct thread_history *thread = &index->history->threads.items[id];
    const struct thread_wait *wait = &thread->waits.items[wait_id];
    uses_kernel &= index->history->has_wakers && wait->kind != WAIT_SPIN;
    int64_t time = MIN(index->end, wait->end);
    if (wait->woken_by && (uses_kernel || !wait->waker))
        time = MIN(time, wait->woken_by);
    if (find_polled_exit(index, thread, wait, waker))
        return NULL;
    if (uses_kernel && wait->waker && wait->waker != WAKER_INTERRUPT &&
        waker_from(index, history_thread_at(index->history, wait->waker, time), wait, time, waker))
        return NULL;
    bool awaits_exit = wait->kind == WAIT_JOIN || wait->kind == WAIT_CHILD;
    if ((!uses_kernel || awaits_exit || wait->kind == WAIT_EXTERNAL) &&
        find_by_evidence(index, thread, wait, time, waker)) {
        waker->is_guess |= !wait->is_sampled && !uses_kernel;
        return NULL;
    }
    /* A loopback packet wakes its reader from an interrupt on the sender's CPU. */
    if (!uses_kernel || (wait->waker == WAKER_INTERRUPT && wait->may_end_alone)) {
        struct waker child;
        TRY(waker_infer(inference, id, wait, time, NULL, waker));
        if (waker->thread == NO_ID &&
            find_child_exit(index, thread, wait, time, MAX_LATENCY_NS, &child))
            *waker = (struct waker){child.thread, child.activity, child.at, true};
        return NULL;
    }
    /* The kernel reports no wake-up caused by a thread's exit, or from outside the program. */
    if (wait->waker || !find_exit(index, thread, wait, time, 0, waker))
        *waker = (struct waker){.thread = NO_ID};
    return NULL;
}

struct waker waker_of_creation(const struct thread_index *index, uint32_t id)
{
    int64_t time = index->history->threads.items[id].created;
    struct waker waker;
    return waker_from(index, creator_of(index->history, id), &(struct thread_wait){0}, time, &waker)
               ? waker
               : (struct waker){.thread = NO_ID};
}
