#include "waits.h"

#include "link_register.h"
#include "memory.h"

/* The tracer's recent record of missed ticks covers about this many. */
enum { PUNCTUALITY_TICKS = 64, MAX_MISSED_IN_A_ROW = 8 };

/* Rereads the thread's scheduling only if it has run. */
static struct wait_tally tally_now(struct tracee *tracee)
{
    struct wait_meter *meter = &tracee->meter;
    if (meter->read_after.slices != tracee->latest.slices ||
        meter->read_after.on_cpu_ns != tracee->latest.on_cpu_ns) {
        meter->scheduling = (struct scheduling){.ran_at = -1, .blocks = tracee->latest.slices};
        tracee_read_scheduling(tracee, &meter->scheduling);
    }
    meter->read_after = tracee->latest;
    return (struct wait_tally){meter->scheduling.blocks - meter->stops,
                               monotonic_ns() - tracee_active_since(tracee, (struct run_times){0}) -
                                   meter->stopped_ns};
}

void waits_note_tick(const struct tracer *tracer, struct tracee *tracee)
{
    struct wait_meter *meter = &tracee->meter;
    meter->at_previous_tick = meter->at_tick;
    meter->at_tick = (struct wait_tally){0};
    if (tracer->tick >= tracee->poll.switches_often_until)
        return;
    meter->at_tick = tally_now(tracee);
    meter->has_blocked = meter->at_tick.waits > meter->known_waits;
    meter->known_waits = meter->at_tick.waits;
}

enum activity_at_tick waits_judge_activity(struct tracer *tracer, struct tracee *tracee)
{
    int64_t left_at = tracee->meter.scheduling.ran_at;
    /* Preemptions make a thread switch often too, but they are no waits. */
    bool may_wait = tracee->meter.has_blocked || tracee->wait.last_tick == tracer->tick - 1;
    if (tracer->tick >= tracee->poll.switches_often_until || left_at < 0 || !may_wait)
        return ACTIVITY_UNKNOWN;
    int64_t due = preemptors_tick_on_cpu(&tracer->preemptors, tracee->status.cpu, tracer->tick);
    tracee->meter.age_ns = due && left_at ? MAX(due - left_at, 0) : 0;
    /* One that is blocked again may also have woken after the tick. Its CPU time decides. */
    bool may_have_woken = tracee->status.state != 'R' && tracee_unsampled_ns(tracee) <= 0;
    return !due                                ? ACTIVITY_UNKNOWN
           : left_at >= due && !may_have_woken ? ACTIVITY_RUNNING
                                               : ACTIVITY_OFF_CPU;
}

/* A wait stands for as many as a tick would have missed. Its length is only partly known; the rest
 * is taken from the mean of the thread's waits between the ticks around it. */
static float count_waits(const struct tracer *tracer, struct tracee *tracee)
{
    const struct open_wait *wait = &tracee->wait;
    int64_t confirmed = schedule_time(&tracer->schedule, wait->last_tick) -
                        schedule_time(&tracer->schedule, wait->first_tick);
    if (!wait->before.slept_ns)
        return 1;
    struct wait_tally after = tally_now(tracee);
    int64_t mean = (after.slept_ns - wait->before.slept_ns - confirmed) /
                   MAX(after.waits - wait->before.waits, 1);
    int64_t length = confirmed + MAX(MAX(mean, wait->age_ns + mean / 2), MIN_WAIT_NS);
    double missed = 1 - schedule_chance(&tracer->schedule, length);
    double estimate = 1 / (1 - missed) + missed / (1 - missed) * tracer->missed_per_tick;
    /* All estimates together stay within the kernel's count. */
    return (float)MAX(MIN(estimate, (double)after.waits - tracee->meter.counted), 0.0);
}

void waits_note_punctuality(struct tracer *tracer)
{
    tracer->missed_ticks += tracer->skipped_ticks + !tracer->preemptors.home_is_prompt;
    if (!tracer->preemptors.home_is_prompt)
        return;
    /* A long stall says nothing about the waits after it. */
    tracer->missed_per_tick +=
        ((double)MIN(tracer->missed_ticks, MAX_MISSED_IN_A_ROW) - tracer->missed_per_tick) /
        PUNCTUALITY_TICKS;
    tracer->missed_ticks = 0;
}

