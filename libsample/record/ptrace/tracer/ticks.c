#include "ticks.h"

#include "samples.h"
#include "shared_signals.h"
#include "waits.h"

/* A longer wait for a CPU indicates contention, as it is twice the longest hold by a preemptor. */
#define CONTENDED_WAIT_NS (600 * NS_PER_US)
/* The most CPU time that a thread needs to return from a call after waking. */
#define RETURNING_NS (100 * NS_PER_US)
/* If polling has missed more of a process's CPU time than this, its idle threads are searched. */
#define UNEXPLAINED_CPU_NS (300 * NS_PER_US)
enum {
    CONTENTION_TICKS = 30, /* how long one such wait marks a thread as contended */
    SWITCHING_TICKS = 64,  /* likewise for switching often */
    MANY_THREADS = 48,     /* more are too slow to poll at each tick, so idle ones take turns */
    IDLE_TICKS = 100,      /* without running, after which a thread is idle */
    IDLE_TICKS_IF_MANY_ACTIVE = 4,
    IDLE_POLLS_PER_TICK = 24,
};

sp_error *tracer_update_times(struct tracer *tracer, struct tracee *tracee, bool *has_run)
{
    struct run_times before = tracee->latest;
    *has_run = tracee_read_times(tracee);
    if (!*has_run)
        return NULL;
    int64_t used = tracee->latest.on_cpu_ns - before.on_cpu_ns,
            queued = tracee->latest.runnable_ns - before.runnable_ns;
    tracer->seen_cpu_ns += used;
    struct traced_process *process = keyed_find(&tracer->processes, tracee->pid);
    if (process)
        process->explained_ns += used;
    if (queued > CONTENDED_WAIT_NS)
        tracer->contended_until = tracee->poll.contended_until = tracer->tick + CONTENTION_TICKS;
    tracee->request.lost_ns +=
        tracee->latest.slices == tracee->resumed.times.slices + 1 ? queued : 0;
    if (tracee->latest.slices > before.slices + 1 || tracee->wait.is_open)
        tracee->poll.switches_often_until = tracer->tick + SWITCHING_TICKS;
    return waits_end(tracer, tracee, before);
}

/* Without a prompt hold, stops are biased toward system calls, and toward the kernel's tick, which
 * may be what scheduled the tracer. Elsewhere the sample is late but still unbiased. */
static sp_error *request_sample(struct tracer *tracer, struct tracee *tracee, bool is_idle)
{
    bool is_contended = tracer->tick < tracee->poll.contended_until;
    tracee->request.is_preempted =
        !is_idle &&
        preemptors_hold(&tracer->preemptors, tracee->status.cpu, tracer->tick, is_contended);
    tracee->request.tick = tracer->tick;
    tracee->request.tick_began_at = tracer->preemptors.woke_at;
    tracee->request.at = monotonic_ns();
    if (!tracee->request.is_preempted) {
        tracee->cause = tracee->cause ?: UNSAMPLED_BUSY;
        tracer->late_ticks += is_contended;
        if (tracer->preemptors.woke_at_kernel_tick)
            return NULL;
    }
    /* Starting or waking a preemptor can take long enough for the process to become unreadable. */
    if (!tracee_may_interrupt(tracee))
        return NULL;
    return tracee_interrupt(tracee, INTERRUPT_PLAIN) ? vec_push(&tracer->interrupted, tracee->tid)
                                                     : NULL;
}

/* At a stop on the way out of such a call, a timeout is indistinguishable from the start of the
 * next call. Confusing the two would double a wait, or cut one short. */
static bool may_be_timing_out(const struct tracee *tracee)
{
    return tracee->tracing.position == CALLS_UNTRACED && tracee->blocked.switches &&
           tracee->blocked.may_time_out &&
           tracee->latest.on_cpu_ns - tracee->blocked.cpu_ns < RETURNING_NS;
}

/* A short wait would be over by the end of the tick. Clears *is_done if it is over already, and a
 * stop can still show where it was. */
