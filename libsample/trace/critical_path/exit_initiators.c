#include "exit_initiators.h"

struct candidates {
    const struct thread_history *last, *caller, *first_busy;
};

static bool was_busy_at(const struct thread_history *thread, int64_t time)
{
    return last_activity_start(thread) < time - TYPICAL_LATENCY_NS;
}

/* The thread that calls exit usually exits first, but one on another CPU can overtake it. */
static void consider(struct candidates *candidates, const struct thread_history *main,
                     const struct thread_history *thread)
{
    if (!candidates->last || thread->exited > candidates->last->exited)
        candidates->last = thread;
    if (thread->exit_call == EXIT_CALL_PROCESS && !candidates->caller)
        candidates->caller = thread;
    int64_t lag = main->killer == KILLER_SIBLING ? TYPICAL_LATENCY_NS : 0;
    if (thread != main && thread->exited - lag < main->exited &&
        thread->exited > main->exited - TYPICAL_LATENCY_NS && was_busy_at(thread, thread->exited) &&
        was_busy_at(main, thread->exited) &&
        (!candidates->first_busy || thread->exited < candidates->first_busy->exited))
        candidates->first_busy = thread;
}

static const struct thread_history *choose_initiator(const struct candidates *candidates,
                                                     const struct thread_history *main)
{
    if (candidates->caller)
        return candidates->caller;
    if (main->exited <= candidates->last->exited - MAX_LATENCY_NS ||
        main->exit_call == EXIT_CALL_THREAD)
        return candidates->last;
    return candidates->first_busy && main->killer != KILLER_NONE ? candidates->first_busy : main;
}

sp_error *exit_initiators_find(const struct history *history, id_vec *initiators)
{
    const struct thread_history *threads = history->threads.items;
    SCOPED(int_map_free) struct int_map mains = {0};
    SCOPED_VEC(struct candidates) candidates = {0};
    TRY(vec_extend_to(&candidates, history->threads.count));
    TRY(ids_reset(initiators, history->threads.count));
    for (uint32_t id = 0; id < history->threads.count; id++) {
        if (threads[id].tid == threads[id].pid)
            TRY(int_map_put(&mains, threads[id].pid, id));
        uint32_t main = int_map_get(&mains, threads[id].pid);
        if (main != NO_ID)
            consider(&candidates.items[main], &threads[main], &threads[id]);
    }
    for (uint32_t id = 0; id < history->threads.count; id++)
        if (candidates.items[id].last && candidates.items[id].last->exited != STILL_OPEN)
            initiators->items[id] =
                (uint32_t)(choose_initiator(&candidates.items[id], &threads[id]) - threads);
    return NULL;
}
