#include "stops.h"

#include "breakpoints.h"
#include "call_tracing.h"
#include "crash_handlers.h"
#include "privileges.h"
#include "samples.h"
#include "shared_signals.h"
#include "signals.h"
#include "ticks.h"

#include "libsample/record/crashes.h"
#include "libsample/record/synthesize.h"

#include <sys/syscall.h>
#include <sys/wait.h>

/* A stop that takes longer than this is left to the event loop. */
#define MAX_STOP_SPIN_NS (50 * NS_PER_US)
enum { MIN_STOPS_PER_ROUND = 16 }; /* even if a tick is due, so that ticks cannot starve stops */
enum { SYSCALL_STOP = SIGTRAP | 0x80 };

static sp_error *retire(struct tracer *tracer, struct tracee *tracee)
{
    TRY(tracer_post_end(tracer, tracee));
    shared_signals_note_reaped(tracer, tracee);
    tracer_remove(tracer, tracee);
    return NULL;
}

/* A thread that calls exec takes over the main thread's id, but keeps its own times. */
static sp_error *reset_after_exec(struct tracer *tracer, struct tracee **tracee)
{
    uint32_t tid = (*tracee)->tid;
    unsigned long former = tid;
    ptrace(PTRACE_GETEVENTMSG, tid, 0, &former);
    struct tracee *caller = former == tid ? NULL : keyed_find(&tracer->tracees, former);
    if (caller) {
        caller->is_replaced = (*tracee)->is_replaced = true;
        TRY(retire(tracer, caller));
    }
    if (caller || tracer->awaits_exec) {
        TRY(retire(tracer, keyed_find(&tracer->tracees, tid)));
        tracer->awaits_exec = false;
        TRY(tracer_add(tracer, tid, false, tracee));
    }
    struct traced_process *process = keyed_find(&tracer->processes, tid);
    traced_process_free(process);
    *process = (struct traced_process){.pid = tid, .thread_count = process->thread_count};
    (*tracee)->resumption = (struct resumption){0};
    return NULL;
}

/* The recorder interprets an exit directly after an exec as a privileged program. */
static sp_error *handle_exec(struct tracer *tracer, struct tracee **tracee, struct stopped *thread)
{
    uint32_t pid = (*tracee)->tid;
    if (!tracee_read_status(*tracee))
        return NULL;
    enum exec_verdict verdict = exec_check(pid);
    bool repeats_exec = verdict == EXEC_LOST_PRIVILEGES && exec_arrange_repeat(thread);
    if (repeats_exec)
        TRY(tracer_flush(tracer, *tracee));
    struct event exec = event_about(EVENT_NAME, pid, pid, 0);
    exec.text = event_text((*tracee)->status.name);
    exec.name.is_exec = exec.name.drops_mappings = true;
    TRY(task_table_observe(&tracer->task_table, &exec, NULL));
    TRY(recorder_post(tracer->recorder, &exec));
    if (repeats_exec)
        return tracer_detach(tracer, TAKE(*tracee), 0);
    if (verdict != EXEC_NORMAL)
        TRY(tracer_alert(tracer, *tracee, "ptrace-privileges",
                         verdict == EXEC_UNREADABLE
                             ? "is unreadable; if set-user-id, it loses its privileges under ptrace"
                             : "runs without its file's privileges under ptrace"));
    if (tracer->is_beside_perf)
        return NULL;
    struct ptrace_use use = exec_ptrace_use(pid);
    struct traced_process *process = keyed_find(&tracer->processes, pid);
    if (process) {
        process->is_debugger = use.is_debugger;
        process->is_let_go = use.checks_for_leaks && tracer->only_follows;
    }
    if (use.checks_for_leaks && !tracer->only_follows)
        TRY(tracer_alert(tracer, *tracee, "sanitizer",
                         tracer->follows_command ? LEAK_CHECK_DISABLED : LEAK_CHECK_FAILS));
    /* Post the mappings at once, so that the executable is opened before it can be replaced. */
    return tracer_update_mappings(tracer, *tracee, NULL);
}

