#include "tracer.h"

#include "libsample/record/synthesize.h"

enum { MAX_STATUS_FDS = 64 }; /* `stat` is read less often than `schedstat`, so few are cached */
/* gdb's child makes about 20 calls before PTRACE_TRACEME. */
enum { DEBUGGEE_STOPS = 500 };

static sp_error *post_start(struct tracer *tracer, const struct tracee *tracee, bool is_new)
{
    struct event event =
        event_about(is_new ? EVENT_FORK : EVENT_EXISTING_THREAD, tracee->pid, tracee->tid, 0);
    event.fork.parent_pid = event.fork.parent_tid =
        tracee->tid == tracee->pid ? tracee->status.parent : tracee->pid;
    TRY(task_table_observe(&tracer->task_table, &event, NULL));
    return recorder_post(tracer->recorder, &event);
}

sp_error *tracer_watch(struct tracer *tracer, uint32_t tid)
{
    return keyed_find(&tracer->watched, tid) ? NULL : keyed_add(&tracer->watched, tid, tid);
}

sp_error *tracer_add(struct tracer *tracer, uint32_t tid, bool is_new, struct tracee **result)
{
    uint32_t pid = (uint32_t)task_status_field(tid, "Tgid", 10);
    size_t count = tracer->tracees.count;
    double phase = random_fraction(&tracer->random) * (double)tracer->schedule.period;
    TRY(tracer_watch(tracer, tid));
    TRY(keyed_add(&tracer->tracees, tid,
                  (struct tracee){.pid = pid,
                                  .tid = tid,
                                  .status_fd = -1,
                                  .times_fd = -1,
                                  .scheduling_fd = -1,
                                  .poll.active_at = tracer->tick,
                                  .tracing.bucket = token_bucket_full(),
                                  .sampler.until_next_ns = (int64_t)phase}));
    struct tracee *tracee = *result = vec_last(&tracer->tracees);
    if (count < tracer->max_cached_fds)
        tracee->times_fd = task_open(pid, tid, "schedstat");
    if (count < MIN(tracer->max_cached_fds, (size_t)MAX_STATUS_FDS))
        tracee->status_fd = task_open(pid, tid, "stat");
    tracee_read_status(tracee);
    if (!is_new) {
        tracee_read_times(tracee);
        tracee->posted = tracee->latest;
        tracee->attached_at = monotonic_ns();
        tracee->blocked = (struct seen_sleep){tracee->attached_at, .slices = tracee->latest.slices};
    }
    const struct traced_process *parent = keyed_find(&tracer->processes, tracee->status.parent);
    bool is_debuggee = is_new && parent && parent->is_debugger;
    struct traced_process *process;
    TRY(keyed_find_or_add(
        &tracer->processes, pid, process,
        (struct traced_process){.pid = pid,
                                .is_debugger = is_debuggee,
                                .debuggee_stops = is_debuggee ? DEBUGGEE_STOPS : 0}));
    process->has_had_threads |= ++process->thread_count > 1;
    return tracer->awaits_exec ? NULL : post_start(tracer, tracee, is_new);
}

static sp_error *post_overhead(struct tracer *tracer, struct tracee *tracee,
                               enum thread_state state, enum unsampled_cause cause, int64_t *amount)
{
    struct event event = {.sample = {.weight = *amount, .state = state},
                          .capture = {.source = STACK_MISSING, .cause = (uint8_t)cause}};
    *amount = 0;
    return event.sample.weight ? tracee_post_sample(tracer->recorder, tracee, &event) : NULL;
}

sp_error *tracer_post_overhead(struct tracer *tracer, struct tracee *tracee)
{
    struct call_tracing *tracing = &tracee->tracing;
    TRY(post_overhead(tracer, tracee, STATE_RUNNING, UNSAMPLED_TRACING, &tracing->overhead_cpu_ns));
    TRY(post_overhead(tracer, tracee, STATE_RUNNING, UNSAMPLED_BREAKPOINTS,
                      &tracee->call_clock.unposted_hits_ns));
    return tracer->recorder->options->wall
               ? post_overhead(tracer, tracee, STATE_RUNNABLE, UNSAMPLED_TRACING,
                               &tracing->overhead_delay_ns)
               : NULL;
}

