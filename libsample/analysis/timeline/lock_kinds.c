#include "lock_kinds.h"

#include "libsample/profile/conventions.h"

/* Frames further from the leaf belong to the caller, not to the lock's implementation. */
enum { MAX_LOCK_FRAMES = 12 };

/* Substrings of function names in glibc, musl, libgomp, Rust and Go. They identify locks whose
 * futex word has no recognizable shape, and counters that look like a mutex by coincidence. */
static const struct {
    const char *name, *kind;
} patterns[] = {{"pthread_mutex_", "mutex"},
                {"lll_lock_wait", "mutex"},
                {"::mutex::", "mutex"},
                {"gomp_mutex_", "mutex"},
                {"GOMP_critical", "mutex"},
                {"runtime.lock2", "mutex"},
                {"pthread_rwlock_", "rwlock"},
                {"::rwlock::", "rwlock"},
                {"sem_wait", "semaphore"},
                {"sem_timedwait", "semaphore"},
                {"sem_clockwait", "semaphore"},
                {"pthread_cond_", ""},
                {"::condvar::", ""},
                {"barrier_wait", ""}};

static const char *kind_by_name(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (strstr(name, patterns[i].name))
            return patterns[i].kind;
    return NULL;
}

const char *lock_kind_of(const sp_profile *profile, const sp_sample *wait)
{
    const char *kind = NULL, *shape = label_find(profile, wait->labels, LABEL_LOCK_SHAPE).text;
    if (equal(shape, SHAPE_OF_GIL))
        return SHAPE_OF_GIL;
    for (size_t i = 0; i < MIN(wait->depth, (size_t)MAX_LOCK_FRAMES); i++) {
        sp_location location = sp_profile_location(profile, wait->stack[i]);
        for (size_t line = 0; line < location.line_count; line++) {
            const char *name = sp_profile_function(profile, location.lines[line].function).name;
            /* CPython builds the GIL on a condition variable. */
            if (kind && !*kind && starts_with(name, "take_gil"))
                return SHAPE_OF_GIL;
            kind = kind ? kind : kind_by_name(name);
        }
    }
    return kind                            ? kind
           : equal(shape, SHAPE_OF_RWLOCK) ? "rwlock"
           : equal(shape, SHAPE_OF_MUTEX)  ? "futex"
                                           : "";
}
