#include "source.h"

#include "sampler.h"
#include "short_waits.h"
#include "switch_registers.h"
#include "wakes.h"

#include "libsample/base/keyed.h"
#include "libsample/record/clock.h"
#include "libsample/record/os/procfs.h"
#include "libsample/record/perf/stream.h"
#include "libsample/record/synthesize.h"

enum {
    MAX_TICK_RATE = 2000,   /* each tick wakes the sampling thread */
    CHECKS_PER_TICK = 4,    /* sampled waits are polled in turn for a wake-up */
    SAMPLES_PER_ROUND = 64, /* few enough that the rings do not fill meanwhile */
    LARGE_RING = 1 << 20,
    /* With many threads, those in a long wait become dormant and are polled far less often. */
    MANY_THREADS = 64,
    DORMANT_AFTER_TICKS = 100,
    TICKS_PER_DORMANT_CHECK = 32,
};

enum watch_state { AWAKE, UNKNOWN, IN_UNSAMPLED_WAIT, IN_SAMPLED_WAIT };

struct watched_thread {
    uint32_t pid, tid;
    enum watch_state state;
    int64_t sampled_at; /* the tick at which its wait was sampled */
    int64_t rename_at;  /* the tick at which to sample it again, or 0 */
    /* Of its latest wait, if the start was seen: */
    int64_t blocked_at;
    uint32_t cpu;
    bool needs_reader; /* it has not ended, and no tracer samples it */
    struct wait_draw draw;
};

struct waits {
    struct stream switches;
    struct switch_registers switch_registers;
    struct wakes wakes;
    struct offcpu_sampler sampler;
    struct short_waits short_waits;
    struct text labels; /* of the latest sample */
    KEYED(struct watched_thread) threads, dormant;
    int64_t start, period; /* ticks fall at start + n * period */
    int64_t tick, dormant_turn;
    int64_t typical_delay_ns; /* from a tick to its first sample */
    size_t next_to_sample, next_to_check;
    bool has_backlog;
    int64_t next_reading_at; /* of the contended locks */
};

static int64_t tick_time(const struct waits *waits, int64_t tick)
{
    return waits->start + tick * waits->period;
}

static sp_error *prepare(struct source *source, bool *denied)
{
    struct waits *waits = source->state;
    SCOPED_MEMORY id_vec threads = {0};
    waits->switches = (struct stream){.recorder = source->recorder,
                                      .attributes = dummy_event(),
                                      .gap = GAP_IN_SWITCHES,
                                      .wake_divisor = 4};
    waits->switches.attributes.context_switch = true;
    switch_registers_request(&waits->switch_registers, &waits->switches);
    TRY(list_target_threads(source->recorder, &threads));
    TRY(stream_map(&waits->switches, source->recorder->sampling.switch_ring_size, MIN_RING,
                   denied));
    TRY(stream_open(&waits->switches, &threads, denied));
    TRY(wakes_open(&waits->wakes, source->recorder, &threads));
    TRY(short_waits_open(&waits->short_waits, &waits->switches, &threads));
    /* Enable before the threads are synthesized, so that accounting misses no switch. */
    return stream_enable(&waits->switches);
}

static sp_error *start(struct source *source)
{
    struct waits *waits = source->state;
    struct recorder *recorder = source->recorder;
    struct random random = random_from_system();
    uint32_t rate = MIN(recorder->options->rate, (uint32_t)MAX_TICK_RATE);
    waits->start = monotonic_ns();
    waits->period = choose_period(rate, &random);
    schedule_draw(&waits->short_waits.arming, waits->start, choose_period(rate, &random), &random);
    waits->next_reading_at = INT64_MAX;
    waits->typical_delay_ns = 30 * NS_PER_US; /* act() moves it towards the median */
    TRY(trace_add_metric(recorder->trace, WALL_METRIC, ROLE_WALL,
                         &recorder->sampling.wall_metric_id));
    return offcpu_sampler_start(&waits->sampler, recorder);
}

