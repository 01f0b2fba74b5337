#include "prefetch.h"

/* Below this size, starting a thread costs more than it saves. */
enum { SMALL_FILE = 16 << 10 };

static void *load(void *context)
{
    struct pending_load *pending = context;
    pending->error = read_any_profile(pending->path, pending->options, &pending->profile);
    return NULL;
}

static void start_loads(struct prefetch *prefetch)
{
    size_t ahead = MIN(usable_cpu_count(), (size_t)MAX_AHEAD);
    for (;
         prefetch->started < prefetch->paths->count && prefetch->started <= prefetch->taken + ahead;
         prefetch->started++) {
        struct pending_load *pending =
            &prefetch->ring[prefetch->started % COUNT_OF(prefetch->ring)];
        *pending = (struct pending_load){.path = prefetch->paths->items[prefetch->started],
                                         .options = prefetch->options};
        /* A pipe is never read ahead: after an error, joining its thread could block forever. */
        struct stat status;
        if (prefetch->started > prefetch->taken && stat(pending->path, &status) == 0 &&
            S_ISREG(status.st_mode) && status.st_size > SMALL_FILE)
            pending->has_thread = pthread_create(&pending->thread, NULL, load, pending) == 0;
    }
}

sp_error *prefetch_next(struct prefetch *prefetch, sp_profile **profile)
{
    start_loads(prefetch);
    struct pending_load *pending = &prefetch->ring[prefetch->taken++ % COUNT_OF(prefetch->ring)];
    if (pending->has_thread)
        pthread_join(pending->thread, NULL);
    else
        load(pending);
    *profile = pending->profile;
    return pending->error;
}

void prefetch_free(struct prefetch *prefetch)
{
    for (; prefetch->taken < prefetch->started; prefetch->taken++) {
        struct pending_load *pending = &prefetch->ring[prefetch->taken % COUNT_OF(prefetch->ring)];
        if (pending->has_thread)
            pthread_join(pending->thread, NULL);
        sp_profile_free(pending->profile);
        sp_error_free(pending->error);
    }
}