static sp_error *poll_switching(struct tracer *tracer, struct tracee *tracee, bool *is_done)
{
    bool is_traced = tracee->tracing.position == INSIDE_CALL,
         is_blocked = tracee->status.state == 'S' || tracee->status.state == 'D';
    enum activity_at_tick activity = tracee->request.activity;
    *is_done = false;
    if (!is_blocked && !(is_traced && activity == ACTIVITY_OFF_CPU && tracee->status.state == 'R'))
        return NULL;
    tracee->request.tick = tracer->tick;
    if (activity == ACTIVITY_RUNNING && !is_traced)
        TRY(sample_before_wait(tracer, tracee, is_done));
    else if (activity != ACTIVITY_RUNNING &&
             (tracer->recorder->options->wall || tracer->reports_waits))
        TRY(waits_sample(tracer, tracee, tracer->preemptors.home_is_prompt, is_done));
    else
        *is_done = true;
    *is_done = *is_done || tracee_has_run(tracee) || !tracee_read_status(tracee);
    tracee->request.activity = activity ?: ACTIVITY_OFF_CPU;
    return NULL;
}

static sp_error *poll_thread(struct tracer *tracer, struct tracee *tracee, bool is_idle,
                             bool is_late)
{
    bool has_run;
    int64_t now = monotonic_ns();
    if (tracee->interrupt || tracee->state == TRACEE_EXITING) {
        tracee->wait.until = now;
        return NULL;
    }
    if (tracee->resumed.at > schedule_time(&tracer->schedule, tracer->tick)) {
        tracee->poll.active_at = tracer->tick;
        return NULL;
    }
    TRY(tracer_update_times(tracer, tracee, &has_run));
    waits_note_tick(tracer, tracee);
    if (!has_run) {
        tracee_note_still_blocked(tracee, now);
        shared_signals_note_sleep(tracer, tracee);
        tracee->wait.last_tick = tracer->tick;
        tracee->wait.until = MAX(now, schedule_edge(&tracer->schedule, tracer->tick));
        return NULL;
    }
    if (is_idle || is_late)
        tracee->cause = is_idle ? UNSAMPLED_MANY_THREADS : UNSAMPLED_BUSY;
    if (tracee->poll.active_at != tracer->tick - 1 || !tracee->resumed.at_sample)
        tracee->request.lost_ns = tracer->preemptors.last_hold_ns;
    tracee->poll.active_at = tracer->tick;
    tracee->resumed.at_sample = false;
    if (tracee->poll.prefetched_for != tracer->tick && !tracee_read_status(tracee))
        return NULL;
    if (tracee->status.state == 'S' || tracee->status.state == 'D')
        tracee->blocked = (struct seen_sleep){now, .slices = tracee->latest.slices};
    if (tracer->only_follows)
        return NULL;
    bool is_done = false;
    tracee->request.activity = is_idle ? ACTIVITY_UNKNOWN : waits_judge_activity(tracer, tracee);
    if (tracee->tracing.position == INSIDE_CALL)
        TRY(sample_inside_call(tracer, tracee));
    if (!is_idle && (tracer->reports_waits || tracer->tick < tracee->poll.switches_often_until))
        TRY(poll_switching(tracer, tracee, &is_done));
    if (is_done || tracee->tracing.position == INSIDE_CALL)
        return NULL;
    if (tracee->status.state != 'R' || tracee->resumption.phase || may_be_timing_out(tracee))
        return NULL;
    tracee->blocked = (struct seen_sleep){0};
    if (!tracee_may_interrupt(tracee)) {
        tracee->cause = UNSAMPLED_PRIVILEGED;
        return NULL;
    }
    return request_sample(tracer, tracee, is_idle);
}

static bool is_idle(const struct tracer *tracer, const struct tracee *tracee)
{
    int64_t idle = tracer->tick - tracee->poll.active_at;
    /* A thread that waits for a CPU is about to run. */
    bool is_expected = tracee->status.state == 'R' && tracer->runnable_count <= MANY_THREADS / 2;
    return tracer->tracees.count > MANY_THREADS && !is_expected &&
           idle >= (tracer->has_many_active ? IDLE_TICKS_IF_MANY_ACTIVE : IDLE_TICKS);
}

