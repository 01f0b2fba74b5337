#include "samples.h"

#include "memory.h"

#include <sys/syscall.h>

/* From taking a CPU to the start of a round. */
#define WAKING_NS (20 * NS_PER_US)
/* The most CPU time that a thread needs to come to a stop. */
#define STOPPING_NS (40 * NS_PER_US)
enum { PREEMPTIONS_COUNTED_TICKS = 256 };

/* A thread that was already waiting for a CPU stands where it was preempted, or where it woke. */
static bool was_waiting_at_tick(const struct tracer *tracer, const struct tracee *tracee,
                                int64_t queued)
{
    int64_t stopped_at =
        monotonic_ns() - (tracee_has_rivals(tracee, tracer->tick) ? tracer->queued_ns : 0);
    int64_t moment = tracee->is_held ? schedule_time(&tracer->holders.schedule, tracee->active_at)
                                     : tracee->woke_for_it_at - WAKING_NS;
    return stopped_at - queued < moment;
}

static void count_preemptions(const struct tracer *tracer, struct tracee *tracee)
{
    if (tracer->tick < tracee->counts_preemptions_until)
        tracee->preemptions =
            (int64_t)task_status_field(tracee->tid, "nonvoluntary_ctxt_switches", 10);
}

/*
 * Our own timer also wakes a thread whose sleep is about to end, which then stops on its way out of
 * the call. Only the count of preemptions tells it from one that we caught working in the kernel.
 */
static bool has_just_woken(const struct tracer *tracer, struct tracee *tracee)
{
    bool was_counting = tracer->tick < tracee->counts_preemptions_until;
    int64_t before = tracee->preemptions;
    tracee->counts_preemptions_until = tracer->tick + PREEMPTIONS_COUNTED_TICKS;
    count_preemptions(tracer, tracee);
    return !was_counting || tracee->preemptions == before;
}

static sp_error *read_sample(struct tracer *tracer, struct tracee *tracee,
                             const struct stopped *thread, struct chain_room *chain,
                             struct event *event)
{
    struct futexes *futexes = &tracer->looker.awaiting.futexes;
    memset(tracee->held, 0, sizeof tracee->held);
    vec_each (lock, &futexes->locks)
        if ((lock->pid == tracee->pid || lock->awaited.kind == WAIT_SHARED_FUTEX) &&
            futex_read_holder(futexes, lock->pid, lock->waiter, &lock->awaited) == tracee->tid)
            tracee_note_held(tracee, lock);
    event->capture.wants_unwind = true;
    event->capture.has_registers = stopped_registers(thread, &event->capture.registers);
    event->capture.ip = event->capture.registers.pc;
    read_sample_memory(tracee->tid, tracer->looker.buffer, tracer->looker.buffer_size, chain,
                       event);
    return tracer_update_mappings(tracer, tracee, event);
}

/* On a CPU of its own, it need not wait for what is left to do with its sample. */
static void resume_early(const struct tracer *tracer, struct tracee *tracee,
                         const struct stop *stop)
{
    if (stop->thread.kind != STOP_ON_REQUEST || stop->is_group_stop || stop->thread.in_call ||
        !tracee->is_at_last_stack || (int)tracee->status.cpu == tracer->holders.home)
        return;
    tracee->resumed_early_at = monotonic_ns();
    tracee_resume(tracee, 0);
}

static sp_error *post_stack(struct tracer *tracer, struct tracee *tracee, const struct stop *stop,
                            struct sample_event sample)
{
    struct chain_room chain;
    struct event event = {.sample = sample};
    TRY(read_sample(tracer, tracee, &stop->thread, &chain, &event));
    tracee->is_at_last_stack = event.capture.source == STACK_OWN;
    resume_early(tracer, tracee, stop);
    return tracee_post_sample(tracer->recorder, tracee, &event);
}

/*
 * While we hold a thread, it would rather be running. The kernel does not time a stop; but unless
 * the thread has slept since the last one, it is all that the other times leave over.
 */
static int64_t time_stopped(const struct tracee *tracee, struct run_times at_tick,
                            bool may_have_slept)
{
    int64_t now = tracee->resumed_early_at ? tracee->resumed_early_at : monotonic_ns(),
            most = now - tracee->interrupted_at;
    if (may_have_slept || tracee->latest.slices != tracee->at_resume.slices + 2)
        return MAX(most - tracee_active_since(tracee, at_tick), 0);
    return MAX(MIN(now - tracee->resumed_at - tracee_active_since(tracee, tracee->at_resume), most),
               0);
}

