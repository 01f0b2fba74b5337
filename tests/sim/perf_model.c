/* A model of the perf engine (record/perf) and its off-CPU source (record/offcpu). */
#include "draws.h"
#include "engine.h"
#include "must.h"
#include "timer_queue.h"

#include "libsample/record/offcpu/futexes.h"
#include "libsample/record/perf/periods.h"

#define OFFCPU_DELAY_NS (30 * NS_PER_US)
#define TYPICAL_EXIT_NS (500 * NS_PER_US)
#define PERIOD_JITTER 0.2
#define MEAN_LOSS_NS (20 * NS_PER_MS)
#define MEAN_LOSSLESS_NS (100 * NS_PER_MS)

enum { THREADS_WITH_DEFAULT_PERIOD = 8, SAMPLES_PER_JITTER = 24, CHECKS_PER_TICK = 4 };
enum timer_kind { TIMER_SAMPLE, TIMER_OFFCPU, TIMER_LOSS, TIMER_READING };

/* One per thread and CPU. It advances while the thread is on that CPU, even in stolen time. */
struct sampling_clock {
    int64_t period, remaining_ns;
};

struct watched_thread {
    struct sampling_clock *clocks;
    double period_fraction; /* for period_factor(); negative for the default period */
    int64_t due, clocked_since;
    uint32_t epoch;
    bool is_reported; /* the trace has been informed that the thread is alive */
    bool is_wait_sampled;
};

/* A mutex is polled once an off-CPU sample has found a thread waiting for it. */
struct watched_lock {
    bool is_watched;
    struct lock_state state;
    int64_t changed_at, contended_at;
};

struct perf {
    struct session *session;
    struct timer_queue timers;
    struct watched_thread *threads;
    struct watched_lock locks[MAX_OBJECTS];
    int64_t starts, posted_starts, samples, sampled_waits;
    bool is_losing;
    int64_t lost, lost_ns; /* since the last flush */
};

static size_t thread_count(const struct perf *perf)
{
    return perf->session->run->program->tasks.count;
}

static bool is_dropping(const struct perf *perf, enum loss loss)
{
    return perf->is_losing && perf->session->setup.loss == loss;
}

static void schedule_loss(struct perf *perf, int64_t now)
{
    int64_t mean = perf->is_losing ? MEAN_LOSS_NS : MEAN_LOSSLESS_NS;
    timers_push(
        &perf->timers,
        (struct timer){now + draw_between(&perf->session->random, 1, 2 * mean), TIMER_LOSS});
}

static void *start(struct session *session)
{
    struct perf *perf;
    must(allocate(perf, 1));
    perf->session = session;
    must(allocate(perf->threads, thread_count(perf)));
    if (session->setup.loss)
        schedule_loss(perf, RUN_START_NS);
    if (session->setup.as_root) {
        struct event kernel = {.time = RUN_START_NS};
        system_describe_kernel(&kernel);
        post(session, &kernel);
    }
    return perf;
}

static void release(void *engine)
{
    struct perf *perf = engine;
    for (size_t thread = 0; thread < thread_count(perf); thread++)
        free(perf->threads[thread].clocks);
    free(perf->threads);
    vec_free(&perf->timers.heap);
    free(perf);
}

static void set_timer(struct perf *perf, uint32_t thread, enum timer_kind kind, int64_t time)
{
    timers_push(&perf->timers, (struct timer){time, kind, thread, ++perf->threads[thread].epoch});
}

static struct sampling_clock *clock_on(struct perf *perf, uint32_t id, uint32_t cpu)
{
    struct watched_thread *thread = &perf->threads[id];
    struct sampling_clock *clock = &thread->clocks[cpu];
    if (clock->period)
        return clock;
    double fraction = thread->period_fraction + (double)cpu / perf->session->run->machine.cpus,
           factor = thread->period_fraction < 0 ? 1 : period_factor(fmod(fraction, 1));
    clock->period = clock->remaining_ns = (int64_t)(factor * (double)perf->session->period_ns);
    return clock;
}