/* A wait that a prompt tick found also stands for those at the ticks that the tracer missed. */
static sp_error *close_wait(struct tracer *tracer, struct tracee *tracee)
{
    struct open_wait *wait = &tracee->wait;
    bool is_counted = wait->count > 0;
    if (is_counted)
        tracee->meter.counted += wait->count = count_waits(tracer, tracee);
    if (is_counted && wait->before.slept_ns && wait->was_prompt)
        wait->since -= (int64_t)(tracer->missed_per_tick * (double)tracer->schedule.period);
    TRY(tracee_flush_wait(tracer->recorder, tracee));
    wait->is_open = false;
    return NULL;
}

/* A thread that has had exactly one CPU slice waited for it at its last sampled stack. */
sp_error *waits_end(struct tracer *tracer, struct tracee *tracee, struct run_times before)
{
    struct open_wait *wait = &tracee->wait;
    int64_t queued = tracee->latest.runnable_ns - before.runnable_ns;
    int64_t known_slices = wait->is_open ? before.slices : tracee->resumed.times.slices;
    bool had_one_slice = tracee->latest.slices == known_slices + 1;
    if (!wait->is_open) {
        bool is_placed =
            tracee->resumed.at_sample && had_one_slice && tracee->latest.slices > before.slices;
        return is_placed && tracer->recorder->options->wall
                   ? tracee_post_runnable(tracer->recorder, tracee, queued)
                   : NULL;
    }
    /* The run-queue delay after the wake-up was counted as sleep so far. */
    queued =
        had_one_slice && wait->source != STACK_MISSING ? MIN(queued, wait->until - wait->since) : 0;
    wait->until -= queued;
    TRY(close_wait(tracer, tracee));
    return tracee_post_runnable(tracer->recorder, tracee, queued);
}

static bool stops_for_link_register(const struct tracer *tracer, struct tracee *tracee,
                                    const struct event *sample)
{
    return sample->capture.source == STACK_CAPTURED && tracee->tracing.position == CALLS_UNTRACED &&
           sample->sample.state == STATE_SLEEPING && !tracee->interrupt &&
           link_register_is_needed(tracee->tid, sample->capture.registers.pc) &&
           link_register_may_stop(&tracer->offcpu_sampler.reader.operands.call) &&
           tracee_retrace(tracee);
}

/* A wait found at a prompt tick represents a whole period. A late tick is biased, as the tracer may
 * have got its CPU only because the thread blocked, so the wait counts only from then on. */
static sp_error *open_wait(struct tracer *tracer, struct tracee *tracee, struct event *event,
                           int64_t tick, bool is_prompt)
{
    const struct schedule *schedule = &tracer->schedule;
    struct offcpu_sampler *sampler = &tracer->offcpu_sampler;
    int64_t now = (int64_t)event->time;
    TRY(tracee_post_deferred(tracer->recorder, tracee, NULL));
    TRY(offcpu_describe(sampler, &sampler->reader.operands, event, &tracee->call_labels));
    /* The thread is only waiting for the tracer to handle its stop. */
    if (tracee->status.state == 't' && tracee->state != TRACEE_SUSPENDED) {
        event->sample.state = STATE_RUNNABLE;
        event->wait.wait_target = (struct wait_target){0};
    }
    if (event->capture.source == STACK_CAPTURED)
        TRY(tracer_update_mappings(tracer, tracee, event));
    memcpy(tracee->held_locks, event->sample.held, sizeof tracee->held_locks);
    event->wait.margin_ns = (uint32_t)(schedule->period * (1 + tracer->skipped_ticks));
    event->wait.continues = tracee->tracing.repeats_wait;
    tracee->wait = (struct open_wait){
        .is_open = true,
        .was_prompt = is_prompt,
        .state = event->sample.state,
        .source = event->capture.source == STACK_CAPTURED ? STACK_REPEATED : STACK_MISSING,
        .cause = event->capture.cause,
        .since = is_prompt ? schedule_edge(schedule, tick - 1) : now,
        .until = is_prompt ? schedule_edge(schedule, tick) : now,
        .before = tracee->meter.at_previous_tick,
        .age_ns = tracee->meter.age_ns,
        .first_tick = tick,
        .last_tick = tick,
        .rename_at = tick_to_rename(sampler, tick, tick),
        .count = !event->wait.continues && event->sample.state != STATE_RUNNABLE,
        .wait_target = event->wait.wait_target};
    return NULL;
}

/* A stopped thread, or one in a traced call, cannot move on while it is read. */
static void read_in_call(struct tracer *tracer, const struct stopped *thread,
                         struct chain_buffer *chain, struct event *event)
{
    struct wait_reader *reader = &tracer->offcpu_sampler.reader;
    read_stopped(reader, thread, chain, event);
    event->time = (uint64_t)monotonic_ns();
    succeeded(wait_decode(&reader->futexes, thread->pid, thread->tid, &thread->call,
                          &event->wait.wait_target));
    succeeded(python_read(&reader->python, event));
}

