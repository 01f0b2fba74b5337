#include "futexes.h"

#include "libsample/record/os/procfs.h"
#include "libsample/record/synthesize.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#define UNCONTENDED_EXPIRY_NS (100 * NS_PER_MS) /* a lock uncontended for this long is dropped */
enum {
    MAX_LOCKS = 16,        /* each is read at every tick */
    CONTENDED = 2,         /* the value of nearly every mutex that has a waiter */
    CALLERS_FRAME = 256,   /* bytes above the stack pointer that hold no lock */
    MUSL_TID_DISTANCE = 8, /* from a thread's id to the word that a join waits on */
    FUTEX_LOCK_PI_2 = 13
};

/* glibc's layouts, which its ABI fixes. */
struct mutex_words {
    uint32_t lock, count, owner, users, kind;
};

struct rwlock_words {
    uint32_t readers, writers, phase_futex, writers_futex, unused[2], writer;
};

/* For threads too new to be in the task table. */
static bool is_thread_of(uint32_t pid, uint32_t tid)
{
    return tid && tid <= PID_MAX_LIMIT && (syscall(SYS_tgkill, pid, tid, 0) == 0 || errno == EPERM);
}

/* Translates a tid from the target's memory to our namespace; 0 unless we record that thread. */
static uint32_t thread_from_word(struct futexes *futexes, uint32_t pid, uint32_t word)
{
    uint32_t id = word & FUTEX_TID_MASK,
             tid = id <= PID_MAX_LIMIT ? thread_id_translate(&futexes->ids, pid, id) : 0;
    bool is_listed = futexes->task_table && keyed_find(&futexes->task_table->threads, tid);
    return is_listed || is_thread_of(pid, tid) ? tid : 0;
}

static uint32_t read_word(uint32_t tid, uint64_t address)
{
    uint32_t word;
    return address && memory_read(tid, address, &word, sizeof word) ? word : 0;
}

uint32_t futex_read_holder(struct futexes *futexes, uint32_t pid, uint32_t tid,
                           const struct wait_target *wait_target)
{
    return thread_from_word(futexes, pid, read_word(tid, wait_target->holder_address));
}

/* A glibc robust mutex stores its owner twice. A musl mutex stores it only if its type, in the
 * preceding word, is not the default. */
static bool has_owner_in_word(uint32_t tid, uint64_t futex, uint32_t expected)
{
    uint32_t type = read_word(tid, futex - sizeof(uint32_t)), id = expected & FUTEX_TID_MASK;
    return id != EBUSY || read_word(tid, futex + offsetof(struct mutex_words, owner)) == id ||
           (type & 15);
}

static bool is_rwlock(struct futexes *futexes, uint32_t pid, uint32_t tid, uint64_t start)
{
    struct rwlock_words rwlock;
    return memory_read(tid, start, &rwlock, sizeof rwlock) && rwlock.readers &&
           rwlock.phase_futex <= 3 && rwlock.writers_futex <= 3 && !rwlock.unused[0] &&
           !rwlock.unused[1] && (!rwlock.writer || thread_from_word(futexes, pid, rwlock.writer));
}

static bool is_mutex(struct futexes *futexes, uint32_t pid, uint32_t tid, uint64_t start)
{
    struct mutex_words mutex;
    return memory_read(tid, start, &mutex, sizeof mutex) && mutex.users && mutex.kind < 1024 &&
           (!mutex.owner || thread_from_word(futexes, pid, mutex.owner));
}

static void read_lock(struct futexes *futexes, uint32_t pid, uint32_t tid,
                      const struct system_call *call, struct wait_target *wait_target)
{
    int operation = (int)call->arguments[1], command = operation & FUTEX_CMD_MASK;
    uint32_t expected = (uint32_t)call->arguments[2], id = expected & FUTEX_TID_MASK;
    uint64_t futex = wait_target->lock,
             rwlock = (futex - offsetof(struct rwlock_words, phase_futex)) & ~7ull;
    /* glibc selects a clock even for an untimed wait; Rust does not. */
    bool may_be_glibc =
        command == FUTEX_WAIT || operation & FUTEX_CLOCK_REALTIME || call->arguments[3];
    if (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI_2) {
        wait_target->holder_address = futex;
    } else if (expected & FUTEX_WAITERS && id && id <= PID_MAX_LIMIT) {
        wait_target->lock_shape = LOCK_MUTEX;
        wait_target->holder_address = has_owner_in_word(tid, futex, expected) ? futex : 0;
        wait_target->lock -= wait_target->holder_address ? 0 : sizeof(uint32_t);
    } else if ((expected | 1) == 3 && command == FUTEX_WAIT_BITSET && may_be_glibc &&
               is_rwlock(futexes, pid, tid, rwlock)) {
        wait_target->lock = rwlock;
        wait_target->lock_shape = LOCK_RWLOCK;
        wait_target->holder_address = rwlock + offsetof(struct rwlock_words, writer);
    } else if (expected == CONTENDED && may_be_glibc && is_mutex(futexes, pid, tid, futex)) {
        wait_target->holder_address = futex + offsetof(struct mutex_words, owner);
    } else if (expected == CONTENDED && wait_target->kind == WAIT_FUTEX &&
               futex - call->sp > CALLERS_FRAME &&
               !(command == FUTEX_WAIT_BITSET && operation & FUTEX_CLOCK_REALTIME)) {
        /* Excludes a join, a musl condvar waiter's own word, and a glibc condvar's counter. */
        wait_target->lock_shape = LOCK_MUTEX;
    }
    if (!wait_target->lock_shape && wait_target->holder_address)
        wait_target->lock_shape = LOCK_MUTEX;
    uint32_t holder = futex_read_holder(futexes, pid, tid, wait_target);
    wait_target->peer = holder == tid ? 0 : holder;
}