sp_error *sample_at_stop(struct tracer *tracer, struct tracee *tracee, const struct stop *stop)
{
    const struct stopped *stopped = &stop->thread;
    struct run_times at_tick = stop->before;
    /* It had just gone to sleep. */
    bool was_blocked =
        stopped->kind != STOP_AT_EVENT && stopped->in_call && is_interruption(stopped->result);
    int64_t period = tracer->holders.schedule.period,
            queued = tracee->latest.runnable_ns - at_tick.runnable_ns;
    struct sample_event sample = {.metric = tracer->recorder->sampling.metric_id,
                                  .in_system_call = stopped->in_call};
    /* Among threads that wake each other every few microseconds, only their CPU times tell. */
    bool was_idle_in_call =
        sample.in_system_call && (has_just_woken(tracer, tracee) || !tracee->is_held ||
                                  tracee_is_oversampled(tracer->recorder, tracee));
    bool was_on_cpu =
        !was_idle_in_call && !was_blocked && !was_waiting_at_tick(tracer, tracee, queued);
    /* A long system call puts the stop off, and the ticks that pass meanwhile are all its own. */
    int64_t on_the_way = tracee->latest.on_cpu_ns - at_tick.on_cpu_ns;
    sample.count = on_the_way / period;
    /* A stop that outlasts the shortest gap costs ticks instead of weight. */
    int64_t taken = MIN(tracee->taken_ns, tracer->holders.schedule.shortest_gap);
    sample.weight =
        sample.count * period + (was_on_cpu ? period - taken + MIN(on_the_way, STOPPING_NS) : 0);
    sample.count += was_on_cpu;
    tracer->ticks_sampled += sample.count;
    if (sample.count || tracer->recorder->options->wall)
        TRY(post_stack(tracer, tracee, stop, sample));
    if (!sample.in_system_call)
        count_preemptions(tracer, tracee);
    if (!tracer->recorder->options->wall || !tracee->is_at_last_stack)
        return NULL;
    int64_t stopped_ns = was_blocked || stop->was_in_wait
                             ? 0
                             : time_stopped(tracee, at_tick, sample.in_system_call && !was_on_cpu);
    tracee->stopped_ns += stopped_ns;
    return tracee_post_runnable(tracer->recorder, tracee, tracer->looker.wall_metric,
                                queued + stopped_ns);
}

static bool replaces_memory(const struct system_call *call)
{
    return call->number == SYS_execve || call->number == SYS_execveat || call->number == SYS_exit ||
           call->number == SYS_exit_group;
}

/* The distance between samples varies, so that they do not keep step with a series of calls. */
sp_error *sample_inside_call(struct tracer *tracer, struct tracee *tracee)
{
    struct call_sampler *sampler = &tracee->call_sampler;
    const struct stopped *entry = &tracee->tracing.entry;
    int64_t period = tracer->holders.schedule.period,
            used = MAX(tracee->latest.on_cpu_ns - sampler->counted_ns, 0);
    sampler->counted_ns += used;
    if (!tracer->is_sampling || replaces_memory(&entry->call))
        return NULL;
    struct sample_event sample = {.metric = tracer->recorder->sampling.metric_id,
                                  .in_system_call = true};
    for (sampler->until_sample_ns -= used; sampler->until_sample_ns < 0; sample.count++)
        sampler->until_sample_ns +=
            (int64_t)((0.5 + random_fraction(&tracer->random)) * (double)period);
    if (!sample.count || !tracee_read_status(tracee))
        return NULL;
    sample.weight = sample.count * period;
    tracer->ticks_sampled += sample.count;
    struct chain_room chain;
    struct event event = {.sample = sample};
    TRY(read_sample(tracer, tracee, entry, &chain, &event));
    return tracee_post_sample(tracer->recorder, tracee, &event);
}

static sp_error *post_own_cost(struct tracer *tracer, struct tracee *tracee, uint32_t metric,
                               enum thread_state state, int64_t *amount)
{
    struct event event = {.sample = {.weight = *amount, .metric = metric, .state = state},
                          .capture = {.source = STACK_UNSEEN, .cause = UNSEEN_TRACING}};
    *amount = 0;
    return event.sample.weight ? tracee_post_sample(tracer->recorder, tracee, &event) : NULL;
}

sp_error *sample_tracing_cost(struct tracer *tracer, struct tracee *tracee)
{
    struct call_tracing *tracing = &tracee->tracing;
    TRY(post_own_cost(tracer, tracee, tracer->recorder->sampling.metric_id, STATE_RUNNING,
                      &tracing->own_cpu_ns));
    return tracer->recorder->options->wall
               ? post_own_cost(tracer, tracee, tracer->looker.wall_metric, STATE_RUNNABLE,
                               &tracing->own_delay_ns)
               : NULL;
}
