#include "lock_kinds.h"

#include "libsample/profile/conventions.h"

/* Frames further from the leaf belong to the caller, not to the lock's implementation. */
enum { MAX_LOCK_FRAMES = 12 };

static const struct lock_kind MUTEX = {"mutex", true}, RWLOCK = {"rwlock", true},
                              SEMAPHORE = {"semaphore", true}, GIL = {"GIL", true},
                              FUTEX = {"futex", true}, NO_LOCK = {"", false};

/* Substrings of function names in glibc, musl, libgomp, Rust and Go. They identify locks whose
 * futex word has no recognizable shape, and counters that look like a mutex by coincidence. */
static const struct {
    const char *name;
    const struct lock_kind *kind;
} patterns[] = {
    {"pthread_mutex_", &MUTEX},    {"lll_lock_wait", &MUTEX},     {"::mutex::", &MUTEX},
    {"gomp_mutex_", &MUTEX},       {"GOMP_critical", &MUTEX},     {"runtime.lock2", &MUTEX},
    {"pthread_rwlock_", &RWLOCK},  {"::rwlock::", &RWLOCK},       {"sem_wait", &SEMAPHORE},
    {"sem_timedwait", &SEMAPHORE}, {"sem_clockwait", &SEMAPHORE}, {"pthread_cond_", &NO_LOCK},
    {"::condvar::", &NO_LOCK},     {"barrier_wait", &NO_LOCK},
};

static const struct lock_kind *kind_by_name(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (strstr(name, patterns[i].name))
            return patterns[i].kind;
    return NULL;
}

struct lock_kind lock_kind_of(const sp_profile *profile, const sp_sample *wait)
{
    const struct lock_kind *kind = NULL;
    for (size_t i = 0; i < MIN(wait->depth, (size_t)MAX_LOCK_FRAMES); i++) {
        sp_location location = sp_profile_location(profile, wait->stack[i]);
        for (size_t line = 0; line < location.line_count; line++) {
            const char *name = sp_profile_function(profile, location.lines[line].function).name;
            /* CPython builds the GIL on a condition variable. */
            if (kind == &NO_LOCK && starts_with(name, "take_gil"))
                return GIL;
            kind = kind ? kind : kind_by_name(name);
        }
    }
    const char *shape = label_find(profile, wait->labels, LABEL_LOCK_SHAPE).text;
    return kind                            ? *kind
           : equal(shape, SHAPE_OF_RWLOCK) ? RWLOCK
           : equal(shape, SHAPE_OF_MUTEX)  ? FUTEX
                                           : NO_LOCK;
}