/* When the list is full, evicts the least recently contended lock. */
static sp_error *track_lock(struct futexes *futexes, struct contended_lock lock)
{
    struct contended_lock *place = NULL;
    vec_each (other, &futexes->locks) {
        if (other->pid == lock.pid && other->wait_target.lock == lock.wait_target.lock) {
            lock.state = other->state;
            lock.changed_at = other->changed_at;
            *other = lock;
            return NULL;
        }
        place = !place || other->contended_at < place->contended_at ? other : place;
    }
    if (!place || futexes->locks.count < MAX_LOCKS)
        return vec_push(&futexes->locks, lock);
    *place = lock;
    return NULL;
}

/* musl's thread descriptor starts with a pointer to itself, a few words before the futex. */
static bool is_in_musl_thread(uint32_t tid, uint64_t futex)
{
    uint64_t words[8], start = (futex & ~7ull) - sizeof words;
    bool is_read = memory_read(tid, start, words, sizeof words);
    for (size_t i = 0; is_read && i < COUNT_OF(words); i++)
        if (words[i] == start + i * sizeof *words)
            return true;
    return false;
}

/* A thread can also be off-CPU in a futex call that only wakes others. */
static bool is_wait(const struct system_call *call)
{
    int command = (int)call->arguments[1] & FUTEX_CMD_MASK;
    return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET ||
           command == FUTEX_WAIT_REQUEUE_PI || command == FUTEX_LOCK_PI ||
           command == FUTEX_LOCK_PI_2;
}

sp_error *futex_read(struct futexes *futexes, uint32_t pid, uint32_t tid,
                     const struct system_call *call, struct wait_target *wait_target)
{
    if (!is_wait(call))
        return NULL;
    bool is_private = call->arguments[1] & FUTEX_PRIVATE_FLAG;
    uint32_t expected = (uint32_t)call->arguments[2];
    /* A join waits on the tid word that the kernel clears at exit; in musl, on a word beside it. */
    uint32_t id = is_private ? 0 : expected;
    if (expected == CONTENDED && is_private && is_in_musl_thread(tid, call->arguments[0]))
        id = read_word(tid, call->arguments[0] - MUSL_TID_DISTANCE);
    uint32_t joined = id > PID_MAX_LIMIT ? 0 : thread_id_translate(&futexes->ids, pid, id);
    if (joined != tid && is_thread_of(pid, joined)) {
        wait_target->kind = WAIT_JOIN;
        wait_target->peer = joined;
        return NULL;
    }
    wait_target->kind = is_private ? WAIT_FUTEX : WAIT_SHARED_FUTEX;
    wait_target->lock = call->arguments[0];
    read_lock(futexes, pid, tid, call, wait_target);
    int64_t now = monotonic_ns();
    return wait_target->lock_shape
               ? track_lock(futexes,
                            (struct contended_lock){pid, tid, *wait_target, call->arguments[0],
                                                    expected, now, .changed_at = now})
               : NULL;
}

/* The futex word is read last, so that it validates the holder. */
sp_error *futexes_post_reading(struct futexes *futexes, struct contended_lock *lock,
                               struct recorder *recorder)
{
    int64_t now = monotonic_ns();
    uint32_t word;
    struct lock_state state = {
        .holder = futex_read_holder(futexes, lock->pid, lock->waiter, &lock->wait_target)};
    if (!memory_read(lock->waiter, lock->futex, &word, sizeof word)) {
        lock->waiter = lock->pid;
        word = 0;
    }
    state.is_contended = lock->wait_target.holder_address == lock->futex
                             ? word & FUTEX_WAITERS
                             : word && (word | FUTEX_WAITERS) == (lock->expected | FUTEX_WAITERS);
    lock->contended_at = state.is_contended ? now : lock->contended_at;
    if (state.holder != lock->state.holder || state.is_contended != lock->state.is_contended)
        lock->changed_at = now;
    lock->state = state;
    struct event event = event_about(EVENT_LOCK_READING, lock->pid, 0, monotonic_ns());
    event.reading =
        (struct lock_reading_event){lock->wait_target.lock, now, state.holder,
                                    lock->wait_target.holder_address != 0, state.is_contended};
    return recorder_post(recorder, &event);
}

void futexes_expire(struct futexes *futexes, int64_t now)
{
    for (size_t i = futexes->locks.count; i-- > 0;)
        if (now - futexes->locks.items[i].contended_at > UNCONTENDED_EXPIRY_NS)
            futexes->locks.items[i] = futexes->locks.items[--futexes->locks.count];
}

void futexes_free(struct futexes *futexes)
{
    thread_ids_free(&futexes->ids);
    vec_free(&futexes->locks);
}
