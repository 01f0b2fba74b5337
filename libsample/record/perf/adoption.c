#include "adoption.h"

#include <sys/ioctl.h>
#include <sys/resource.h>

/* So few samples have an error of their own that hides any bias. */
enum { SAMPLES_BEFORE_ADOPTION = 24 };

/* NULL without memory. */
static struct adopted_clock *clock_of(struct adoption *adoption, uint32_t tid, uint32_t cpu)
{
    if (!keyed_find(&adoption->threads, tid) &&
        !succeeded(keyed_add(&adoption->threads, tid, (struct adopted_thread){.tid = tid})))
        return NULL;
    struct adopted_thread *thread = keyed_find(&adoption->threads, tid);
    vec_each (clock, &thread->clocks)
        if (clock->cpu == cpu)
            return clock;
    return succeeded(vec_push(&thread->clocks, (struct adopted_clock){cpu, .fd = -1}))
               ? vec_last(&thread->clocks)
               : NULL;
}

bool adoption_accept(struct adoption *adoption, const struct event *sample)
{
    if (!adoption->clock || keyed_find(&adoption->wander->clocks, (uint32_t)sample->sample.counter))
        return true;
    struct adopted_clock *clock = clock_of(adoption, sample->tid, sample->sample.cpu);
    if (clock && clock->fd >= 0)
        return sample->time < clock->since;
    if (clock && ++clock->inherited_samples == SAMPLES_BEFORE_ADOPTION)
        succeeded(vec_push(&adoption->due, sample->tid));
    return true;
}

/* Half of the descriptors are left for binaries and the like. */
static sp_error *open_clock(struct adoption *adoption, uint32_t tid, struct adopted_clock *clock)
{
    struct stream *stream = adoption->clock;
    struct perf_event_attr own = stream_own_attributes(stream);
    struct rlimit files;
    bool is_open = false;
    own.disabled = own.enable_on_exec = false;
    clock->since = (uint64_t)monotonic_ns();
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && stream->counters.count < files.rlim_cur / 2)
        TRY(stream_add_counter(stream, &own, tid, clock->cpu, &is_open));
    if (!is_open)
        return NULL;
    clock->fd = vec_last(&stream->counters)->fd;
    ioctl(clock->fd, PERF_EVENT_IOC_ID, &clock->id);
    return wander_add(adoption->wander, stream, vec_last(&stream->counters));
}

sp_error *adoption_act(struct adoption *adoption)
{
    vec_each (tid, &adoption->due) {
        struct adopted_thread *thread = keyed_find(&adoption->threads, *tid);
        for (size_t i = 0; thread && i < thread->clocks.count; i++) {
            struct adopted_clock *clock = &thread->clocks.items[i];
            if (!clock->since && clock->inherited_samples >= SAMPLES_BEFORE_ADOPTION)
                TRY(open_clock(adoption, *tid, clock));
        }
    }
    adoption->due.count = 0;
    return NULL;
}

void adoption_forget(struct adoption *adoption, uint32_t tid)
{
    struct adopted_thread *thread = keyed_find(&adoption->threads, tid);
    if (!thread)
        return;
    vec_each (clock, &thread->clocks)
        if (clock->fd >= 0) {
            wander_remove(adoption->wander, clock->id);
            stream_remove_counter(adoption->clock, clock->fd);
        }
    vec_free(&thread->clocks);
    keyed_remove(&adoption->threads, thread);
}

void adoption_free(struct adoption *adoption)
{
    vec_each (thread, &adoption->threads)
        vec_free(&thread->clocks);
    keyed_free(&adoption->threads);
    vec_free(&adoption->due);
}