static void sample_cpu(struct perf *perf, uint32_t id, int64_t now)
{
    struct session *session = perf->session;
    const struct thread_snapshot *thread = &session->snapshot.threads[id];
    struct watched_thread *watched = &perf->threads[id];
    struct sampling_clock *clock = clock_on(perf, id, thread->cpu);
    struct event event = event_of(EVENT_SAMPLE, thread, now);
    event.sample =
        (struct sample_event){.count = 1, .weight = clock->period, .metric = session->cpu_metric};
    bool is_allowed = session->setup.as_root || !step_is_in_kernel(thread->step);
    if (is_allowed && is_dropping(perf, LOSS_OF_SAMPLES)) {
        perf->lost++;
        perf->lost_ns += clock->period;
    } else if (is_allowed) {
        post_with_stack(session, &event, thread, true);
    }
    /* The recorder can jitter the period of the command's main thread only. */
    if (!id && ++perf->samples % SAMPLES_PER_JITTER == 0)
        clock->period =
            (int64_t)((double)session->period_ns *
                      (1 + PERIOD_JITTER * (2 * random_fraction(&session->random) - 1)));
    /* A late timer fires once, and skips the periods that it missed. */
    watched->due += ((now - watched->due) / clock->period + 1) * clock->period;
    set_timer(perf, id, TIMER_SAMPLE, watched->due);
}

static int64_t next_offcpu_tick(const struct perf *perf, int64_t now, int64_t ticks)
{
    int64_t period = perf->session->period_ns;
    return ((now - OFFCPU_DELAY_NS) / period + ticks) * period + OFFCPU_DELAY_NS;
}

static void set_wait_sampled(struct perf *perf, uint32_t thread, bool is_sampled)
{
    perf->sampled_waits += is_sampled - perf->threads[thread].is_wait_sampled;
    perf->threads[thread].is_wait_sampled = is_sampled;
}

/* Threads whose wait has been sampled are checked for a wake-up in round-robin order. */
static void schedule_wake_check(struct perf *perf, uint32_t thread, int64_t now)
{
    int64_t cycle = (perf->sampled_waits + CHECKS_PER_TICK - 1) / CHECKS_PER_TICK;
    int64_t ticks = cycle - (now / perf->session->period_ns + thread) % cycle;
    set_timer(perf, thread, TIMER_OFFCPU, next_offcpu_tick(perf, now, ticks));
}

static void read_lock(struct perf *perf, uint32_t object, int64_t now)
{
    const struct run_snapshot *snapshot = &perf->session->snapshot;
    struct watched_lock *lock = &perf->locks[object];
    struct lock_state state = {snapshot->holders[object], snapshot->is_contended[object]};
    lock->changed_at =
        state.holder == lock->state.holder && state.is_contended == lock->state.is_contended
            ? lock->changed_at
            : now;
    lock->contended_at = state.is_contended ? now : lock->contended_at;
    lock->state = state;
    post(perf->session, &(struct event){EVENT_LOCK_READING, FIRST_TID, .time = (uint64_t)now,
                                        .reading = {address_of_object(object), now, state.holder,
                                                    true, state.is_contended}});
    int64_t next = next_offcpu_tick(perf, now - 1, 1) + 1;
    if (now - lock->contended_at < perf->session->period_ns &&
        !(state.holder && perf->threads[state.holder - FIRST_TID].is_wait_sampled))
        next = MIN(next, now + OFFCPU_DELAY_NS + lock_reading_delay(now - lock->changed_at));
    lock->is_watched = now - lock->contended_at < 100 * NS_PER_MS;
    if (lock->is_watched)
        timers_push(&perf->timers, (struct timer){next, TIMER_READING, object});
}

static void sample_wait(struct perf *perf, uint32_t id, int64_t now)
{
    struct session *session = perf->session;
    const struct thread_snapshot *thread = &session->snapshot.threads[id];
    struct watched_thread *watched = &perf->threads[id];
    struct event event =
        event_of(thread->activity == WOKEN ? EVENT_WOKEN : EVENT_OFFCPU_SAMPLE, thread, now);
    if (!watched->is_reported)
        return;
    if (thread->activity == WOKEN) {
        post(session, &event);
        return;
    }
    event.sample = (struct sample_event){
        .weight = session->period_ns, .metric = session->wall_metric, .state = STATE_SLEEPING};
    event.wait = (struct wait_event){.tick = (uint64_t)now,
                                     .read_at = (uint64_t)now,
                                     .wait_target = awaited_by(&session->snapshot, thread)};
    const struct wait_target *wait_target = &event.wait.wait_target;
    post_with_stack(session, &event, thread, false);
    set_wait_sampled(perf, id, true);
    if (wait_target->holder_address && !perf->locks[thread->step->object].is_watched)
        read_lock(perf, thread->step->object, now);
}

