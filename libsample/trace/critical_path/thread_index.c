#include "thread_index.h"

#include "exit_initiators.h"

void thread_index_free(struct thread_index *index)
{
    vec_free(&index->blocks);
    vec_free(&index->exits);
    vec_free(&index->awake_ns);
    vec_free(&index->initiators);
    vec_free(&index->ended_process);
    int_map_free(&index->thread_counts);
}

/* The sampled short waits are a fair sample of the unsampled ones, which copy a neighbour. */
static void impute_wait_kinds(struct thread_history *thread, int64_t offcpu_period)
{
    const struct thread_wait *model = NULL;
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < thread->waits.count; i++) {
            struct thread_wait *wait = &thread->waits.items[pass ? i : thread->waits.count - 1 - i];
            if (wait->is_sampled && wait->kind != WAIT_SPIN && wait->kind != WAIT_JOIN &&
                wait->end - wait->start < 2 * offcpu_period)
                model = wait;
            if (wait->is_sampled || !model || !pass)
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

uint32_t creator_of(const struct history *history, uint32_t id)
{
    const struct thread_history *thread = &history->threads.items[id];
    uint32_t creator = int_map_get(&history->creators, thread->tid);
    return creator == NO_ID ? thread->parent : history_thread_at(history, creator, thread->created);
}

/* A thread was awake when it created another, whatever the inexact ends of its waits suggest. */
static void trim_creators_wait(struct history *history, uint32_t id)
{
    uint32_t creator = creator_of(history, id);
    int64_t created = history->threads.items[id].created;
    struct thread_history *thread = creator == NO_ID ? NULL : &history->threads.items[creator];
    if (!thread || activity_at(thread, created - 1) == thread->waits.count)
        return;
    struct thread_wait *wait = &thread->waits.items[activity_at(thread, created - 1)];
    if (wait->start < created && created - wait->start < wait->end - created)
        wait->start = created;
    else if (wait->start < created)
        wait->end = created - 1;
}

static sp_error *index_thread(struct thread_index *index, uint32_t id)
{
    const struct thread_history *thread = &index->history->threads.items[id];
    int64_t awake = 0;
    for (size_t activity = 0; activity <= thread->waits.count; activity++) {
        int64_t until = activity_end(thread, activity);
        awake += MAX(MIN(until, index->end) - activity_start(thread, activity), 0);
        if (until != STILL_OPEN)
            TRY(vec_push(&index->blocks, (struct block){(uint64_t)until, id}));
    }
    if (thread->exited != STILL_OPEN)
        TRY(vec_push(&index->exits, (struct block){(uint64_t)thread->exited, id}));
    uint32_t others = int_map_get(&index->thread_counts, thread->pid);
    TRY(int_map_put(&index->thread_counts, thread->pid, others == NO_ID ? 1 : others + 1));
    return vec_push(&index->awake_ns, awake);
}

sp_error *thread_index_build(struct thread_index *index, struct history *history, int64_t end)
{
    index->history = history;
    index->end = end;
    for (uint32_t id = 0; id < history->threads.count; id++)
        trim_creators_wait(history, id);
    for (uint32_t id = 0; id < history->threads.count; id++) {
        impute_wait_kinds(&history->threads.items[id], history->offcpu_period);
        TRY(index_thread(index, id));
    }
    TRY(exit_initiators_find(history, &index->initiators));
    TRY(ids_reset(&index->ended_process, history->threads.count));
    for (uint32_t id = 0; id < history->threads.count; id++)
        if (index->initiators.items[id] != NO_ID)
            index->ended_process.items[index->initiators.items[id]] = id;
    vec_sort(&index->blocks, compare_leading_u64);
    vec_sort(&index->exits, compare_leading_u64);
    return NULL;
}

bool waker_from(const struct thread_index *index, uint32_t id, const struct thread_wait *wait,
                int64_t time, struct waker *waker)
{
    if (id == NO_ID || index->history->threads.items[id].created >= time)
        return false;
    const struct thread_history *thread = &index->history->threads.items[id];
    size_t activity = activity_at(thread, time - 1);
    if (activity < thread->waits.count &&
        thread->waits.items[activity].end - thread->waits.items[activity].margin_ns -
                wait->margin_ns <
            time &&
        thread->waits.items[activity].start < time - thread->waits.items[activity].margin_ns)
        activity++;
    *waker =
        (struct waker){id, (uint32_t)activity, MIN(activity_end(thread, activity), time), false};
    return waker->at >= wait->start - (int64_t)wait->margin_ns;
}

bool is_killed(const struct thread_index *index, uint32_t id)
{
    const struct thread_history *threads = index->history->threads.items, *thread = &threads[id];
    uint32_t main = history_thread_at(index->history, thread->pid, thread->created),
             initiator = main == NO_ID ? NO_ID : index->initiators.items[main];
    if (initiator == NO_ID || initiator == id)
        return thread->exited == STILL_OPEN;
    return threads[initiator].exit_call == EXIT_CALL_PROCESS
               ? thread->exit_call != EXIT_CALL_THREAD
               : thread->exited > MAX(threads[initiator].exited - TYPICAL_LATENCY_NS,
                                      last_activity_start(&threads[initiator]));
}