/* perf's switch records show which wait or preemption this is, if any, and how long it is. */
static sp_error *post_beside_perf(struct tracer *tracer, struct tracee *tracee, struct event *event,
                                  int64_t since)
{
    struct offcpu_sampler *sampler = &tracer->offcpu_sampler;
    TRY(offcpu_describe(sampler, &sampler->reader.operands, event, &tracee->call_labels));
    event->kind = EVENT_OFFCPU_SAMPLE;
    event->sample.metric = sampler->reader.metric;
    event->sample.weight =
        (int64_t)((1 + tracer->missed_per_tick) * (double)tracer->schedule.period);
    event->sample.is_from_tracer = true;
    event->wait.read_at = (uint64_t)since;
    event->wait.tick = (uint64_t)schedule_time(&tracer->schedule, tracee->request.tick);
    return recorder_post(tracer->recorder, event);
}

sp_error *waits_report_off_cpu(struct tracer *tracer, struct tracee *tracee,
                               const struct stopped *thread, bool was_queued)
{
    struct chain_buffer chain;
    struct event event = {.pid = tracee->pid, .tid = tracee->tid};
    read_in_call(tracer, thread, &chain, &event);
    wait_set_state(&event, &tracer->offcpu_sampler.reader.operands, &tracee->status);
    event.sample.state = was_queued ? STATE_RUNNABLE : event.sample.state;
    event.wait.has_ended = !was_queued;
    event.time = (uint64_t)tracee->request.at;
    return post_beside_perf(tracer, tracee, &event, tracee->request.at);
}

sp_error *waits_sample(struct tracer *tracer, struct tracee *tracee, bool is_prompt, bool *is_read)
{
    struct chain_buffer chain;
    struct event event = {.pid = tracee->pid, .tid = tracee->tid};
    int64_t began_at = monotonic_ns();
    *is_read = true;
    if (tracee->tracing.position == INSIDE_CALL && tracee->state != TRACEE_SUSPENDED &&
        tracee->status.state != 't' && !tracee->tracing.entry.is_32_bit)
        read_in_call(tracer, &tracee->tracing.entry, &chain, &event);
    else /* if the thread has run since the tick, this is a different wait */
        *is_read = wait_read(&tracer->offcpu_sampler.reader, &event) &&
                   (tracee->interrupt || !tracee_has_run(tracee));
    if (!*is_read)
        return NULL;
    wait_set_state(&event, &tracer->offcpu_sampler.reader.operands, &tracee->status);
    if (tracer->is_beside_perf)
        return post_beside_perf(tracer, tracee, &event, began_at);
    TRY(open_wait(tracer, tracee, &event, tracer->tick, is_prompt));
    return stops_for_link_register(tracer, tracee, &event)
               ? allocated(tracee->deferred_sample = event_copy(&event))
               : tracee_post_offcpu(tracer->recorder, tracee, &event);
}

sp_error *waits_sample_ended(struct tracer *tracer, struct tracee *tracee,
                             const struct stopped *thread)
{
    struct chain_buffer chain;
    struct event event = {.pid = tracee->pid, .tid = tracee->tid};
    read_in_call(tracer, thread, &chain, &event);
    wait_set_state(&event, &tracer->offcpu_sampler.reader.operands, &tracee->status);
    TRY(open_wait(tracer, tracee, &event, tracee->request.tick, true));
    tracee->resumed.at_sample = event.capture.source == STACK_CAPTURED;
    TRY(tracee_post_offcpu(tracer->recorder, tracee, &event));
    /* The stop itself is charged separately. */
    tracee->wait.until = MAX(tracee->wait.until - tracee->request.lost_ns, tracee->wait.since);
    return close_wait(tracer, tracee);
}

sp_error *waits_rename(struct tracer *tracer, struct tracee *tracee)
{
    struct offcpu_sampler *sampler = &tracer->offcpu_sampler;
    struct open_wait *wait = &tracee->wait;
    struct event event = {.pid = tracee->pid, .tid = tracee->tid};
    if (!wait->is_open || !wait->rename_at || tracer->tick < wait->rename_at)
        return NULL;
    wait->rename_at = 0;
    if (!wait_read(&sampler->reader, &event) || tracee_has_run(tracee))
        return NULL;
    TRY(offcpu_describe(sampler, &sampler->reader.operands, &event, &tracee->call_labels));
    wait->rename_at = tick_to_rename(sampler, wait->first_tick, tracer->tick);
    return NULL;
}