/* After a gap in task records, reports missed starts and exits, as the task table does. */
static void synthesize_task_events(struct perf *perf, int64_t now)
{
    struct session *session = perf->session;
    for (size_t id = 0; id < thread_count(perf); id++) {
        const struct thread_snapshot *thread = &session->snapshot.threads[id];
        if (perf->threads[id].is_reported == is_alive(thread))
            continue;
        perf->threads[id].is_reported = is_alive(thread);
        struct event event =
            event_of(is_alive(thread) ? EVENT_EXISTING_THREAD : EVENT_EXIT, thread, now);
        post(session, &event);
        if (is_alive(thread) && thread->pid == thread->tid)
            post_process(session, thread, now, false);
    }
}

static void toggle_loss(struct perf *perf, int64_t now)
{
    struct session *session = perf->session;
    enum loss loss = session->setup.loss;
    perf->is_losing = !perf->is_losing;
    schedule_loss(perf, now);
    if (loss == LOSS_OF_SAMPLES || (loss == LOSS_OF_SWITCHES && !session->setup.wall))
        return;
    if (loss == LOSS_OF_TASKS && !perf->is_losing)
        synthesize_task_events(perf, now);
    post(session, &(struct event){.kind = EVENT_GAP,
                                  .time = (uint64_t)now,
                                  .gap = {loss == LOSS_OF_TASKS ? GAP_IN_MAPPINGS : GAP_IN_SWITCHES,
                                          perf->is_losing}});
    for (uint32_t id = 0; session->setup.wall && id < thread_count(perf); id++)
        if (session->snapshot.threads[id].activity == BLOCKED) {
            set_wait_sampled(perf, id, false);
            set_timer(perf, id, TIMER_OFFCPU, next_offcpu_tick(perf, now, 1));
        }
}

static void advance(void *engine, int64_t time)
{
    struct perf *perf = engine;
    for (struct timer timer; timers_pop(&perf->timers, time - 1, &timer);)
        if (timer.kind == TIMER_LOSS)
            toggle_loss(perf, timer.time);
        else if (timer.kind == TIMER_READING)
            read_lock(perf, timer.target, timer.time);
        else if (timer.epoch == perf->threads[timer.target].epoch)
            (timer.kind == TIMER_SAMPLE ? sample_cpu : sample_wait)(perf, timer.target, timer.time);
}

static void observe_start(struct perf *perf, const struct change *change)
{
    struct session *session = perf->session;
    const struct thread_snapshot *thread = &session->snapshot.threads[change->thread];
    struct watched_thread *watched = &perf->threads[change->thread];
    must(allocate(watched->clocks, session->run->machine.cpus));
    watched->period_fraction =
        perf->starts++ > THREADS_WITH_DEFAULT_PERIOD ? random_fraction(&session->random) : -1;
    watched->is_reported = !is_dropping(perf, LOSS_OF_TASKS);
    if (change->other == NO_ID) {
        post_process(session, thread, change->time, true);
    } else if (watched->is_reported) {
        struct event fork = event_of(EVENT_FORK, thread, change->time);
        fork.fork.parent_pid = session->snapshot.threads[change->other].pid;
        fork.fork.parent_tid = session->snapshot.threads[change->other].tid;
        post(session, &fork);
    }
}

static void post_switch(struct perf *perf, const struct change *change)
{
    struct session *session = perf->session;
    struct event event =
        event_of(EVENT_SWITCH, &session->snapshot.threads[change->thread], change->time);
    event.context_switch.cpu = change->cpu;
    event.context_switch.leaves = change->kind != CHANGE_RUNS;
    event.context_switch.preempted = change->kind == CHANGE_PREEMPTED;
    if (session->setup.wall && !is_dropping(perf, LOSS_OF_SWITCHES))
        post(session, &event);
}