static int64_t deadline(struct source *source, int64_t now)
{
    struct waits *waits = source->state;
    /* Polling a ring adds cost to every tick, and a large ring cannot fill between two. */
    bool may_fill = waits->switches.ring_size < LARGE_RING || waits->period > 2 * NS_PER_MS;
    stream_watch(&waits->switches, may_fill);
    stream_watch(&waits->wakes.stream, may_fill);
    return waits->has_backlog ? now
                              : MIN(tick_time(waits, waits->tick + 1), waits->next_reading_at);
}

static sp_error *collect(struct source *source, int64_t now)
{
    struct waits *waits = source->state;
    TRY(short_waits_collect(&waits->short_waits, &waits->sampler));
    TRY(stream_collect(&waits->wakes.stream, now));
    return stream_collect(&waits->switches, now);
}

static sp_error *reactivate(struct waits *waits, struct watched_thread *thread)
{
    TRY(keyed_add(&waits->threads, thread->tid, *thread));
    keyed_remove(&waits->dormant, thread);
    return NULL;
}

static sp_error *move_to_dormant(struct waits *waits)
{
    for (size_t i = waits->threads.count; i-- > 0;) {
        struct watched_thread *thread = &waits->threads.items[i];
        if (thread->state != IN_SAMPLED_WAIT ||
            waits->tick - thread->sampled_at < DORMANT_AFTER_TICKS)
            continue;
        TRY(keyed_add(&waits->dormant, thread->tid, *thread));
        keyed_remove(&waits->threads, thread);
    }
    return NULL;
}

/* Exit order does not reveal which thread ended a process. The main thread's flags do, until it is
 * reaped, unless a signal killed the process. */
static sp_error *post_mortem(struct waits *waits, uint32_t pid)
{
    struct task_status status;
    struct event event = event_about(EVENT_EXIT_STATUS, pid, pid, monotonic_ns());
    if (!task_status_read(pid, pid, &status) || status.exit_signal)
        return NULL;
    event.exit_status.was_killed = status.was_killed;
    return recorder_post(waits->sampler.recorder, &event);
}

static void observe_switch(struct waits *waits, struct watched_thread *thread,
                           const struct event *event)
{
    int64_t time = (int64_t)event->time;
    bool blocks = event->context_switch.leaves && !event->context_switch.preempted;
    if (thread->needs_reader && thread->state != IN_SAMPLED_WAIT)
        short_waits_note_miss(&waits->short_waits, thread->cpu, time - thread->blocked_at);
    *thread = (struct watched_thread){thread->pid, thread->tid, .state = AWAKE,
                                      .blocked_at = thread->blocked_at};
    if (!blocks)
        return;
    thread->state = IN_UNSAMPLED_WAIT;
    thread->needs_reader = true;
    thread->cpu = event->context_switch.cpu;
    thread->draw =
        short_waits_note_start(&waits->short_waits, thread->cpu, thread->blocked_at, time);
    thread->blocked_at = time;
    if (ids_contain(&waits->sampler.recorder->traced_processes, thread->pid)) {
        thread->draw = (struct wait_draw){.chance = 1};
        thread->needs_reader = false;
    }
}

/* A reader's sample is an estimate of the waits that no tick samples. So where there is a reader, a
 * tick's sample stands for its own wait alone. */
static sp_error *resolve(struct source *source, struct event *event)
{
    struct waits *waits = source->state;
    if (event->kind != EVENT_OFFCPU_SAMPLE)
        return NULL;
    const struct watched_thread *thread = keyed_find(&waits->threads, event->tid);
    struct wait_draw draw = thread ? thread->draw : (struct wait_draw){0};
    if (event->wait.chance != CHANCE_BY_READER) {
        event->wait.chance = draw.chance > 0 ? 1 : 0;
        return NULL;
    }
    event->kind = draw.is_selected ? event->kind : EVENT_NONE;
    event->wait.chance = draw.chance;
    event->sample.weight = waits->period;
    switch_registers_fill(&waits->switch_registers, event);
    return NULL;
}

