#include "channel.h"

#include "clock.h"

#include "libsample/base/hash.h"

/* Bounds the recorder's memory when unwinding falls behind. */
#define MAX_BACKLOG_BYTES ((size_t)512 << 20)
/* The receiver wakes with cold caches, so large batches are much cheaper. */
#define BATCH_NS (200 * NS_PER_MS)
#define BATCH_BYTES ((size_t)4 << 20)

void channel_init(struct channel *channel)
{
    *channel = (struct channel){.max_bytes = MAX_BACKLOG_BYTES,
                                .batch_ns = BATCH_NS,
                                .opened_at_ns = monotonic_ns(),
                                .late_from = INT64_MAX};
    pthread_mutex_init(&channel->lock, NULL);
    pthread_cond_init(&channel->changed, NULL);
}

static void free_events(struct channel *channel, event_vec *events)
{
    vec_each (event, events) {
        __atomic_sub_fetch(&channel->bytes, event_size(*event), __ATOMIC_RELAXED);
        free(*event);
    }
    events->count = 0;
}

void channel_free(struct channel *channel)
{
    free_events(channel, &channel->unsent);
    free_events(channel, &channel->sent);
    event_queue_free(&channel->held);
    vec_free(&channel->unsent);
    vec_free(&channel->sent);
    pthread_mutex_destroy(&channel->lock);
    pthread_cond_destroy(&channel->changed);
}

/* A mapped file must be opened before it is deleted. A stack copy that ends at a new address may
 * have hit an untouched page, which truncates every sample until the receiver has seen one. */
static bool is_urgent(struct channel *channel, const struct event *event)
{
    if (event->kind != EVENT_SAMPLE || !event->capture.copy_stopped_early ||
        !event->capture.has_registers)
        return event->kind == EVENT_MAP;
    uint64_t end =
        hash_int(event->capture.registers.values[arch_host()->sp] + event->stack.size) ^ event->tid;
    uint64_t *known = &channel->stack_ends[end % STACK_END_CACHE_SIZE];
    bool is_new = *known != end;
    *known = end;
    return is_new;
}

/* Sheds load. The sample's weight, or the wait, is still charged to its thread as unsampled. */
static sp_error *send_without_stack(struct channel *channel, const struct event *event)
{
    struct event bare = {.kind = event->kind,
                         .pid = event->pid,
                         .tid = event->tid,
                         .time = event->time,
                         .capture = {STACK_MISSING, UNSAMPLED_LOST, event->capture.in_kernel},
                         .sample = event->sample,
                         .wait = event->wait};
    bare.sample.count = 0;
    TRY(channel_send(channel, &bare));
    if (!event->sample.count)
        return NULL;
    return channel_send(channel, &(struct event){.kind = EVENT_LOST,
                                                 .time = event->time,
                                                 .lost.count = (uint64_t)event->sample.count});
}

static sp_error *append(struct channel *channel, struct event *event)
{
    SCOPED_MEMORY struct event *owned = event;
    TRY(vec_reserve(&channel->unsent, channel->unsent.count + 1));
    channel->unsent_bytes += event_size(event);
    channel->is_urgent |= is_urgent(channel, event);
    return vec_push(&channel->unsent, TAKE(owned));
}

void channel_await(struct channel *channel, int64_t time)
{
    channel->late_from = time;
}

sp_error *channel_release(struct channel *channel, int64_t until)
{
    for (struct event *event;
         (event = event_queue_pop(&channel->held, (uint64_t)MIN(until, channel->late_from)));)
        TRY(append(channel, event));
    return NULL;
}

sp_error *channel_send_owned(struct channel *channel, struct event *event)
{
    SCOPED_MEMORY struct event *owned = event;
    bool has_stack = (event->kind == EVENT_SAMPLE || event->kind == EVENT_OFFCPU_SAMPLE) &&
                     event->capture.source != STACK_MISSING;
    if (has_stack && __atomic_load_n(&channel->bytes, __ATOMIC_RELAXED) > channel->max_bytes)
        return send_without_stack(channel, event);
    __atomic_add_fetch(&channel->bytes, event_size(event), __ATOMIC_RELAXED);
    return channel->late_from != INT64_MAX || channel->held.heap.count
               ? event_queue_push_owned(&channel->held, TAKE(owned))
               : append(channel, TAKE(owned));
}

sp_error *channel_send(struct channel *channel, const struct event *event)
{
    struct event *copy = event_copy(event);
    return copy ? channel_send_owned(channel, copy) : error_memory();
}

sp_error *channel_flush(struct channel *channel, bool force)
{
    int64_t now = monotonic_ns();
    /* Early batches are smaller, so that a short command's symbols load while it runs. */
    int64_t batch_ns = MIN(__atomic_load_n(&channel->batch_ns, __ATOMIC_RELAXED),
                           (now - channel->opened_at_ns) / 8);
    bool is_due = channel->is_urgent || channel->unsent_bytes > BATCH_BYTES ||
                  now - channel->flushed_at_ns > batch_ns;
    if (!force && !(channel->unsent.count && is_due))
        return NULL;
    channel->flushed_at_ns = now;
    channel->unsent_bytes = 0;
    channel->is_urgent = false;
    pthread_mutex_lock(&channel->lock);
    sp_error *error = vec_append(&channel->sent, channel->unsent.items, channel->unsent.count);
    if (!error)
        channel->unsent.count = 0;
    channel->has_wakeup = true;
    pthread_mutex_unlock(&channel->lock);
    pthread_cond_signal(&channel->changed);
    return error;
}

void channel_close(struct channel *channel)
{
    pthread_mutex_lock(&channel->lock);
    channel->is_closed = true;
    pthread_cond_signal(&channel->changed);
    pthread_mutex_unlock(&channel->lock);
}

bool channel_receive(struct channel *channel, event_vec *batch, int64_t timeout_ns)
{
    free_events(channel, batch);
    struct timespec deadline = timespec_of(monotonic_ns() + timeout_ns);
    pthread_mutex_lock(&channel->lock);
    if (!channel->has_wakeup && !channel->is_closed)
        pthread_cond_clockwait(&channel->changed, &channel->lock, CLOCK_MONOTONIC, &deadline);
    event_vec empty = *batch;
    *batch = channel->sent;
    channel->sent = empty;
    channel->has_wakeup = false;
    bool continues = batch->count || !channel->is_closed;
    pthread_mutex_unlock(&channel->lock);
    return continues;
}