static void stop_clock(struct perf *perf, const struct change *change)
{
    struct watched_thread *watched = &perf->threads[change->thread];
    watched->clocks[change->cpu].remaining_ns = watched->due - change->time;
    watched->epoch++;
    perf->session->clocked_ns += change->time - watched->clocked_since;
}

/* Joins get no wake event: an exiting thread's counters are closed before it wakes the joiner. */
static void observe_wake(struct perf *perf, const struct change *change)
{
    struct session *session = perf->session;
    const struct thread_snapshot *threads = session->snapshot.threads;
    if (perf->threads[change->thread].is_wait_sampled)
        schedule_wake_check(perf, change->thread, change->time);
    if (!session->setup.as_root || !session->setup.wall || change->other == NO_ID ||
        threads[change->thread].step->kind == STEP_JOIN || is_dropping(perf, LOSS_OF_SWITCHES))
        return;
    struct event wake = event_of(EVENT_WAKE, &threads[change->other], change->time);
    wake.wake.tid = threads[change->thread].tid;
    post(session, &wake);
}

static void observe_exit(struct perf *perf, const struct change *change)
{
    struct watched_thread *watched = &perf->threads[change->thread];
    struct event exit =
        event_of(EVENT_EXIT, &perf->session->snapshot.threads[change->thread], change->time);
    free(TAKE(watched->clocks));
    if (is_dropping(perf, LOSS_OF_TASKS))
        return;
    watched->is_reported = false;
    post(perf->session, &exit);
}

static void observe(void *engine, const struct change *change, const struct thread_snapshot *before)
{
    (void)before;
    struct perf *perf = engine;
    struct watched_thread *watched = &perf->threads[change->thread];
    switch ((enum change_kind)change->kind) {
    case CHANGE_STARTED:
        observe_start(perf, change);
        break;
    case CHANGE_RUNS:
        set_wait_sampled(perf, change->thread, false);
        post_switch(perf, change);
        watched->clocked_since = change->time;
        watched->due = change->time + clock_on(perf, change->thread, change->cpu)->remaining_ns;
        set_timer(perf, change->thread, TIMER_SAMPLE, watched->due);
        break;
    case CHANGE_PREEMPTED:
    case CHANGE_BLOCKS:
        stop_clock(perf, change);
        post_switch(perf, change);
        if (change->kind == CHANGE_BLOCKS && perf->session->setup.wall)
            set_timer(perf, change->thread, TIMER_OFFCPU, next_offcpu_tick(perf, change->time, 1));
        break;
    case CHANGE_WOKEN:
        observe_wake(perf, change);
        break;
    case CHANGE_STOLEN:
        watched->epoch++;
        break;
    case CHANGE_RETURNED:
        if (watched->due <= change->time)
            sample_cpu(perf, change->thread, change->time);
        else
            set_timer(perf, change->thread, TIMER_SAMPLE, watched->due);
        break;
    case CHANGE_EXIT:
        stop_clock(perf, change);
        observe_exit(perf, change);
        break;
    case CHANGE_NEXT_STEP:
        break;
    }
}

static void flush(void *engine, int64_t time)
{
    struct perf *perf = engine;
    struct session *session = perf->session;
    int64_t starts = perf->starts - perf->posted_starts;
    const struct event events[] = {
        {EVENT_LOST, .time = (uint64_t)time, .lost.count = (uint64_t)perf->lost},
        {EVENT_UNSAMPLED, .time = (uint64_t)time, .unsampled = {UNSAMPLED_LOST, perf->lost_ns}},
        {EVENT_UNSAMPLED, .time = (uint64_t)time,
         .unsampled = {UNSAMPLED_SHORT_LIVED,
                       starts * (2 * session->period_ns + TYPICAL_EXIT_NS)}}};
    for (size_t i = 0; i < COUNT_OF(events); i++)
        post(session, &events[i]);
    perf->lost = perf->lost_ns = 0;
    perf->posted_starts = perf->starts;
}

const struct engine_model perf_model = {"perf", start, advance, observe, flush, release};
