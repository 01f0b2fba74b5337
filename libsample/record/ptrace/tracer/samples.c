#include "samples.h"

#include "memory.h"
#include "waits.h"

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

/* Adds the labels to a sample whose stack has been read. */
static sp_error *label_sample(struct tracer *tracer, struct tracee *tracee, struct event *event)
{
    struct offcpu_sampler *sampler = &tracer->offcpu_sampler;
    struct futexes *futexes = &sampler->reader.futexes;
    memcpy(tracee->held_locks, event->sample.held, sizeof tracee->held_locks);
    vec_each (lock, &futexes->locks)
        if ((lock->pid == tracee->pid || lock->wait_target.kind == WAIT_SHARED_FUTEX) &&
            futex_read_holder(futexes, lock->pid, lock->waiter, &lock->wait_target) == tracee->tid)
            tracee_add_held_lock(tracee, lock);
    text_truncate(&tracee->call_labels, 0);
    return event->sample.in_system_call
               ? label_call(&sampler->namer, &sampler->reader.operands, &tracee->call_labels)
               : NULL;
}

/* The mappings come first, as they may reveal an interpreter. */
static sp_error *complete_stopped_sample(struct tracer *tracer, struct tracee *tracee,
                                         struct event *event)
{
    TRY(tracer_update_mappings(tracer, tracee, event));
    TRY(python_read(&tracer->offcpu_sampler.reader.python, event));
    return label_sample(tracer, tracee, event);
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
    struct event event = {.pid = tracee->pid, .tid = tracee->tid, .sample = sample};
    read_stopped(&tracer->offcpu_sampler.reader, &stop->thread, &chain, &event);
    TRY(complete_stopped_sample(tracer, tracee, &event));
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
    enum activity_at_tick activity = tracee->request.activity;
    /* If threads wake each other every few microseconds, only their CPU times reveal idleness. */
    bool was_idle_in_call =
        stopped->in_call &&
        ((activity ? activity == ACTIVITY_OFF_CPU
                   : has_just_woken(tracer, tracee) || was_blocked) ||
         !tracee->request.is_preempted || tracee_is_oversampled(tracer->recorder, tracee));
    bool was_queued = activity != ACTIVITY_RUNNING && was_waiting_at_tick(tracer, tracee, queued);
    bool was_on_cpu = !was_idle_in_call && !was_queued;
    /* Beside perf, such a sample is checked against perf's own. Without, it is left unlabelled. */
    enum fault_evidence fault = stopped->in_call ? FAULT_NONE : stopped_fault_evidence(stopped);
    struct sample_event sample = {.in_system_call = stopped->in_call || fault == FAULT_SEEN ||
                                                    (fault && tracer->is_beside_perf),
                                  .may_be_in_user_space = fault == FAULT_POSSIBLE};
    /* A long system call delays the stop, and is charged for all ticks in between. */
    int64_t delay_ns = tracee->latest.on_cpu_ns - at_tick.on_cpu_ns;
    sample.count = delay_ns / period;
    /* A stop longer than the shortest gap between ticks loses ticks, not weight. */
    int64_t lost = MIN(tracee->request.lost_ns, tracer->schedule.min_gap);
    sample.weight =
        sample.count * period + (was_on_cpu ? period - lost + MIN(delay_ns, STOPPING_NS) : 0);
    sample.count += was_on_cpu;
    tracer->ticks_sampled += sample.count;
    bool wall = tracer->recorder->options->wall;
    if (wall && activity == ACTIVITY_OFF_CPU && stopped->in_call && !was_queued && !sample.count)
        TRY(waits_sample_ended(tracer, tracee, stopped));
    else if (tracer->reports_waits && stopped->in_call && !sample.count)
        TRY(waits_report_off_cpu(tracer, tracee, stopped, was_queued));
    else if ((sample.count || wall) && (sample.in_system_call || !tracer->is_beside_perf))
        TRY(post_stack(tracer, tracee, stop, sample));
    if (!stopped->in_call)
        count_preemptions(tracer, tracee);
    if (!wall || !tracee->resumed.at_sample)
        return NULL;
    int64_t stopped_ns = was_blocked || stop->was_in_wait
                             ? 0
                             : time_stopped(tracee, at_tick, stopped->in_call && !was_on_cpu);
    tracee->stopped_ns += stopped_ns;
    /* A tick finds only some of the short delays after a wake-up. */
    bool stands_for_others = was_queued && stopped->in_call && activity == ACTIVITY_OFF_CPU;
    return tracee_post_runnable(tracer->recorder, tracee,
                                MAX(queued + stopped_ns, stands_for_others ? period : 0));
}

sp_error *sample_before_wait(struct tracer *tracer, struct tracee *tracee, bool *is_read)
{
    struct event event = {.pid = tracee->pid, .tid = tracee->tid};
    *is_read = wait_read(&tracer->offcpu_sampler.reader, &event) && !tracee_has_run(tracee);
    if (!*is_read)
        return NULL;
    event.sample = (struct sample_event){
        .count = 1, .weight = tracer->schedule.period, .in_system_call = true};
    event.wait = (struct wait_event){0};
    tracer->ticks_sampled++;
    TRY(tracer_update_mappings(tracer, tracee, &event));
    TRY(label_sample(tracer, tracee, &event));
    return tracee_post_sample(tracer->recorder, tracee, &event);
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
    if (!tracer->is_sampling || tracer->only_follows || replaces_memory(&entry->call))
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
        .pid = tracee->pid,
        .tid = tracee->tid,
        .sample = {.count = count, .weight = count * period, .in_system_call = true}};
    read_stopped(&tracer->offcpu_sampler.reader, entry, &chain, &event);
    TRY(complete_stopped_sample(tracer, tracee, &event));
    return tracee_post_sample(tracer->recorder, tracee, &event);
}
