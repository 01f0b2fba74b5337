#include "channel.h"

#define MAX_BACKLOG_BYTES ((size_t)512 << 20)

void channel_init(struct channel *channel)
{
    *channel = (struct channel){0};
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
    vec_free(&channel->unsent);
    vec_free(&channel->sent);
    pthread_mutex_destroy(&channel->lock);
    pthread_cond_destroy(&channel->changed);
}

sp_error *channel_send_owned(struct channel *channel, struct event *event)
{
    SCOPED_MEMORY struct event *owned = event;
    if (event->kind == EVENT_SAMPLE && event->sample.state == STATE_RUNNING &&
        __atomic_load_n(&channel->bytes, __ATOMIC_RELAXED) > MAX_BACKLOG_BYTES) {
        __atomic_add_fetch(&channel->dropped, event->sample.count, __ATOMIC_RELAXED);
        return NULL;
    }
    TRY(vec_reserve(&channel->unsent, channel->unsent.count + 1));
    __atomic_add_fetch(&channel->bytes, event_size(event), __ATOMIC_RELAXED);
    return vec_push(&channel->unsent, TAKE(owned));
}

sp_error *channel_send(struct channel *channel, const struct event *event)
{
    struct event *copy = event_copy(event);
    return copy ? channel_send_owned(channel, copy) : error_memory();
}

sp_error *channel_flush(struct channel *channel, bool nudge)
{
    if (!channel->unsent.count && !nudge)
        return NULL;
    pthread_mutex_lock(&channel->lock);
    sp_error *error = vec_append(&channel->sent, channel->unsent.items, channel->unsent.count);
    if (!error)
        channel->unsent.count = 0;
    channel->is_nudged = true;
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
    if (!channel->is_nudged && !channel->is_closed)
        pthread_cond_clockwait(&channel->changed, &channel->lock, CLOCK_MONOTONIC, &deadline);
    event_vec empty = *batch;
    *batch = channel->sent;
    channel->sent = empty;
    channel->is_nudged = false;
    bool goes_on = batch->count || !channel->is_closed;
    pthread_mutex_unlock(&channel->lock);
    return goes_on;
}
