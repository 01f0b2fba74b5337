/* A model of the ptrace engine (record/ptrace/tracer), with stops that take no time. */
#include "draws.h"
#include "engine.h"
#include "must.h"

#include "libsample/record/schedule.h"

/* The fraction of ticks that the tracer misses when other programs keep every CPU busy. */
#define MISSED_TICKS_UNDER_LOAD 0.15

struct tracee {
    struct schedstat latest, posted; /* as last read, and as last posted */
    enum unsampled_cause cause;
    bool is_watched;     /* in the list of threads that the next tick inspects */
    bool is_interrupted; /* will stop as soon as it gets a CPU */
    struct {
        bool is_open;
        int64_t since;
        struct wait_target wait_target;
    } wait;
    struct held_lock held[2];
};

struct tracer {
    struct session *session;
    struct schedule schedule;
    struct tracee *tracees;
    id_vec watched;
    id_vec locks; /* the mutexes that a thread has been found waiting for */
    int64_t next_tick, handled_tick;
};

static void *start(struct session *session)
{
    struct tracer *tracer;
    must(allocate(tracer, 1));
    tracer->session = session;
    tracer->next_tick = 1;
    must(allocate(tracer->tracees, session->run->program->tasks.count));
    schedule_draw(&tracer->schedule, RUN_START_NS, session->period_ns, &session->random);
    return tracer;
}

static void release(void *engine)
{
    struct tracer *tracer = engine;
    vec_free(&tracer->watched);
    vec_free(&tracer->locks);
    free(tracer->tracees);
    free(tracer);
}

static const struct thread_snapshot *thread_at(const struct tracer *tracer, uint32_t id)
{
    return &tracer->session->snapshot.threads[id];
}

static void post_times(struct tracer *tracer, uint32_t id, int64_t now)
{
    struct tracee *tracee = &tracer->tracees[id];
    struct event event = event_of(EVENT_TIMES, thread_at(tracer, id), now);
    event.times = (struct times_event){tracee->latest.on_cpu_ns - tracee->posted.on_cpu_ns,
                                       tracee->latest.runnable_ns - tracee->posted.runnable_ns,
                                       tracee->cause};
    tracee->posted = tracee->latest;
    tracee->cause = UNSAMPLED_UNEXPLAINED;
    post(tracer->session, &event);
}

static void read_held_locks(struct tracer *tracer, uint32_t id)
{
    struct held_lock *held = tracer->tracees[id].held;
    size_t count = 0;
    held[0] = held[1] = (struct held_lock){0};
    vec_each (object, &tracer->locks)
        if (tracer->session->snapshot.holders[*object] == FIRST_TID + id && count < 2)
            held[count++] = (struct held_lock){address_of_object(*object), FIRST_TID};
}

static void post_sample(struct tracer *tracer, uint32_t id, int64_t now,
                        const struct event *partial)
{
    struct event event = event_of(EVENT_SAMPLE, thread_at(tracer, id), now);
    event.capture = partial->capture;
    event.sample = partial->sample;
    event.wait = partial->wait;
    event.sample.is_estimate = true;
    event.sample.cpu = thread_at(tracer, id)->cpu;
    if (partial->capture.source == STACK_CAPTURED)
        read_held_locks(tracer, id);
    memcpy(event.sample.held, tracer->tracees[id].held, sizeof event.sample.held);
    post_times(tracer, id, now);
    if (partial->capture.source == STACK_CAPTURED)
        post_with_stack(tracer->session, &event, thread_at(tracer, id), false);
    else
        post(tracer->session, &event);
}

static void post_runnable(struct tracer *tracer, uint32_t id, int64_t now, int64_t length)
{
    if (length > 0 && tracer->session->setup.wall)
        post_sample(tracer, id, now,
                    &(struct event){.sample = {.weight = length,
                                               .metric = tracer->session->wall_metric,
                                               .state = STATE_RUNNABLE},
                                    .capture = {.source = STACK_REPEATED}});
}

/* Open waits are known to have lasted until the last tick that was not missed. */
static int64_t waited_until(const struct tracer *tracer)
{
    return schedule_edge(&tracer->schedule, tracer->handled_tick);
}

