#include "follower.h"

#include "connection.h"

#include "libsample/record/channel.h"

/* Its ticks only note when waits begin, so that a resumed one keeps its deadline to within this. */
#define TICK_NS (10 * NS_PER_MS)

static sp_error *handle_event(struct source *source, const struct event *event)
{
    return event->kind == EVENT_HELD      ? recorder_post(source->recorder, event)
           : event->kind == EVENT_STOPPED ? channel_send(source->recorder->channel, event)
                                          : NULL;
}

static sp_error *prepare(struct source *source, bool *denied)
{
    (void)denied;
    return connection_open(source->state, source, handle_event);
}

static sp_error *start(struct source *source)
{
    struct tracer_setup setup = tracer_setup_of(source->recorder);
    setup.period_ns = TICK_NS;
    setup.only_follows = true;
    if (succeeded(connection_trace_all(source->state, setup)))
        channel_await(source->recorder->channel, monotonic_ns());
    return NULL;
}

static sp_error *collect(struct source *source, int64_t now)
{
    struct connection *tracer = source->state;
    struct recorder *recorder = source->recorder;
    (void)now;
    if (recorder->watched.items[tracer->poll_slot].revents)
        TRY(connection_collect(tracer));
    channel_await(recorder->channel, recorder->tracer ? tracer->complete_until : INT64_MAX);
    return NULL;
}

static sp_error *stop(struct source *source)
{
    if (source->recorder->tracer)
        TRY(connection_detach(source->state));
    channel_await(source->recorder->channel, INT64_MAX);
    return NULL;
}

static void release(struct source *source)
{
    connection_close(source->state);
}

const struct source_kind follower_source = {.name = "follower",
                                            .state_size = sizeof(struct connection),
                                            .prepare = prepare,
                                            .start = start,
                                            .collect = collect,
                                            .stop = stop,
                                            .free = release};