static bool asks_for_tracer(const struct stopped *thread)
{
    return thread->kind == STOP_AT_ENTRY && thread->call.number == SYS_ptrace &&
           !thread->is_32_bit && thread->call.arguments[0] == PTRACE_TRACEME;
}

static sp_error *hand_to_debugger(struct tracer *tracer, struct tracee **tracee)
{
    TRY(recorder_note(tracer->recorder, "ptrace-handed-over",
                      "a child of %s was not sampled: it asked its parent to trace it",
                      (*tracee)->status.name));
    TRY(tracer_flush(tracer, *tracee));
    return tracer_detach(tracer, TAKE(*tracee), 0);
}

/* wait() reports a main thread's exit last, and never which thread initiated the exit. */
static sp_error *post_quit(const struct tracer *tracer, const struct tracee *tracee,
                           const struct stopped *stopped)
{
    struct event quit = event_about(EVENT_EXIT_CALL, tracee->pid, tracee->tid, 0);
    quit.exit_call.ends_process = stopped->call.number == SYS_exit_group;
    bool is_voluntary = quit.exit_call.ends_process || stopped->call.number == SYS_exit;
    return is_voluntary ? recorder_post(tracer->recorder, &quit) : NULL;
}

static sp_error *post_creation(const struct tracer *tracer, const struct tracee *tracee,
                               uint32_t child)
{
    struct event event = event_about(EVENT_WAKE, tracee->pid, tracee->tid, 0);
    event.wake = (struct wake_event){child, .creates = true};
    return recorder_post(tracer->recorder, &event);
}

/* Adds the child before its first stop, by which time a daemon's parent may have exited. */
static sp_error *add_forked(struct tracer *tracer, struct tracee **parent, uint32_t child)
{
    uint32_t tid = (*parent)->tid;
    if (keyed_find(&tracer->tracees, child) || strchr("ZX", task_state(child, 0)))
        return NULL;
    TRY(tracer_add(tracer, child, true, &(struct tracee *){NULL}));
    *parent = keyed_find(&tracer->tracees, tid);
    return NULL;
}

static sp_error *handle_creation(struct tracer *tracer, struct tracee **parent, int event)
{
    unsigned long child;
    if (ptrace(PTRACE_GETEVENTMSG, (*parent)->tid, 0, &child) != 0)
        return NULL;
    (*parent)->signals.has_forked |= event != PTRACE_EVENT_CLONE;
    if (tracer->recorder->options->wall)
        TRY(post_creation(tracer, *parent, (uint32_t)child));
    return event == PTRACE_EVENT_FORK && !tracer->is_beside_perf
               ? add_forked(tracer, parent, (uint32_t)child)
               : NULL;
}

static sp_error *end_stopped_wait(struct tracer *tracer, struct tracee *tracee)
{
    if (!tracee->wait.is_open || tracee->wait.state != STATE_RUNNABLE)
        return NULL;
    tracee->wait.until = monotonic_ns();
    TRY(tracee_flush_wait(tracer->recorder, tracee));
    tracee->wait.is_open = false;
    return NULL;
}

static struct stop describe_stop(struct tracee *tracee, int status)
{
    int signal = WSTOPSIG(status), event = status >> 16;
    enum stop_kind at_call = tracee->tracing.position == INSIDE_CALL ? STOP_AT_EXIT : STOP_AT_ENTRY,
                   kind = event == PTRACE_EVENT_STOP ? STOP_ON_REQUEST
                          : event                    ? STOP_AT_EVENT
                          : signal == SYSCALL_STOP   ? at_call
                                                     : STOP_FOR_SIGNAL;
    return (struct stop){.signal = kind == STOP_FOR_SIGNAL ? signal : 0,
                         .event = event,
                         .is_group_stop = kind == STOP_ON_REQUEST && is_stop_signal(signal),
                         .thread = {tracee->pid, tracee->tid, kind, &tracee->history},
                         .before = tracee->latest,
                         .was_in_wait = tracee->wait.is_open};
}