/* Whether ticks can skip the thread until its turn among the idle ones, or its next stop. */
static bool can_unwatch(const struct tracer *tracer, const struct tracee *tracee)
{
    return tracer->tracees.count > MANY_THREADS && tracee->status.state != 'R' &&
           tracer->tick - tracee->poll.active_at >= IDLE_TICKS &&
           (!tracer->recorder->options->wall || tracee->wait.is_open);
}

/* Iterating over thousands of idle threads at each tick would hold the busy ones' CPUs too long. */
static sp_error *choose_watched(struct tracer *tracer, bool is_new_second)
{
    for (size_t i = tracer->watched.count; i-- > 0;) {
        const struct tracee *tracee = keyed_find(&tracer->tracees, tracer->watched.items[i]);
        if (!tracee || can_unwatch(tracer, tracee))
            keyed_remove(&tracer->watched, &tracer->watched.items[i]);
    }
    if (is_new_second || tracer->tracees.count <= MANY_THREADS)
        vec_each (tracee, &tracer->tracees)
            TRY(tracer_watch(tracer, tracee->tid));
    return NULL;
}

static struct tracee *watched_at(const struct tracer *tracer, size_t position)
{
    return keyed_find(&tracer->tracees, tracer->watched.items[position % tracer->watched.count]);
}

/* A process's CPU clock reveals cheaply that a thread has run which was not polled. */
static int64_t unexplained_cpu(struct tracer *tracer)
{
    int64_t unexplained = 0;
    vec_each (process, &tracer->processes) {
        int64_t before = process->cpu_ns;
        if (process->thread_count <= MANY_THREADS ||
            !process_cpu_time(process->pid, &process->cpu_ns))
            continue;
        process->explained_ns = before ? MIN(process->explained_ns - (process->cpu_ns - before),
                                             tracer->schedule.period)
                                       : 0;
        unexplained += MAX(-process->explained_ns, 0);
    }
    return unexplained;
}

static sp_error *poll_idle(struct tracer *tracer)
{
    size_t count = tracer->tracees.count, polls = 0;
    int64_t missing = unexplained_cpu(tracer), seen = tracer->seen_cpu_ns;
    bool searches = missing > UNEXPLAINED_CPU_NS;
    for (size_t i = 0; i < count && (searches || polls < IDLE_POLLS_PER_TICK); i++) {
        struct tracee *tracee = &tracer->tracees.items[tracer->next_idle++ % count];
        if (!is_idle(tracer, tracee))
            continue;
        polls++;
        TRY(poll_thread(tracer, tracee, true, false));
        if (!can_unwatch(tracer, tracee))
            TRY(tracer_watch(tracer, tracee->tid));
        searches &= missing - (tracer->seen_cpu_ns - seen) > UNEXPLAINED_CPU_NS;
    }
    /* The rest was used by threads that have exited, or after they were polled. */
    if (searches)
        vec_each (process, &tracer->processes)
            process->explained_ns = MAX(process->explained_ns, 0);
    return NULL;
}

/* Samples the waits that polling has left, once the CPUs are released. */
static sp_error *sample_wait(struct tracer *tracer, struct tracee *tracee, bool is_prompt)
{
    bool was_running = tracee->poll.active_at == tracer->tick &&
                       (tracee->status.state == 'R' || tracee->status.state == 't' ||
                        tracee->request.tick == tracer->tick);
    if (tracee->state == TRACEE_EXITING || was_running || tracee->resumed.at_sample ||
        tracee->wait.is_open)
        return waits_rename(tracer, tracee);
    /* An uninterruptible wait delays a requested stop. */
    if (!tracee_read_status(tracee) || strchr("RZ", tracee->status.state) ||
        (tracee->interrupt && tracee->status.state != 'D'))
        return NULL;
    return waits_sample(tracer, tracee, is_prompt, &(bool){false});
}

