#include "history.h"

static void thread_history_free(struct thread_history *thread)
{
    vec_free(&thread->waits);
    vec_free(&thread->slices);
}

void history_free(struct history *history)
{
    vec_each (thread, &history->threads)
        thread_history_free(thread);
    vec_free(&history->threads);
    int_map_free(&history->latest);
    int_map_free(&history->creators);
    keyed_free(&history->holders);
}

static struct thread_history *latest_thread(const struct history *history, uint32_t tid)
{
    uint32_t id = int_map_get(&history->latest, tid);
    return id == NO_ID ? NULL : &history->threads.items[id];
}

uint32_t history_thread_at(const struct history *history, uint32_t tid, int64_t time)
{
    uint32_t id = int_map_get(&history->latest, tid);
    while (id != NO_ID && history->threads.items[id].created > time)
        id = history->threads.items[id].previous_with_tid;
    return id;
}

static struct thread_wait *open_wait(const struct thread_history *thread)
{
    return thread->waits.count && vec_last(&thread->waits)->end == STILL_OPEN
               ? vec_last(&thread->waits)
               : NULL;
}

static sp_error *add_thread(struct history *history, const struct event *event)
{
    bool is_new = event->kind == EVENT_FORK;
    struct thread_history thread = {
        .pid = event->pid,
        .tid = event->tid,
        .parent_pid = is_new ? event->fork.parent_pid : 0,
        .parent = is_new ? int_map_get(&history->latest, event->fork.parent_tid) : NO_ID,
        .previous_with_tid = int_map_get(&history->latest, event->tid),
        .created = (int64_t)event->time,
        .exited = STILL_OPEN,
        .unknown_since = is_new ? 0 : (int64_t)event->time};
    TRY(int_map_put(&history->latest, event->tid, history->threads.count));
    return vec_push(&history->threads, thread);
}

static sp_error *begin_wait(struct history *history, struct thread_history *thread,
                            struct thread_wait wait)
{
    struct thread_wait *last = thread->waits.count ? vec_last(&thread->waits) : NULL;
    wait.start = MAX(wait.start, last ? last->start : thread->created);
    if (last)
        last->end = MIN(last->end, wait.start);
    wait.end = MAX(wait.end, wait.start);
    thread->times_out_at = 0;
    thread->was_spinning = wait.kind == WAIT_SPIN;
    history->size++;
    return vec_push(&thread->waits, wait);
}

static void end_wait(const struct thread_history *thread, struct thread_wait *wait, int64_t time)
{
    wait->end = MAX(time, wait->start);
    int64_t early = thread->times_out_at - wait->end - 2 * (int64_t)wait->margin_ns;
    wait->has_timed_out = thread->times_out_at && early <= 0 && !wait->is_sleep;
    if (thread->times_out_at && early <= 0)
        wait->kind = WAIT_EXTERNAL;
    else if (thread->times_out_at && wait->is_sleep) /* a late recorder misses a sleep's start */
        wait->kind = early > MAX(MAX_LATENCY_NS, (wait->end - wait->start) / 4) ? WAIT_UNKNOWN
                                                                                : WAIT_EXTERNAL;
}

/* The lock's holder has woken this thread, which probably holds the lock now. */
static void transfer_lock(struct history *history, const struct thread_history *thread,
                          struct thread_wait *wait)
{
    struct lock_holder *holder = keyed_find(&history->holders, thread->lock);
    if (!holder)
        return;
    /* A reading can show the new holder before the end of its wait is reported. */
    bool is_holder = holder->tid == thread->tid;
    wait->peer = is_holder ? holder->previous : holder->tid;
    wait->is_peer_certain = !is_holder && holder->was_read && history->has_switches;
    if (history->has_switches)
        *holder = (struct lock_holder){thread->tid, false, wait->peer};
}

static uint32_t lock_key(uint32_t pid, uint64_t address)
{
    return (uint32_t)hash_int(address ^ id_pair(pid, 0)) | 1;
}

/* `tid` is 0 if the reading shows no holder. */
static sp_error *set_holder(struct history *history, uint32_t lock, uint32_t tid)
{
    struct lock_holder *holder;
    TRY(keyed_find_or_add(&history->holders, lock, holder, (struct lock_holder){0}));
    if (tid)
        *holder =
            (struct lock_holder){tid, true, tid == holder->tid ? holder->previous : holder->tid};
    return NULL;
}

static sp_error *describe_wait(struct history *history, struct thread_history *thread,
                               struct thread_wait *wait, const struct event *event,
                               struct aggregate_key key)
{
    const struct wait_target *wait_target = &event->wait.wait_target;
    wait->is_sampled = true;
    wait->key = key;
    wait->chance = MAX(wait->chance, event->wait.chance);
    wait->kind = wait_target->kind;
    wait->peer = wait_target->peer;
    wait->is_sleep = wait_target->is_sleep;
    wait->is_for_lock = wait_target->lock_shape != LOCK_NONE;
    thread->times_out_at =
        wait_target->timeout_ns ? wait->start + wait_target->timeout_ns : wait_target->deadline;
    wait->may_end_alone = wait_target->kind == WAIT_UNKNOWN ||
                          wait_target->kind == WAIT_SHARED_FUTEX || wait_target->is_sleep ||
                          wait_target->may_be_signalled ||
                          (thread->times_out_at && wait->margin_ns);
    thread->lock = wait->is_for_lock ? lock_key(thread->pid, wait_target->lock) : 0;
    return thread->lock ? set_holder(history, thread->lock, wait_target->peer) : NULL;
}

