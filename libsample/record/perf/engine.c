/* The perf engine: the kernel samples from a timer or a counter, and we drain its rings. */
#include "counters.h"
#include "switches.h"

#include "libsample/record/announce.h"
#include "libsample/record/clock.h"
#include "libsample/record/procfs.h"

#include <poll.h>

/* Short at first and after an exec, when new files are best opened soon. */
#define SHORTEST_STEP_NS NS_PER_MS
#define LONGEST_STEP_NS (50 * NS_PER_MS)
enum { MAX_WAIT_RATE = 2000 };

struct perf_state {
    struct counters counters;
    struct perf_layout layout;
    struct event_queue queue;
    VEC(struct pollfd) polled;
    int64_t step_ns;
    struct switches switches;
    struct ticker ticker;
    int64_t last_tick_ns;
};

static sp_error *send_existing(struct engine *engine, struct perf_state *state)
{
    SCOPED_MEMORY id_vec processes = {0};
    if (engine->options->whole_machine)
        TRY(list_tasks(0, &processes));
    else if (engine->options->pid)
        TRY(vec_push(&processes, engine_target(engine)));
    vec_each (pid, &processes)
        TRY(send_process(engine->channel, *pid));
    vec_each (tid, &state->counters.threads)
        if (engine->options->pid && engine->options->wall)
            TRY(switches_watch(&state->switches, engine_target(engine), *tid, monotonic_ns()));
    return engine->sees_kernel ? send_kernel_mappings(engine->channel) : NULL;
}

static sp_error *start(struct engine *engine, bool *denied)
{
    struct perf_state *state;
    TRY(allocate(state, 1));
    engine->state = state;
    TRY(counters_open(&state->counters, engine, denied));
    const struct perf_event_attr *attributes = &state->counters.attributes;
    state->layout = (struct perf_layout){.sample_type = attributes->sample_type,
                                         .user_registers = attributes->sample_regs_user,
                                         .period = attributes->sample_period,
                                         .sample_id_all = true,
                                         .arch = arch_host()};
    sigset_t stops = job_control_signals();
    pthread_sigmask(SIG_UNBLOCK, &stops, NULL);
    state->step_ns = SHORTEST_STEP_NS;
    state->switches.sampler = &engine->waits;
    struct random random = random_from_system();
    state->last_tick_ns = monotonic_ns();
    if (engine->options->wall)
        state->ticker = (struct ticker){
            state->last_tick_ns,
            choose_period(MIN(engine->options->rate, (uint32_t)MAX_WAIT_RATE), &random)};
    if (engine->options->wall || engine->options->rate > DEFAULT_RATE)
        wake_promptly();
    vec_each (ring, &state->counters.rings)
        TRY(vec_push(&state->polled, (struct pollfd){.fd = ring->fd, .events = POLLIN}));
    TRY(vec_push(&state->polled, (struct pollfd){.fd = engine->child_signals, .events = POLLIN}));
    TRY(vec_push(&state->polled, (struct pollfd){.fd = engine->signals, .events = POLLIN}));
    return send_existing(engine, state);
}

static sp_error *consume(void *context, struct perf_record record)
{
    struct engine *engine = context;
    struct perf_state *state = engine->state;
    struct event event;
    if (!perf_record_decode(&state->layout, record, &event, NULL))
        return sp_error_new(SP_ERROR_SYSTEM,
                            "the kernel wrote a perf record of type %u that is too short",
                            record.type);
    if (event.kind == EVENT_LOST)
        count_add(&engine->counts.lost, (int64_t)event.lost.count);
    if (event.kind == EVENT_THROTTLE)
        count_add(&engine->counts.throttled, 1);
    if (event.kind == EVENT_SAMPLE)
        event.sample.metric = 1;
    if (event.kind == EVENT_MAP)
        state->step_ns = SHORTEST_STEP_NS;
    return event.kind == EVENT_NONE ? NULL : event_queue_push(&state->queue, &event);
}

/* Whatever an event from before `now` depends on was in some ring when the draining began. */
static sp_error *drain(struct engine *engine, int64_t now)
{
    struct perf_state *state = engine->state;
    vec_each (ring, &state->counters.rings)
        TRY(ring_drain(ring, consume, engine));
    for (;;) {
        SCOPED_MEMORY struct event *event = event_queue_pop(&state->queue, (uint64_t)now);
        if (!event)
            return NULL;
        if (engine->options->wall)
            TRY(switches_observe(&state->switches, event));
        if (event->kind != EVENT_SWITCH)
            TRY(channel_send_owned(engine->channel, TAKE(event)));
    }
}

/* True if a signal came. */
static bool wait_until(struct perf_state *state, int64_t deadline)
{
    struct timespec timeout = timespec_of(MAX(deadline - monotonic_ns(), 0));
    ppoll(state->polled.items, state->polled.count, &timeout, NULL);
    /* A ring whose own thread has ended says so for ever, though others still write to it. */
    vec_each (entry, &state->polled)
        if (entry->revents & POLLHUP)
            entry->fd = -1;
    return vec_last(&state->polled)[0].revents || vec_last(&state->polled)[-1].revents;
}

static sp_error *step(struct engine *engine)
{
    struct perf_state *state = engine->state;
    int64_t now = monotonic_ns(), end = now + state->step_ns;
    state->step_ns = MIN(state->step_ns * 2, LONGEST_STEP_NS);
    bool signalled;
    do {
        int64_t next_tick =
            engine->options->wall
                ? ticker_time(&state->ticker, ticker_count(&state->ticker, state->last_tick_ns) + 1)
                : INT64_MAX;
        signalled = wait_until(state, MIN(end, next_tick));
        now = monotonic_ns();
        TRY(drain(engine, now));
        if (now >= next_tick) {
            bool new_second = now / NS_PER_S != state->last_tick_ns / NS_PER_S;
            TRY(switches_tick(&state->switches, now, now - state->last_tick_ns, new_second));
            state->last_tick_ns = now;
        }
    } while (engine->options->wall && !signalled && now < end);
    if (signalled && take_child_signal(engine))
        command_reap(engine->command);
    return NULL;
}

static sp_error *stop(struct engine *engine)
{
    struct perf_state *state = engine->state;
    int64_t total, lost, now = monotonic_ns();
    counters_stop(&state->counters, &total, &lost);
    TRY(drain(engine, INT64_MAX));
    /* The kernel's tally also has the losses that no record was left to announce. */
    count_add(&engine->counts.lost, MAX(lost - count_read(&engine->counts.lost), 0));
    count_add(&engine->counts.counted, total);
    return switches_finish(&state->switches, now);
}

static void release(struct engine *engine)
{
    struct perf_state *state = TAKE(engine->state);
    if (!state)
        return;
    counters_close(&state->counters);
    event_queue_free(&state->queue);
    switches_free(&state->switches);
    vec_free(&state->polled);
    free(state);
}

const struct engine_kind perf_engine = {"perf", start, step, stop, release};