static sp_error *observe(struct source *source, const struct event *event)
{
    struct waits *waits = source->state;
    while (event->kind == EVENT_GAP && waits->dormant.count)
        TRY(reactivate(waits, vec_last(&waits->dormant)));
    struct watched_thread *sleeper = keyed_find(&waits->dormant, event->tid);
    if (sleeper)
        TRY(reactivate(waits, sleeper));
    struct watched_thread *thread = keyed_find(&waits->threads, event->tid);
    bool appears = event->kind == EVENT_FORK || event->kind == EVENT_EXISTING_THREAD ||
                   (event->kind == EVENT_NAME && event->name.is_exec);
    if (appears && !thread)
        return keyed_add(&waits->threads, event->tid,
                         (struct watched_thread){
                             event->pid, event->tid,
                             .state = event->kind == EVENT_EXISTING_THREAD ? UNKNOWN : AWAKE});
    if (event->kind == EVENT_GAP) {
        vec_each (other, &waits->threads)
            *other = (struct watched_thread){other->pid, other->tid, .state = UNKNOWN};
    } else if (thread && event->kind == EVENT_EXIT) {
        keyed_remove(&waits->threads, thread);
        switch_registers_remove(&waits->switch_registers, event->tid);
        if (event->pid == event->tid)
            return post_mortem(waits, event->pid);
    } else if (thread && event->kind == EVENT_SWITCH) {
        observe_switch(waits, thread, event);
    }
    return NULL;
}

static sp_error *post_woken(struct waits *waits, struct watched_thread *thread, int64_t time)
{
    struct event woken = event_about(EVENT_WOKEN, thread->pid, thread->tid, time);
    bool was_blocked = thread->state != UNKNOWN;
    thread->state = AWAKE;
    return was_blocked ? recorder_post(waits->sampler.recorder, &woken) : NULL;
}

/* The ledger drops a sample unless a single wait spans the whole read. */
static sp_error *sample_thread(struct waits *waits, struct watched_thread *thread)
{
    int64_t now = monotonic_ns();
    struct event event = event_about(EVENT_OFFCPU_SAMPLE, thread->pid, thread->tid, now);
    struct offcpu_sampler *sampler = &waits->sampler;
    if (!wait_read(&sampler->reader, &event))
        return post_woken(waits, thread, now);
    struct task_status status;
    bool has_status = task_status_read(thread->pid, thread->tid, &status);
    wait_set_state(&event, &sampler->reader.operands, has_status ? &status : NULL);
    TRY(offcpu_describe(sampler, &sampler->reader.operands, &event, &waits->labels));
    thread->sampled_at = thread->state == IN_SAMPLED_WAIT ? thread->sampled_at : waits->tick;
    thread->state = IN_SAMPLED_WAIT;
    thread->rename_at = tick_to_rename(sampler, thread->sampled_at, waits->tick);
    event.wait.read_at = (uint64_t)now;
    event.sample.weight = waits->period;
    event.wait.tick = (uint64_t)(tick_time(waits, waits->tick) + waits->typical_delay_ns);
    TRY(switch_registers_complete(&waits->switch_registers, &event));
    return recorder_post(waits->sampler.recorder, &event);
}

static sp_error *check_for_wake(struct waits *waits, struct watched_thread *thread)
{
    int64_t now = monotonic_ns();
    return task_state(thread->pid, thread->tid) == 'R' ? post_woken(waits, thread, now) : NULL;
}