static void end_slice(struct thread_history *thread, int64_t time)
{
    if (thread->slices.count)
        vec_last(&thread->slices)->end = MIN(vec_last(&thread->slices)->end, time);
}

static sp_error *add_slice(struct history *history, struct thread_history *thread,
                           struct cpu_slice slice)
{
    slice.thread = (uint32_t)(thread - history->threads.items);
    history->size++;
    return vec_push(&thread->slices, slice);
}

/* Merges a sample into the last slice if no other thread's sample could fit between them. */
static sp_error *extend_slice(struct history *history, struct thread_history *thread,
                              struct cpu_slice sample)
{
    struct cpu_slice *last = thread->slices.count ? vec_last(&thread->slices) : NULL;
    if (last && last->cpu == sample.cpu &&
        sample.start - last->end < (sample.end - sample.start) / 2) {
        last->end = MAX(last->end, sample.end);
        return NULL;
    }
    sample.start = last ? MAX(sample.start, last->end) : sample.start;
    return sample.start < sample.end ? add_slice(history, thread, sample) : NULL;
}

static sp_error *apply_switch(struct history *history, struct thread_history *thread,
                              const struct event *event)
{
    int64_t time = (int64_t)event->time;
    history->has_switches = true;
    end_slice(thread, time);
    if (!event->context_switch.leaves)
        TRY(add_slice(history, thread,
                      (struct cpu_slice){time, STILL_OPEN, .cpu = event->context_switch.cpu}));
    struct thread_wait unsampled = {time, STILL_OPEN, .may_end_alone = true};
    if (thread->unknown_since && !event->context_switch.leaves) {
        unsampled.start = thread->unknown_since;
        TRY(begin_wait(history, thread, unsampled));
    }
    thread->unknown_since = 0;
    if (open_wait(thread)) {
        transfer_lock(history, thread, open_wait(thread));
        end_wait(thread, open_wait(thread), time);
    }
    return event->context_switch.leaves && !event->context_switch.preempted
               ? begin_wait(history, thread, unsampled)
               : NULL;
}

static sp_error *apply_offcpu_sample(struct history *history, struct thread_history *thread,
                                     const struct event *event, struct aggregate_key key)
{
    if (!event->sample.is_from_tracer)
        history->offcpu_period = event->sample.weight;
    if (thread->unknown_since)
        TRY(begin_wait(history, thread,
                       (struct thread_wait){thread->unknown_since, .end = STILL_OPEN}));
    thread->unknown_since = 0;
    struct thread_wait *wait = open_wait(thread);
    if (!wait || wait->start > (int64_t)event->wait.read_at ||
        (event->sample.is_from_tracer && wait->chance == 1))
        return NULL;
    wait->period_ns = (uint32_t)event->sample.weight;
    return describe_wait(history, thread, wait, event, key);
}

/* Without switches, a wait is reported as a sample of weight 0, and then in pieces. */
static sp_error *apply_blocked_sample(struct history *history, struct thread_history *thread,
                                      const struct event *event, struct aggregate_key key)
{
    const struct sample_event *sample = &event->sample;
    int64_t end = (int64_t)event->time - sample->age;
    if (sample->weight || (event->wait.continues && thread->waits.count)) {
        if (thread->waits.count) {
            transfer_lock(history, thread, vec_last(&thread->waits));
            end_wait(thread, vec_last(&thread->waits), end);
        }
        return NULL;
    }
    TRY(begin_wait(history, thread,
                   (struct thread_wait){end, end, .margin_ns = event->wait.margin_ns}));
    return describe_wait(history, thread, vec_last(&thread->waits), event, key);
}

static sp_error *apply_running_sample(struct history *history, struct thread_history *thread,
                                      const struct event *event, struct aggregate_key key,
                                      bool spins)
{
    int64_t time = (int64_t)event->time, half = MIN(event->sample.weight, NS_PER_S) / 2;
    bool keeps_spinning = spins && thread->was_spinning && thread->waits.count;
    thread->unknown_since = 0;
    thread->was_spinning = spins;
    if (!history->has_switches)
        TRY(extend_slice(history, thread,
                         (struct cpu_slice){time - half, time + half, .cpu = event->sample.cpu}));
    if (open_wait(thread))
        end_wait(thread, open_wait(thread), time);
    if (keeps_spinning)
        vec_last(&thread->waits)->end = MAX(vec_last(&thread->waits)->end, time + half);
    if (!spins || keeps_spinning)
        return NULL;
    struct thread_wait spin = {MAX(time - half, last_activity_start(thread)),
                               time + half,
                               .key = key,
                               .margin_ns = (uint32_t)(2 * half),
                               .kind = WAIT_SPIN,
                               .is_sampled = true};
    return begin_wait(history, thread, spin);
}

