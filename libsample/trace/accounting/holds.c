#include "holds.h"

#include "locks.h"

/* Between readings that are further apart, a woken waiter may only have lacked a CPU, and a
 * newcomer have marked the lock as contended again. */

#define LONGEST_UNREAD_NS (2 * NS_PER_MS)

void holds_free(struct holds *holds)
{
    vec_free(&holds->locks);
    keyed_free(&holds->waiters);
    vec_free(&holds->pending);
}

static sp_error *pay_until(struct holds *holds, int64_t time)
{
    size_t kept = 0;
    vec_each (sample, &holds->pending)
        if (sample->entry.ended_at <= time)
            TRY(budget_spend(&holds->ledger->books.on_cpu, &sample->entry));
        else
            holds->pending.items[kept++] = *sample;
    holds->pending.count = kept;
    return NULL;
}

sp_error *holds_settle(struct holds *holds)
{
    return pay_until(holds, INT64_MAX);
}

static struct watched_lock *find_lock(const struct holds *holds, uint32_t pid, uint64_t address)
{
    vec_each (lock, &holds->locks)
        if (lock->pid == pid && lock->address == address)
            return lock;
    return NULL;
}

/* A newcomer that marks a lock goes to sleep. */
static bool is_recent(const struct holds *holds, const struct watched_lock *lock, int64_t now)
{
    return now - lock->held_at < LONGEST_UNREAD_NS ||
           (holds->last_block_at && holds->last_block_at < lock->held_at);
}

static sp_error *label_hold(struct holds *holds, const struct watched_lock *lock,
                            const struct event *reading, uint32_t holder)
{
    const struct reading_event *read = &reading->reading;
    struct account *account = keyed_find(&holds->ledger->accounts, holder);
    bool is_unbroken =
        read->is_contended && holder == lock->holder && is_recent(holds, lock, read->began_at);
    vec_each (sample, &holds->pending)
        if (is_unbroken && sample->tid == holder && sample->entry.ended_at >= lock->held_at &&
            sample->entry.ended_at <= read->began_at)
            TRY(hold_label_add(holds->processes, lock->pid, lock->address,
                               &sample->entry.key.own_labels));
    return account && account->activity == BLOCKED && account->wait.period &&
                   account->since <= read->began_at
               ? hold_label_add(holds->processes, lock->pid, lock->address,
                                &account->wait.key.own_labels)
               : NULL;
}

static sp_error *note_reading(struct holds *holds, const struct event *event)
{
    const struct reading_event *read = &event->reading;
    int64_t now = (int64_t)event->time;
    if (!find_lock(holds, event->pid, read->lock))
        TRY(vec_push(&holds->locks, (struct watched_lock){event->pid, .address = read->lock}));
    struct watched_lock *lock = find_lock(holds, event->pid, read->lock);
    uint32_t holder = read->keeps_owner ? read->holder : read->is_contended ? lock->holder : 0;
    if (holder)
        TRY(label_hold(holds, lock, event, holder));
    lock->holder = read->is_contended ? holder : 0;
    lock->held_at = lock->read_at = now;
    int64_t all_read_at = now;
    for (size_t i = holds->locks.count; i-- > 0;)
        if (now - holds->locks.items[i].read_at > NS_PER_S)
            holds->locks.items[i] = holds->locks.items[--holds->locks.count];
        else if (holds->locks.items[i].holder)
            all_read_at = MIN(all_read_at, holds->locks.items[i].held_at);
    return pay_until(holds, all_read_at - 1);
}

static sp_error *note_look(struct holds *holds, const struct event *event)
{
    const struct awaited *awaited = &event->wait.awaited;
    if (awaited->lock_shape && !keyed_find(&holds->waiters, event->tid))
        TRY(keyed_add(&holds->waiters, event->tid, (struct lock_waiter){0}));
    struct lock_waiter *waiter = keyed_find(&holds->waiters, event->tid);
    struct watched_lock *lock = find_lock(holds, event->pid, awaited->lock);
    bool ends_with_lock = !awaited->timeout_ns && !awaited->deadline;
    if (waiter)
        *waiter = awaited->lock_shape ? (struct lock_waiter){awaited->lock, true, ends_with_lock}
                                      : (struct lock_waiter){.address = waiter->address};
    if (lock && lock->holder == event->tid)
        lock->holder = 0;
    return NULL;
}

/* A wait that was too short to be seen may have been for the same lock as the last. */
static void note_switch(struct holds *holds, const struct event *event)
{
    struct lock_waiter *waiter = keyed_find(&holds->waiters, event->tid);
    bool blocks = event->context_switch.leaves && !event->context_switch.preempted;
    holds->last_block_at = blocks ? (int64_t)event->time : holds->last_block_at;
    if (!waiter)
        return;

    struct watched_lock *lock = find_lock(holds, event->pid, waiter->address);
    if (lock && waiter->is_blocked && !event->context_switch.leaves &&
        (waiter->is_in_that_wait || lock->holder != event->tid)) {
        lock->holder = waiter->is_in_that_wait ? event->tid : 0;
        lock->held_at = (int64_t)event->time;
    }
    waiter->is_blocked = blocks;
    waiter->is_in_that_wait = false;
}

static bool holds_any(const struct holds *holds, const struct event *event)
{
    vec_each (lock, &holds->locks)
        if (lock->holder == event->tid && is_recent(holds, lock, (int64_t)event->time))
            return true;
    return false;
}

sp_error *holds_apply(struct holds *holds, const struct event *event, struct aggregate_key key,
                      bool *keeps)
{
    *keeps = false;
    switch (event->kind) {
    case EVENT_LOCK_READING:
        return note_reading(holds, event);
    case EVENT_OFFCPU_SAMPLE:
        return note_look(holds, event);
    case EVENT_SWITCH:
        note_switch(holds, event);
        return NULL;
    case EVENT_SAMPLE:
        *keeps = key.metric == holds->ledger->books.sampled_metric && !event->sample.is_estimate &&
                 holds_any(holds, event);
        return *keeps ? vec_push(
                            &holds->pending,
                            (struct pending_sample){event->tid,
                                                    {key, event->sample.count, event->sample.weight,
                                                     .ended_at = (int64_t)event->time}})
                      : NULL;
    case EVENT_EXIT:
        if (keyed_find(&holds->waiters, event->tid))
            keyed_remove(&holds->waiters, keyed_find(&holds->waiters, event->tid));
        return NULL;
    case EVENT_GAP:
        holds->locks.count = 0;
        return NULL;
    case EVENT_END:
        return holds_settle(holds);
    default:
        return NULL;
    }
}