/* Ticks do not sample the time inside a traced call, or at its entry and exit. */
static bool is_for_sample(const struct tracer *tracer, const struct tracee *tracee,
                          const struct stop *stop)
{
    return tracee->interrupt == INTERRUPT_PLAIN && !tracer->is_detaching && !tracer->only_follows &&
           !stop->is_at_breakpoint && !stop->must_hold && stop->event != PTRACE_EVENT_EXEC &&
           (tracee->tracing.position == CALLS_UNTRACED ||
            (stop->thread.kind <= STOP_ON_REQUEST && !stop->thread.in_call));
}

/* Sets *stopped_tracee to NULL if the thread was detached. */
static sp_error *process_stop(struct tracer *tracer, struct tracee **stopped_tracee,
                              struct stop *stop)
{
    bool has_run;
    struct event stopped = event_about(EVENT_STOPPED, stop->thread.pid, stop->thread.tid, 0);
    if (tracer->reports_waits && !stop->is_group_stop)
        TRY(recorder_post(tracer->recorder, &stopped));
    TRY(tracee_post_deferred(tracer->recorder, *stopped_tracee, &stop->thread));
    TRY(tracer_update_times(tracer, *stopped_tracee, &has_run));
    if (stop->event == PTRACE_EVENT_EXEC)
        TRY(handle_exec(tracer, stopped_tracee, &stop->thread));
    else if (asks_for_tracer(&stop->thread))
        TRY(hand_to_debugger(tracer, stopped_tracee));
    struct tracee *tracee = *stopped_tracee;
    if (!tracee || tracer->awaits_exec)
        return NULL;
    TRY(breakpoints_handle_stop(tracer, tracee, stop));
    bool takes_sample = is_for_sample(tracer, tracee, stop);
    TRY(call_tracing_handle_stop(tracer, tracee, stop));
    if (stop->event == PTRACE_EVENT_EXIT)
        TRY(post_quit(tracer, tracee, &stop->thread));
    if (takes_sample)
        TRY(sample_at_stop(tracer, tracee, stop));
    if (stop->event != PTRACE_EVENT_EXIT)
        return NULL;
    TRY(tracer_flush(tracer, tracee));
    /* A traced child's exit would reach its parent late, after its pidfd has shown it. */
    if (tracer->is_beside_perf)
        return tracer_detach(tracer, TAKE(*stopped_tracee), 0);
    tracee->state = TRACEE_EXITING;
    shared_signals_note_exit(tracer, tracee);
    return NULL;
}

static void resume(struct tracer *tracer, struct tracee *tracee, const struct stop *stop)
{
    const struct schedule *schedule = &tracer->schedule;
    if (tracee->state != TRACEE_EXITING)
        tracee->state = stop->is_group_stop ? TRACEE_SUSPENDED : TRACEE_ACTIVE;
    /* A suspended thread does not run, so the next tick must sample its wait. */
    tracee->resumed.at_sample &= !stop->is_group_stop;
    tracee->interrupt = INTERRUPT_NONE;
    tracee->meter.stops++;
    tracee->meter.stopped_ns += tracer->typical_stop_ns / 2;
    tracee->poll.active_at = tracer->tick;
    tracee->resumed.at = tracee->resumed.early_at ?: monotonic_ns();
    tracee->resumed.times = tracee->latest;
    if (tracee->resumed.at_sample)
        tracee->request.lost_ns =
            tracee->resumed.at -
            schedule_time(schedule, schedule_count(schedule, tracee->resumed.at));
    if (stop->is_group_stop)
        ptrace(PTRACE_LISTEN, tracee->tid, 0, 0);
    else if (!tracee->resumed.early_at && !tracee->breakpoints.is_held)
        tracee_resume(tracee, stop->signal);
}