static sp_error *apply_wake(struct history *history, const struct event *event)
{
    history->has_wakers |= !event->wake.creates;
    if (event->wake.creates)
        return int_map_put(&history->creators, event->wake.tid, event->tid);
    const struct thread_history *woken = latest_thread(history, event->wake.tid);
    struct thread_wait *wait = woken ? open_wait(woken) : NULL;
    if (wait && !wait->waker) {
        wait->woken_by = (int64_t)event->time;
        wait->waker = event->wake.from_interrupt ? WAKER_INTERRUPT : event->tid;
    }
    return NULL;
}

static void close_intervals(struct thread_history *thread, int64_t time)
{
    end_slice(thread, time);
    if (thread->waits.count && vec_last(&thread->waits)->end > time)
        end_wait(thread, vec_last(&thread->waits), time);
}

static sp_error *apply_to_live_thread(struct history *history, struct thread_history *thread,
                                      const struct event *event, struct aggregate_key key,
                                      bool spins)
{
    switch (event->kind) {
    case EVENT_EXIT_CALL:
        thread->exit_call = event->exit_call.ends_process ? EXIT_CALL_PROCESS : EXIT_CALL_THREAD;
        if (event->exit_call.ends_process)
            return NULL;
        /* fall through */
    case EVENT_EXIT:
        close_intervals(thread, (int64_t)event->time);
        thread->exited = MAX((int64_t)event->time, last_activity_start(thread));
        return NULL;
    case EVENT_SWITCH:
        return apply_switch(history, thread, event);
    case EVENT_OFFCPU_SAMPLE:
        return apply_offcpu_sample(history, thread, event, key);
    case EVENT_STOPPED:
        thread->waits.count -= open_wait(thread) != NULL;
        return NULL;
    case EVENT_WOKEN:
        if (open_wait(thread) && !open_wait(thread)->woken_by)
            open_wait(thread)->woken_by = (int64_t)event->time;
        return NULL;
    case EVENT_SAMPLE:
        if (key.state == STATE_SLEEPING || key.state == STATE_DISK)
            return apply_blocked_sample(history, thread, event, key);
        return key.state == STATE_RUNNING && event->sample.count
                   ? apply_running_sample(history, thread, event, key, spins)
                   : NULL;
    default:
        return NULL;
    }
}

sp_error *history_apply(struct history *history, const struct event *event,
                        struct aggregate_key key, bool spins)
{
    struct thread_history *thread = latest_thread(history, event->tid);
    bool is_exec = event->kind == EVENT_NAME && event->name.is_exec;
    if (event->kind == EVENT_FORK || (!thread && (is_exec || event->kind == EVENT_EXISTING_THREAD)))
        return add_thread(history, event);
    if (event->kind == EVENT_LOCK_READING)
        return set_holder(history, lock_key(event->pid, event->reading.lock),
                          event->reading.holder);
    if (event->kind == EVENT_WAKE)
        return apply_wake(history, event);
    if (event->kind == EVENT_GAP)
        vec_each (other, &history->threads) {
            close_intervals(other, (int64_t)event->time);
            other->unknown_since = event->gap.begins ? 0 : (int64_t)event->time;
        }
    if (thread && event->kind == EVENT_EXIT_STATUS)
        thread->killer = event->exit_status.was_killed ? KILLER_SIBLING : KILLER_NONE;
    /* A thread that calls exec takes over the tid of the main thread, whose exit was reported. */
    if (thread && is_exec) {
        thread->exited = STILL_OPEN;
        if (thread->exit_call == EXIT_CALL_THREAD)
            thread->exit_call = EXIT_CALL_NONE;
    }
    return thread && thread->exited == STILL_OPEN
               ? apply_to_live_thread(history, thread, event, key, spins)
               : NULL;
}

sp_error *history_trim(struct history *history, int64_t now)
{
    size_t kept = 0;
    int_map_free(&history->latest);
    int_map_free(&history->creators);
    keyed_free(&history->holders);
    history->size = 0;
    vec_each (thread, &history->threads) {
        if (thread->exited != STILL_OPEN) {
            thread_history_free(thread);
            continue;
        }
        /* The thread may still be on its CPU. */
        bool on_cpu = thread->slices.count && vec_last(&thread->slices)->end == STILL_OPEN;
        if (on_cpu)
            thread->slices.items[0] =
                (struct cpu_slice){now, STILL_OPEN, vec_last(&thread->slices)->cpu, (uint32_t)kept};
        thread->slices.count = on_cpu;
        /* More pieces of the last wait may follow. */
        if (thread->waits.count) {
            struct thread_wait *wait = thread->waits.items;
            *wait = *vec_last(&thread->waits);
            wait->start = MAX(wait->start, now);
            wait->end = MAX(wait->end, now);
            thread->waits.count = 1;
        }
        thread->created = now;
        thread->parent = thread->previous_with_tid = NO_ID;
        history->threads.items[kept++] = *thread;
    }
    history->threads.count = kept;
    for (size_t i = 0; i < kept; i++)
        TRY(int_map_put(&history->latest, history->threads.items[i].tid, i));
    return NULL;
}
