#include "private_clocks.h"

#include <sys/ioctl.h>
#include <sys/resource.h>

/* With fewer samples, sampling error hides any bias. */
enum { MIN_INHERITED_SAMPLES = 24 };

/* NULL if out of memory. */
static struct private_clock *clock_of(struct private_clocks *set, uint32_t tid, uint32_t cpu)
{
    struct clocked_thread *thread;
    if (!succeeded(
            keyed_find_or_add(&set->threads, tid, thread, (struct clocked_thread){.tid = tid})))
        return NULL;
    vec_each (clock, &thread->clocks)
        if (clock->cpu == cpu)
            return clock;
    return succeeded(vec_push(&thread->clocks, (struct private_clock){cpu, .fd = -1}))
               ? vec_last(&thread->clocks)
               : NULL;
}

bool private_clocks_accept(struct private_clocks *set, const struct event *sample)
{
    if (!set->clock || keyed_find(&set->jitter->clocks, (uint32_t)sample->sample.counter))
        return true;
    struct private_clock *clock = clock_of(set, sample->tid, sample->sample.cpu);
    if (clock && clock->fd >= 0)
        return sample->time < clock->since;
    if (clock && ++clock->inherited_samples == MIN_INHERITED_SAMPLES)
        succeeded(vec_push(&set->due, sample->tid));
    return true;
}

/* Half of the file descriptors are reserved for binaries and other files. */
static sp_error *open_clock(struct private_clocks *set, uint32_t tid, struct private_clock *clock)
{
    struct stream *stream = set->clock;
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
    return jitter_add(set->jitter, stream, vec_last(&stream->counters));
}

sp_error *private_clocks_open_due(struct private_clocks *set)
{
    vec_each (tid, &set->due) {
        struct clocked_thread *thread = keyed_find(&set->threads, *tid);
        for (size_t i = 0; thread && i < thread->clocks.count; i++) {
            struct private_clock *clock = &thread->clocks.items[i];
            if (!clock->since && clock->inherited_samples >= MIN_INHERITED_SAMPLES)
                TRY(open_clock(set, *tid, clock));
        }
    }
    set->due.count = 0;
    return NULL;
}

void private_clocks_remove(struct private_clocks *set, uint32_t tid)
{
    struct clocked_thread *thread = keyed_find(&set->threads, tid);
    if (!thread)
        return;
    vec_each (clock, &thread->clocks)
        if (clock->fd >= 0) {
            jitter_remove(set->jitter, clock->id);
            stream_remove_counter(set->clock, clock->fd);
        }
    vec_free(&thread->clocks);
    keyed_remove(&set->threads, thread);
}

void private_clocks_free(struct private_clocks *set)
{
    vec_each (thread, &set->threads)
        vec_free(&thread->clocks);
    keyed_free(&set->threads);
    vec_free(&set->due);
}