static sp_error *check_for_wakes(struct waits *waits)
{
    for (size_t i = 0, checks = 0; i < waits->threads.count && checks < CHECKS_PER_TICK; i++) {
        struct watched_thread *thread =
            &waits->threads.items[waits->next_to_check++ % waits->threads.count];
        if (thread->state != IN_SAMPLED_WAIT)
            continue;
        checks++;
        TRY(check_for_wake(waits, thread));
    }
    int64_t turn = waits->tick / TICKS_PER_DORMANT_CHECK;
    if (turn == waits->dormant_turn)
        return NULL;
    waits->dormant_turn = turn;
    if (waits->threads.count + waits->dormant.count > MANY_THREADS)
        TRY(move_to_dormant(waits));
    return waits->dormant.count
               ? check_for_wake(waits, &waits->dormant.items[(size_t)turn % waits->dormant.count])
               : NULL;
}

/* See trace/accounting/holds.h. One reading per tick suffices if the holder is blocked, or if the
 * lock has been uncontended for a tick. */
static sp_error *read_locks(struct waits *waits)
{
    struct futexes *futexes = &waits->sampler.reader.futexes;
    waits->next_reading_at = INT64_MAX;
    futexes_expire(futexes, monotonic_ns());
    vec_each (lock, &futexes->locks) {
        int64_t now = monotonic_ns();
        TRY(futexes_post_reading(futexes, lock, waits->sampler.recorder));
        const struct watched_thread *holder = keyed_find(&waits->threads, lock->state.holder);
        if (now - lock->contended_at < waits->period &&
            (!holder || holder->state != IN_SAMPLED_WAIT))
            waits->next_reading_at =
                MIN(waits->next_reading_at, now + lock_reading_delay(now - lock->changed_at));
    }
    return NULL;
}

static sp_error *act(struct source *source, int64_t now)
{
    struct waits *waits = source->state;
    int64_t tick = (now - waits->start) / waits->period;
    bool is_new_tick = tick > waits->tick;
    if (!is_new_tick && !waits->has_backlog)
        return now < waits->next_reading_at ? NULL : read_locks(waits);
    waits->tick = tick;
    size_t samples = 0;
    for (size_t i = 0; i < waits->threads.count && samples < SAMPLES_PER_ROUND; i++) {
        struct watched_thread *thread =
            &waits->threads.items[waits->next_to_sample++ % waits->threads.count];
        bool renames =
            thread->state == IN_SAMPLED_WAIT && thread->rename_at && tick >= thread->rename_at;
        if (thread->state != UNKNOWN && thread->state != IN_UNSAMPLED_WAIT && !renames)
            continue;
        int64_t delay = monotonic_ns() - tick_time(waits, tick);
        TRY(sample_thread(waits, thread));
        if (!samples++ && is_new_tick)
            waits->typical_delay_ns += delay > waits->typical_delay_ns ? NS_PER_US : -NS_PER_US;
    }
    waits->has_backlog = samples == SAMPLES_PER_ROUND;
    TRY(read_locks(waits));
    short_waits_adjust(&waits->short_waits, now);
    return is_new_tick ? check_for_wakes(waits) : NULL;
}

static sp_error *stop(struct source *source)
{
    struct waits *waits = source->state;
    short_waits_stop(&waits->short_waits);
    TRY(short_waits_collect(&waits->short_waits, &waits->sampler));
    TRY(stream_stop(&waits->switches));
    TRY(stream_stop(&waits->wakes.stream));
    return offcpu_sampler_stop(&waits->sampler);
}

static void release(struct source *source)
{
    struct waits *waits = source->state;
    short_waits_free(&waits->short_waits);
    text_free(&waits->labels);
    stream_free(&waits->switches);
    stream_free(&waits->wakes.stream);
    keyed_free(&waits->switch_registers.by_thread);
    offcpu_sampler_free(&waits->sampler);
    keyed_free(&waits->threads);
    keyed_free(&waits->dormant);
}

const struct source_kind offcpu_source = {
    "waits",      sizeof(struct waits), prepare,           start, deadline, collect, observe, act,
    .stop = stop, .free = release,      .resolve = resolve};