/* A thread that has not run since its wait was sampled has held its locks throughout. */
static sp_error *find_waiting_holders(struct tracer *tracer)
{
    struct futexes *futexes = &tracer->offcpu_sampler.reader.futexes;
    vec_each (lock, &futexes->locks) {
        TRY(futexes_post_reading(futexes, lock, tracer->recorder));
        struct tracee *holder = keyed_find(&tracer->tracees, lock->state.holder);
        if (holder && holder->wait.is_open && !tracee_has_run(holder))
            tracee_add_held_lock(holder, lock);
    }
    return NULL;
}

/* An idle thread that holds a contended lock must not wait for its turn to be polled. */
static sp_error *watch_holders(struct tracer *tracer)
{
    struct futexes *futexes = &tracer->offcpu_sampler.reader.futexes;
    futexes_expire(futexes, monotonic_ns());
    vec_each (lock, &futexes->locks) {
        uint32_t tid = futex_read_holder(futexes, lock->pid, lock->waiter, &lock->wait_target);
        struct tracee *holder = keyed_find(&tracer->tracees, tid);
        if (!holder || !is_idle(tracer, holder))
            continue;
        holder->poll.active_at = tracer->tick - 2; /* active, but not at the previous tick */
        TRY(tracer_watch(tracer, tid));
    }
    return NULL;
}

/* Reading a status is slow, so do it before the tick, while the threads can still run. */
static void prefetch_status(struct tracer *tracer, int64_t due)
{
    for (size_t i = 0; i < tracer->watched.count && monotonic_ns() < due; i++) {
        struct tracee *tracee = watched_at(tracer, i);
        if (tracee->resumed.at_sample && tracee_read_status(tracee) && tracee->status.state == 'R')
            tracee->poll.prefetched_for = tracer->tick;
    }
}

sp_error *tracer_run_tick(struct tracer *tracer, int64_t tick)
{
    const struct schedule *schedule = &tracer->schedule;
    tracer->skipped_ticks = MIN(tick - tracer->tick - 1, NS_PER_S / schedule->period);
    bool is_late = tracer->skipped_ticks > 0,
         is_new_second = schedule_time(schedule, tick) / NS_PER_S !=
                         schedule_time(schedule, tracer->tick) / NS_PER_S;
    tracer->tick = tick;
    tracer->interrupted.count = 0;
    if (tracer->awaits_exec)
        return NULL;
    preemptors_note_wakeup(&tracer->preemptors, tick);
    waits_note_punctuality(tracer);
    TRY(choose_watched(tracer, is_new_second));
    prefetch_status(tracer, schedule_time(schedule, tick));
    preemptors_await(&tracer->preemptors, tick);
    TRY(watch_holders(tracer));
    /* Start at a random thread, since the hold may end before all are polled. */
    size_t first = (size_t)hash_int((uint64_t)tick) >> 1, active = 0, runnable = 0;
    for (size_t i = 0; i < tracer->watched.count; i++) {
        struct tracee *tracee = watched_at(tracer, first + i);
        runnable += tracee->status.state == 'R';
        if (is_idle(tracer, tracee))
            continue;
        active++;
        TRY(poll_thread(tracer, tracee, false, is_late));
    }
    preemptors_release(&tracer->preemptors, tick);
    tracer->runnable_count = runnable;
    if (active > MANY_THREADS || is_new_second)
        tracer->has_many_active = active > MANY_THREADS;
    if (active < tracer->tracees.count)
        TRY(poll_idle(tracer));
    for (size_t i = 0; i < tracer->watched.count && tracer->recorder->options->wall; i++) {
        struct tracee *tracee = watched_at(tracer, i);
        bool is_fair = tracee->poll.active_at == tick && tracee->cause != UNSAMPLED_MANY_THREADS;
        TRY(sample_wait(tracer, tracee, tracer->preemptors.home_is_prompt && is_fair));
        if (is_new_second && !tracee->deferred_sample)
            TRY(tracee_flush_wait(tracer->recorder, tracee));
    }
    return find_waiting_holders(tracer);
}