static void flush_wait(struct tracer *tracer, uint32_t id, int64_t now, int64_t until)
{
    struct tracee *tracee = &tracer->tracees[id];
    int64_t length = until - tracee->wait.since, period = tracer->schedule.period;
    if (!tracee->wait.is_open || length <= 0)
        return;
    tracee->wait.since = until;
    post_sample(tracer, id, now,
                &(struct event){.sample = {.count = (length + period / 2) / period,
                                           .weight = length,
                                           .age = now - until,
                                           .metric = tracer->session->wall_metric,
                                           .state = STATE_SLEEPING},
                                .capture = {.source = STACK_REPEATED},
                                .wait = {.wait_target = tracee->wait.wait_target}});
}

/* Rereads schedstat. If the thread has run since, closes its open wait and returns true. */
static bool refresh_schedstat(struct tracer *tracer, uint32_t id, int64_t now)
{
    struct tracee *tracee = &tracer->tracees[id];
    struct schedstat before = tracee->latest;
    tracee->latest = schedstat_at(thread_at(tracer, id), now);
    if (tracee->latest.on_cpu_ns == before.on_cpu_ns && tracee->latest.slices == before.slices)
        return false;
    if (!tracee->wait.is_open)
        return true;
    int64_t until = waited_until(tracer),
            queued = tracee->latest.slices == before.slices + 1
                         ? MIN(tracee->latest.runnable_ns - before.runnable_ns,
                               until - tracee->wait.since)
                         : 0;
    flush_wait(tracer, id, now, until - queued);
    tracee->wait.is_open = false;
    post_runnable(tracer, id, now, queued);
    return true;
}

static void observe_wait(struct tracer *tracer, uint32_t id, int64_t now)
{
    struct session *session = tracer->session;
    struct tracee *tracee = &tracer->tracees[id];
    struct wait_target wait_target = awaited_by(&session->snapshot, thread_at(tracer, id));
    if (wait_target.holder_address &&
        !ids_contain(&tracer->locks, thread_at(tracer, id)->step->object))
        must(vec_push(&tracer->locks, thread_at(tracer, id)->step->object));
    if (tracee->wait.is_open)
        return;
    int64_t since = schedule_edge(&tracer->schedule, tracer->next_tick - 1);
    tracee->wait.is_open = true;
    tracee->wait.since = since;
    tracee->wait.wait_target = wait_target;
    post_sample(
        tracer, id, now,
        &(struct event){
            .sample = {.metric = session->wall_metric, .state = STATE_SLEEPING, .age = now - since},
            .wait = {.wait_target = wait_target, .margin_ns = (uint32_t)tracer->schedule.period}});
}

/* Returns false if the thread need not be inspected again until its next change. */
static bool inspect_thread(struct tracer *tracer, uint32_t id, int64_t now)
{
    struct session *session = tracer->session;
    struct tracee *tracee = &tracer->tracees[id];
    const struct thread_snapshot *thread = thread_at(tracer, id);
    if (!is_alive(thread) || tracee->is_interrupted)
        return false;
    bool has_run = refresh_schedstat(tracer, id, now);
    if (has_run && tracer->next_tick > tracer->handled_tick + 1)
        tracee->cause = UNSAMPLED_BUSY;
    if (thread->activity == RUNNING)
        post_sample(tracer, id, now,
                    &(struct event){.sample = {.count = 1,
                                               .weight = tracer->schedule.period,
                                               .metric = session->cpu_metric,
                                               .in_system_call = step_is_in_kernel(thread->step)}});
    tracee->is_interrupted =
        has_run && (thread->activity == PREEMPTED || thread->activity == WOKEN);
    if (thread->activity != BLOCKED || !session->setup.wall)
        return thread->activity == RUNNING;
    observe_wait(tracer, id, now);
    return false;
}

static void flush_waits(struct tracer *tracer, int64_t now, int64_t until)
{
    for (uint32_t id = 0; id < tracer->session->run->program->tasks.count; id++)
        flush_wait(tracer, id, now, until);
}

