#include "lock_kinds.h"

#include "libsample/base/common.h"

/* Further out, a name says nothing of the wait. */
enum { INNERMOST_FRAMES = 12 };

static const struct lock_kind MUTEX = {"mutex", true}, RWLOCK = {"rwlock", true},
                              SEMAPHORE = {"semaphore", true}, GIL = {"GIL", true},
                              FUTEX = {"futex", true}, CONDITION = {"condition", false},
                              BARRIER = {"barrier", false}, JOIN = {"join", false};

/* Parts of the names in glibc, musl, OpenMP's runtimes, Rust and Go. */
static const struct {
    const char *name;
    const struct lock_kind *kind;
} signs[] = {
    {"pthread_mutex_", &MUTEX},    {"lll_lock_wait", &MUTEX},      {"Mutex::lock", &MUTEX},
    {"gomp_mutex_", &MUTEX},       {"GOMP_critical", &MUTEX},      {"runtime.lock2", &MUTEX},
    {"pthread_rwlock_", &RWLOCK},  {"RwLock::", &RWLOCK},          {"sem_wait", &SEMAPHORE},
    {"sem_timedwait", &SEMAPHORE}, {"sem_clockwait", &SEMAPHORE},  {"pthread_cond_", &CONDITION},
    {"Condvar::wait", &CONDITION}, {"Parker::park", &CONDITION},   {"thread::park", &CONDITION},
    {"runtime.note", &CONDITION},  {"futex_unsigned", &CONDITION}, {"barrier_wait", &BARRIER},
    {"GOMP_barrier", &BARRIER},    {"GOMP_parallel", &BARRIER},    {"clockjoin", &JOIN},
    {"pthread_join", &JOIN},       {"thread::join", &JOIN},
};

static const struct lock_kind *kind_by_name(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (strstr(name, signs[i].name))
            return signs[i].kind;
    return NULL;
}

struct lock_kind lock_kind_of(const sp_profile *profile, const sp_sample *wait)
{
    const struct lock_kind *kind = NULL;
    bool is_openmp = false;
    for (size_t i = 0; i < MIN(wait->depth, (size_t)INNERMOST_FRAMES); i++) {
        sp_location location = sp_profile_location(profile, wait->stack[i]);
        is_openmp |= !i && location.mapping != SP_NONE &&
                     strstr(sp_profile_mapping(profile, location.mapping).file, "/libgomp");
        for (size_t line = 0; line < location.line_count; line++) {
            const char *name = sp_profile_function(profile, location.lines[line].function).name;
            /* CPython makes its lock of a condition variable. */
            if (kind == &CONDITION && starts_with(name, "take_gil"))
                return GIL;
            kind = kind ? kind : kind_by_name(name);
        }
    }
    /* A stripped libgomp has no name for where its idle threads wait. */
    return kind ? *kind : is_openmp ? BARRIER : FUTEX;
}