sp_error *tracer_flush(struct tracer *tracer, struct tracee *tracee)
{
    if (tracer->awaits_exec)
        return NULL;
    TRY(tracee_flush_wait(tracer->recorder, tracee));
    TRY(tracer_post_overhead(tracer, tracee));
    return tracee_post_times(tracer->recorder, tracee);
}

static sp_error *post_exit(struct tracer *tracer, const struct tracee *tracee)
{
    struct event exit = event_about(EVENT_EXIT, tracee->pid, tracee->tid, 0);
    TRY(task_table_observe(&tracer->task_table, &exit, NULL));
    return tracer->awaits_exec ? NULL : recorder_post(tracer->recorder, &exit);
}

sp_error *tracer_post_end(struct tracer *tracer, struct tracee *tracee)
{
    if (!tracee_read_times(tracee))
        tracee->wait.until = monotonic_ns();
    TRY(tracer_flush(tracer, tracee));
    return post_exit(tracer, tracee);
}

void tracer_remove(struct tracer *tracer, struct tracee *tracee)
{
    struct traced_process *process = keyed_find(&tracer->processes, tracee->pid);
    tracee_close(tracee);
    keyed_remove(&tracer->tracees, tracee);
    if (!--process->thread_count) {
        traced_process_free(process);
        keyed_remove(&tracer->processes, process);
    }
}

sp_error *tracer_detach(struct tracer *tracer, struct tracee *tracee, int signal)
{
    debug_registers_set(tracee->tid, &tracee->breakpoints.registers,
                        (uint64_t[BREAKPOINT_SLOTS]){0});
    ptrace(PTRACE_DETACH, tracee->tid, 0, signal);
    TRY(post_exit(tracer, tracee));
    tracer_remove(tracer, tracee);
    return NULL;
}

sp_error *tracer_alert(struct tracer *tracer, struct tracee *tracee, const char *code,
                       const char *format, ...)
{
    SCOPED_TEXT message = {0};
    tracee_read_status(tracee);
    text_printf(&message, "%s (%u) ", tracee->status.name, tracee->tid);
    TEXT_ADD_ARGUMENTS(&message, format);
    TRY(text_check(&message));
    return recorder_post_note(tracer->recorder, code, text_string(&message), true);
}

/* New code cannot run without a page fault, but the fault may have been another thread's. */
sp_error *tracer_update_mappings(struct tracer *tracer, struct tracee *tracee, struct event *sample)
{
    if (tracer->is_beside_perf || tracer->only_follows)
        return NULL;
    const struct task_status *status = &tracee->status;
    struct traced_process *process = keyed_find(&tracer->processes, tracee->pid);
    if (!equal(tracee->mapped.name, status->name))
        TRY(synthesize_name(tracer->recorder, tracee->pid, tracee->tid, 0, status->name, false));
    memcpy(tracee->mapped.name, status->name, sizeof tracee->mapped.name);
    int64_t now = monotonic_ns();
    int64_t faults = status->own.minor_faults + status->own.major_faults;
    bool may_differ = !process->mappings.count || faults != tracee->mapped.faults ||
                      status->memory_size != tracee->mapped.size;
    /* An off-CPU sample represents a whole wait, and rereading for it delays no thread. */
    bool is_wait = sample && sample->sample.state != STATE_RUNNING;
    bool rereads = may_differ && now >= process->reread_after &&
                   (is_wait || mappings_are_due(process, tracee->tid, now));
    /* The status was read before the stop, and a library may have been replaced in between. */
    bool is_stale = !rereads && sample &&
                    (may_differ || process->has_had_threads || process->has_unloaded
                         ? !mappings_are_valid(process, tracee->tid, sample)
                         : !mappings_cover(process, sample->capture.registers.pc));
    if (rereads || (is_stale && now >= process->forced_after)) {
        tracee->mapped.faults = faults;
        tracee->mapped.size = status->memory_size;
        TRY(mappings_reread(&tracer->task_table, process, tracee->tid, status->name));
        is_stale = false;
    }
    if (sample && (is_stale || process->is_unreadable)) {
        sample->capture.source = STACK_MISSING;
        sample->capture.cause = is_stale ? UNSAMPLED_BUSY : UNSAMPLED_PRIVILEGED;
        sample->stack.size = 0;
    }
    return NULL;
}