/* Beside perf, a new child or a new program. */
static bool is_unwanted(const struct tracer *tracer, const struct tracee *tracee)
{
    const struct traced_process *process = keyed_find(&tracer->processes, tracee->pid);
    return tracer->is_beside_perf ? !(process && process->was_requested)
                                  : process && process->is_let_go && process->has_placement;
}

static sp_error *handle_stop(struct tracer *tracer, struct tracee *tracee, int status)
{
    int event = status >> 16;
    TRY(tracer_watch(tracer, tracee->tid));
    TRY(end_stopped_wait(tracer, tracee));
    if (event == PTRACE_EVENT_EXEC)
        TRY(reset_after_exec(tracer, &tracee));
    if (event == PTRACE_EVENT_CLONE || event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK)
        TRY(handle_creation(tracer, &tracee, event));
    struct stop stop = describe_stop(tracee, status);
    tracee->held_signal = 0; /* a held thread stops again only when it is killed */
    tracee->breakpoints.is_held = false;
    tracee->resumed.at_sample = false;
    tracee->resumed.early_at = 0;
    if (stopped_read(&stop.thread))
        TRY(process_stop(tracer, &tracee, &stop));
    if (tracee)
        TRY(crash_handlers_hold(tracer, tracee, &stop));
    if (!tracee || tracee->held_signal)
        return NULL;
    if (is_unwanted(tracer, tracee) || (tracer->is_detaching && !breakpoints_need_tracer(tracee) &&
                                        call_tracing_may_detach(tracer, tracee, &stop))) {
        TRY(tracer_flush(tracer, tracee));
        return tracer_detach(tracer, tracee, stop.signal);
    }
    TRY(breakpoints_hold(tracer, tracee, &stop));
    resume(tracer, tracee, &stop);
    return NULL;
}

/* `which` is a thread id, or -1 for any, which makes the kernel scan all threads. */
static sp_error *handle_next(struct tracer *tracer, pid_t which, bool *was_there)
{
    int status = 0;
    pid_t tid = waitpid(which, &status, WNOHANG | __WALL);
    *was_there = tid > 0;
    if (tid <= 0)
        return NULL;
    struct tracee *tracee = keyed_find(&tracer->tracees, (uint32_t)tid);
    if (!tracee && WIFSTOPPED(status))
        TRY(tracer_add(tracer, (uint32_t)tid, true, &tracee));
    if (!tracee)
        return NULL;
    if (WIFSTOPPED(status))
        return handle_stop(tracer, tracee, status);
    if (!tracer->only_follows && tracee->pid == tracee->tid &&
        keyed_find(&tracer->tracees, tracee->status.parent))
        TRY(warn_if_crashed(tracer->recorder, tracee->status.name, status));
    return retire(tracer, tracee);
}

sp_error *tracer_handle_stops(struct tracer *tracer)
{
    /* Bounded, so that a storm of signals cannot starve the ticks. */
    int64_t until = schedule_time(&tracer->schedule, tracer->tick + 1);
    tracer->has_backlog = true;
    for (size_t handled = 0;
         tracer->has_backlog && (handled < MIN_STOPS_PER_ROUND || monotonic_ns() < until);
         handled++)
        TRY(handle_next(tracer, -1, &tracer->has_backlog));
    return NULL;
}

sp_error *tracer_await_stops(struct tracer *tracer)
{
    id_vec *interrupted = &tracer->interrupted;
    int64_t until = monotonic_ns() + MAX_STOP_SPIN_NS;
    for (size_t turn = 0; interrupted->count && monotonic_ns() < until; turn++) {
        uint32_t *tid = &interrupted->items[turn % interrupted->count];
        bool has_stopped;
        TRY(handle_next(tracer, (pid_t)*tid, &has_stopped));
        if (has_stopped) {
            *tid = interrupted->items[--interrupted->count];
            until = monotonic_ns() + MAX_STOP_SPIN_NS;
        }
    }
    return NULL;
}
