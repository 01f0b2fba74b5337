#include "holds.h"

#include "locks.h"

/* Over a longer gap between readings, the lock may have changed hands unnoticed: the woken waiter
 * had no CPU yet, and a new waiter marked the lock as contended again. */
#define MAX_READING_GAP_NS (2 * NS_PER_MS)
/* Drops the locks that the recorder has stopped reading. */
#define LOCK_EXPIRY_NS NS_PER_S

void holds_free(struct holds *holds)
{
    vec_free(&holds->locks);
    keyed_free(&holds->waiters);
    vec_free(&holds->pending);
}

static sp_error *charge_until(struct holds *holds, int64_t time)
{
    size_t kept = 0;
    vec_each (sample, &holds->pending)
        if (sample->entry.ended_at <= time)
            TRY(total_charge(&holds->ledger->context.on_cpu, &sample->entry));
        else
            holds->pending.items[kept++] = *sample;
    holds->pending.count = kept;
    return NULL;
}

sp_error *holds_flush(struct holds *holds)
{
    return charge_until(holds, INT64_MAX);
}

static struct watched_lock *find_lock(const struct holds *holds, uint32_t pid, uint64_t address)
{
    vec_each (lock, &holds->locks)
        if (lock->pid == pid && lock->address == address)
            return lock;
    return NULL;
}

/* A new waiter blocks after marking the lock, so a long gap is safe if no thread blocked. */
static bool is_recent(const struct holds *holds, const struct watched_lock *lock, int64_t now)
{
    return now - lock->held_at < MAX_READING_GAP_NS ||
           (holds->last_block_at && holds->last_block_at < lock->held_at);
}

static sp_error *label_hold(struct holds *holds, const struct watched_lock *lock,
                            const struct event *reading, uint32_t holder)
{
    const struct lock_reading_event *read = &reading->reading;
    struct account *account = keyed_find(&holds->ledger->accounts, holder);
    bool is_unbroken =
        read->is_contended && holder == lock->holder && is_recent(holds, lock, read->began_at);
    vec_each (sample, &holds->pending)
        if (is_unbroken && sample->tid == holder && sample->entry.ended_at >= lock->held_at &&
            sample->entry.ended_at <= read->began_at)
            TRY(hold_label_add(holds->processes, lock->pid, lock->address,
                               &sample->entry.key.own_labels));
    return account && account->state == BLOCKED && account->wait.period &&
                   account->since <= read->began_at
               ? hold_label_add(holds->processes, lock->pid, lock->address,
                                &account->wait.key.own_labels)
               : NULL;
}

static sp_error *apply_reading(struct holds *holds, const struct event *event)
{
    const struct lock_reading_event *read = &event->reading;
    int64_t now = (int64_t)event->time;
    if (!find_lock(holds, event->pid, read->lock))
        TRY(vec_push(&holds->locks, (struct watched_lock){event->pid, .address = read->lock}));
    struct watched_lock *lock = find_lock(holds, event->pid, read->lock);
    uint32_t holder = read->records_owner ? read->holder : read->is_contended ? lock->holder : 0;
    if (holder)
        TRY(label_hold(holds, lock, event, holder));
    lock->holder = read->is_contended ? holder : 0;
    lock->held_at = lock->read_at = now;
    int64_t all_read_at = now;
    for (size_t i = holds->locks.count; i-- > 0;)
        if (now - holds->locks.items[i].read_at > LOCK_EXPIRY_NS)
            holds->locks.items[i] = holds->locks.items[--holds->locks.count];
        else if (holds->locks.items[i].holder)
            all_read_at = MIN(all_read_at, holds->locks.items[i].held_at);
    return charge_until(holds, all_read_at - 1);
}

static sp_error *apply_offcpu_sample(struct holds *holds, const struct event *event)
{
    const struct wait_target *wait_target = &event->wait.wait_target;
    struct lock_waiter *waiter = keyed_find(&holds->waiters, event->tid);
    struct watched_lock *lock = find_lock(holds, event->pid, wait_target->lock);
    if (lock && lock->holder == event->tid)
        lock->holder = 0;
    if (wait_target->lock_shape) {
        bool may_time_out = wait_target->timeout_ns || wait_target->deadline;
        TRY(keyed_find_or_add(&holds->waiters, event->tid, waiter, (struct lock_waiter){0}));
        *waiter = (struct lock_waiter){wait_target->lock,
                                       may_time_out ? WAITER_MAY_BE_WAITING : WAITER_WAITING};
    } else if (waiter) {
        waiter->state = WAITER_NOT_WAITING;
    }
    return NULL;
}

/* A wait too short to be sampled may have been for the same lock as the previous one. */
static void apply_switch(struct holds *holds, const struct event *event)
{
    struct lock_waiter *waiter = keyed_find(&holds->waiters, event->tid);
    bool blocks = event->context_switch.leaves && !event->context_switch.preempted;
    holds->last_block_at = blocks ? (int64_t)event->time : holds->last_block_at;
    if (!waiter)
        return;
    struct watched_lock *lock = find_lock(holds, event->pid, waiter->address);
    if (lock && waiter->state != WAITER_NOT_WAITING && !event->context_switch.leaves &&
        (waiter->state == WAITER_WAITING || lock->holder != event->tid)) {
        lock->holder = waiter->state == WAITER_WAITING ? event->tid : 0;
        lock->held_at = (int64_t)event->time;
    }
    waiter->state = blocks ? WAITER_MAY_BE_WAITING : WAITER_NOT_WAITING;
}

static bool holds_any(const struct holds *holds, const struct event *event)
{
    vec_each (lock, &holds->locks)
        if (lock->holder == event->tid && is_recent(holds, lock, (int64_t)event->time))
            return true;
    return false;
}

static sp_error *defer_sample(struct holds *holds, const struct event *event,
                              struct aggregate_key key)
{
    struct entry entry = {key, event->sample.count, event->sample.weight,
                          .ended_at = (int64_t)event->time};
    return vec_push(&holds->pending, (struct pending_sample){event->tid, entry});
}

sp_error *holds_apply(struct holds *holds, const struct event *event, struct aggregate_key key,
                      bool *defers)
{
    *defers = false;
    switch (event->kind) {
    case EVENT_LOCK_READING:
        return apply_reading(holds, event);
    case EVENT_OFFCPU_SAMPLE:
        return apply_offcpu_sample(holds, event);
    case EVENT_SWITCH:
        apply_switch(holds, event);
        return NULL;
    case EVENT_SAMPLE:
        *defers = key.metric == holds->ledger->context.sampled_metric &&
                  !event->sample.is_estimate && holds_any(holds, event);
        return *defers ? defer_sample(holds, event, key) : NULL;
    case EVENT_EXIT:
        if (keyed_find(&holds->waiters, event->tid))
            keyed_remove(&holds->waiters, keyed_find(&holds->waiters, event->tid));
        return NULL;
    case EVENT_GAP:
        holds->locks.count = 0;
        return NULL;
    case EVENT_END:
        return holds_flush(holds);
    default:
        return NULL;
    }
}
