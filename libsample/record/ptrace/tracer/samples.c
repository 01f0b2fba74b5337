#include "samples.h"

#include "memory.h"

#include <sys/syscall.h>

/* The time from the tracer preempting a thread to the start of its tick. */
#define WAKING_NS (20 * NS_PER_US)
/* The most CPU time that a thread needs to reach a stop. */
#define STOPPING_NS (40 * NS_PER_US)
/* Reading the preemption count is slow, so it is tracked only this long after a stop in a call. */
enum { PREEMPTIONS_COUNTED_TICKS = 256 };

/* A thread that was already waiting for a CPU is stopped where it was preempted, or woke. */
static bool was_waiting_at_tick(const struct tracer *tracer, const struct tracee *tracee,
                                int64_t queued)
{
    int64_t stopped_at =
        monotonic_ns() - (tracer->tick < tracee->poll.contended_until ? tracer->queued_ns : 0);
    int64_t moment = tracee->request.is_preempted
                         ? schedule_time(&tracer->schedule, tracee->poll.active_at)
                         : tracee->request.tick_began_at - WAKING_NS;
    return stopped_at - queued < moment;
}

static void count_preemptions(const struct tracer *tracer, struct tracee *tracee)
{
    if (tracer->tick < tracee->sampler.counts_until)
        tracee->sampler.preemptions =
            (int64_t)task_status_field(tracee->tid, "nonvoluntary_ctxt_switches", 10);
}

/* The tracer's timer interrupt also wakes a thread whose sleep is about to end, which then stops as
 * it leaves the call. Only the preemption count distinguishes it from one busy in the kernel. */
static bool has_just_woken(const struct tracer *tracer, struct tracee *tracee)
{
    bool was_counting = tracer->tick < tracee->sampler.counts_until;
    int64_t before = tracee->sampler.preemptions;
    tracee->sampler.counts_until = tracer->tick + PREEMPTIONS_COUNTED_TICKS;
    count_preemptions(tracer, tracee);
    return !was_counting || tracee->sampler.preemptions == before;
}

static sp_error *read_sample(struct tracer *tracer, struct tracee *tracee,
                             const struct stopped *thread, struct chain_buffer *chain,
                             struct event *event)
{
    struct futexes *futexes = &tracer->offcpu_sampler.wait_decoder.futexes;
    memset(tracee->held_locks, 0, sizeof tracee->held_locks);
    vec_each (lock, &futexes->locks)
        if ((lock->pid == tracee->pid || lock->wait_target.kind == WAIT_SHARED_FUTEX) &&
            futex_read_holder(futexes, lock->pid, lock->waiter, &lock->wait_target) == tracee->tid)
            tracee_add_held_lock(tracee, lock);
    event->capture.wants_unwind = true;
    event->capture.has_registers = stopped_registers(thread, &event->capture.registers);
    event->capture.ip = event->capture.registers.pc;
    read_sample_memory(tracee->tid, tracer->offcpu_sampler.buffer,
                       tracer->offcpu_sampler.buffer_size, chain, event);
    return tracer_update_mappings(tracer, tracee, event);
}

/* A thread on another CPU than the tracer's need not wait while its sample is posted. */
static void resume_early(const struct tracer *tracer, struct tracee *tracee,
                         const struct stop *stop)
{
    if (stop->thread.kind != STOP_ON_REQUEST || stop->is_group_stop || stop->thread.in_call ||
        !tracee->resumed.at_sample || (int)tracee->status.cpu == tracer->preemptors.home)
        return;
    tracee->resumed.early_at = monotonic_ns();
    tracee_resume(tracee, 0);
}

static sp_error *post_stack(struct tracer *tracer, struct tracee *tracee, const struct stop *stop,
                            struct sample_event sample)
{
    struct chain_buffer chain;
    struct event event = {.sample = sample};
    TRY(read_sample(tracer, tracee, &stop->thread, &chain, &event));
    tracee->resumed.at_sample = event.capture.source == STACK_CAPTURED;
    resume_early(tracer, tracee, stop);
    return tracee_post_sample(tracer->recorder, tracee, &event);
}

/* Time in a stop counts as runnable. The kernel does not time stops, but if the thread has not
 * slept since the previous one, this stop is the time that schedstat does not account for. */