static void run_tick(struct tracer *tracer, int64_t now)
{
    size_t kept = 0;
    vec_each (id, &tracer->watched)
        if ((tracer->tracees[*id].is_watched = inspect_thread(tracer, *id, now)))
            tracer->watched.items[kept++] = *id;
    tracer->watched.count = kept;
    vec_each (object, &tracer->locks)
        post(tracer->session,
             &(struct event){EVENT_LOCK_READING, FIRST_TID, .time = (uint64_t)now,
                             .reading = {address_of_object(*object), now,
                                         tracer->session->snapshot.holders[*object], true,
                                         tracer->session->snapshot.is_contended[*object]}});
    bool is_new_second =
        now / NS_PER_S != schedule_time(&tracer->schedule, tracer->handled_tick) / NS_PER_S;
    tracer->handled_tick = tracer->next_tick;
    if (is_new_second)
        flush_waits(tracer, now, waited_until(tracer));
}

static void advance(void *engine, int64_t time)
{
    struct tracer *tracer = engine;
    const struct machine *machine = &tracer->session->run->machine;
    for (int64_t now; (now = schedule_time(&tracer->schedule, tracer->next_tick)) < time;
         tracer->next_tick++)
        if (machine->rivals < machine->cpus ||
            !draw_chance(&tracer->session->random, MISSED_TICKS_UNDER_LOAD))
            run_tick(tracer, now);
}

static void observe_start(struct tracer *tracer, const struct change *change)
{
    struct session *session = tracer->session;
    const struct thread_snapshot *thread = thread_at(tracer, change->thread);
    if (change->other == NO_ID) {
        post_process(session, thread, change->time, true);
        return;
    }
    struct event creation = event_of(EVENT_WAKE, thread_at(tracer, change->other), change->time),
                 fork = event_of(EVENT_FORK, thread, change->time);
    creation.wake = (struct wake_event){thread->tid, .creates = true};
    fork.fork.parent_pid = fork.fork.parent_tid = creation.pid;
    if (session->setup.wall)
        post(session, &creation);
    post(session, &fork);
}

static void observe_exit(struct tracer *tracer, const struct change *change)
{
    const struct thread_snapshot *thread = thread_at(tracer, change->thread);
    struct event quit = event_of(EVENT_EXIT_CALL, thread, change->time),
                 exit = event_of(EVENT_EXIT, thread, change->time);
    quit.exit_call.ends_process = thread->pid == thread->tid;
    refresh_schedstat(tracer, change->thread, change->time);
    if (quit.exit_call.ends_process || is_alive(thread_at(tracer, thread->pid - FIRST_TID)))
        post(tracer->session, &quit);
    post_times(tracer, change->thread, change->time);
    post(tracer->session, &exit);
}

/* The thread was runnable at the tick, so its stack is charged only with the wait for a CPU. */
static void observe_stop(struct tracer *tracer, const struct change *change,
                         const struct thread_snapshot *before)
{
    tracer->tracees[change->thread].is_interrupted = false;
    refresh_schedstat(tracer, change->thread, change->time);
    if (!tracer->session->setup.wall)
        return;
    post_sample(tracer, change->thread, change->time,
                &(struct event){.sample = {.metric = tracer->session->cpu_metric}});
    post_runnable(tracer, change->thread, change->time, change->time - before->since);
}

static void observe(void *engine, const struct change *change, const struct thread_snapshot *before)
{
    struct tracer *tracer = engine;
    struct tracee *tracee = &tracer->tracees[change->thread];
    if (change->kind == CHANGE_STARTED)
        observe_start(tracer, change);
    else if (change->kind == CHANGE_EXIT)
        observe_exit(tracer, change);
    else if (change->kind == CHANGE_RUNS && tracee->is_interrupted)
        observe_stop(tracer, change, before);
    if (!tracee->is_watched)
        must(vec_push(&tracer->watched, change->thread));
    tracee->is_watched = true;
}

static void flush(void *engine, int64_t time)
{
    struct tracer *tracer = engine;
    for (uint32_t id = 0; id < tracer->session->run->program->tasks.count; id++)
        if (is_alive(thread_at(tracer, id))) {
            refresh_schedstat(tracer, id, time);
            flush_wait(tracer, id, time, time);
            post_times(tracer, id, time);
        }
}

const struct engine_model ptrace_model = {"ptrace", start, advance, observe, flush, release};