static int64_t time_stopped(const struct tracee *tracee, struct run_times at_tick,
                            bool may_have_slept)
{
    int64_t now = tracee->resumed.early_at ?: monotonic_ns(), limit = now - tracee->request.at;
    if (may_have_slept || tracee->latest.slices != tracee->resumed.times.slices + 2)
        return MAX(limit - tracee_active_since(tracee, at_tick), 0);
    return MAX(
        MIN(now - tracee->resumed.at - tracee_active_since(tracee, tracee->resumed.times), limit),
        0);
}

sp_error *sample_at_stop(struct tracer *tracer, struct tracee *tracee, const struct stop *stop)
{
    const struct stopped *stopped = &stop->thread;
    struct run_times at_tick = stop->before;
    /* The thread had just gone to sleep. */
    bool was_blocked =
        stopped->kind != STOP_AT_EVENT && stopped->in_call && is_interruption(stopped->result);
    int64_t period = tracer->schedule.period,
            queued = tracee->latest.runnable_ns - at_tick.runnable_ns;
    struct sample_event sample = {.in_system_call = stopped->in_call};
    /* If threads wake each other every few microseconds, only their CPU times reveal idleness. */
    bool was_idle_in_call =
        sample.in_system_call && (has_just_woken(tracer, tracee) || !tracee->request.is_preempted ||
                                  tracee_is_oversampled(tracer->recorder, tracee));
    bool was_on_cpu =
        !was_idle_in_call && !was_blocked && !was_waiting_at_tick(tracer, tracee, queued);
    /* A long system call delays the stop, and is charged for all ticks in between. */
    int64_t delay_ns = tracee->latest.on_cpu_ns - at_tick.on_cpu_ns;
    sample.count = delay_ns / period;
    /* A stop longer than the shortest gap between ticks loses ticks, not weight. */
    int64_t lost = MIN(tracee->request.lost_ns, tracer->schedule.min_gap);
    sample.weight =
        sample.count * period + (was_on_cpu ? period - lost + MIN(delay_ns, STOPPING_NS) : 0);
    sample.count += was_on_cpu;
    tracer->ticks_sampled += sample.count;
    if (sample.count || tracer->recorder->options->wall)
        TRY(post_stack(tracer, tracee, stop, sample));
    if (!sample.in_system_call)
        count_preemptions(tracer, tracee);
    if (!tracer->recorder->options->wall || !tracee->resumed.at_sample)
        return NULL;
    int64_t stopped_ns = was_blocked || stop->was_in_wait
                             ? 0
                             : time_stopped(tracee, at_tick, sample.in_system_call && !was_on_cpu);
    tracee->stopped_ns += stopped_ns;
    return tracee_post_runnable(tracer->recorder, tracee, queued + stopped_ns);
}

static bool replaces_memory(const struct system_call *call)
{
    return call->number == SYS_execve || call->number == SYS_execveat || call->number == SYS_exit ||
           call->number == SYS_exit_group;
}

/* The sampling interval is randomized, to avoid aliasing with a series of calls. */
sp_error *sample_inside_call(struct tracer *tracer, struct tracee *tracee)
{
    struct cpu_sampler *sampler = &tracee->sampler;
    const struct stopped *entry = &tracee->tracing.entry;
    int64_t period = tracer->schedule.period,
            used = MAX(tracee->latest.on_cpu_ns - sampler->counted_ns, 0);
    sampler->counted_ns += used;
    if (!tracer->is_sampling || replaces_memory(&entry->call))
        return NULL;
    int64_t count = 0;
    for (sampler->until_next_ns -= used; sampler->until_next_ns < 0; count++)
        sampler->until_next_ns +=
            (int64_t)((0.5 + random_fraction(&tracer->random)) * (double)period);
    if (!count || !tracee_read_status(tracee))
        return NULL;
    tracer->ticks_sampled += count;
    struct chain_buffer chain;
    struct event event = {
        .sample = {.count = count, .weight = count * period, .in_system_call = true}};
    TRY(read_sample(tracer, tracee, entry, &chain, &event));
    return tracee_post_sample(tracer->recorder, tracee, &event);
}
