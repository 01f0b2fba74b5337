#include "stops.h"

#include "memory.h"
#include "sanitizers.h"
#include "ticks.h"

#include "libsample/record/announce.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* From taking a CPU to the start of a round. */
#define WAKING_NS (20 * NS_PER_US)
/* The most CPU time that a thread needs to come to a stop. */
#define STOPPING_NS (40 * NS_PER_US)
#define LONGEST_AWAITING_NS (50 * NS_PER_US)
enum { SYSCALL_STOP = SIGTRAP | 0x80, PREEMPTIONS_COUNTED_TICKS = 256 };

static bool is_stop_signal(int signal)
{
    return signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

/* A traced thread is woken even for a signal that it ignores. */
static bool is_ignored(uint32_t tid, int signal)
{
    uint64_t bit = UINT64_C(1) << (signal - 1);
    bool by_default =
        signal == SIGCHLD || signal == SIGURG || signal == SIGWINCH || signal == SIGCONT;
    return task_status_field(tid, "SigIgn", 16) & bit ||
           (by_default && !(task_status_field(tid, "SigCgt", 16) & bit));
}

/* The terminal has stopped the command; the shell waits for us to stop too. */
static void follow_job_control(void)
{
    sigset_t stops = job_control_signals();
    pthread_sigmask(SIG_UNBLOCK, &stops, NULL);
    pthread_sigmask(SIG_BLOCK, &stops, NULL);
}

static sp_error *handle_exec(struct tracer *tracer, struct tracee **tracee)
{
    uint32_t tid = (*tracee)->tid;
    unsigned long former = tid;
    ptrace(PTRACE_GETEVENTMSG, tid, 0, &former);
    /* A thread that calls exec takes over the main thread's id, and brings its own times along. */
    struct tracee *caller = former == tid ? NULL : keyed_find(&tracer->tracees, former);
    if (caller) {
        caller->is_replaced = (*tracee)->is_replaced = true;
        TRY(tracer_retire(tracer, caller));
    }
    if (caller || tracer->awaits_exec) {
        TRY(tracer_retire(tracer, keyed_find(&tracer->tracees, tid)));
        tracer->awaits_exec = false;
        TRY(tracer_add(tracer, tid, false, tracee));
    }
    struct traced_process *process = keyed_find(&tracer->processes, tid);
    traced_process_free(process);
    *process = (struct traced_process){.pid = tid, .thread_count = process->thread_count};
    if (!tracee_read_status(*tracee))
        return NULL;
    struct event exec = event_about(tid, tid, 0);
    exec.kind = EVENT_NAME;
    exec.text = event_text((*tracee)->status.name);
    exec.name.is_exec = exec.name.drops_mappings = true;
    TRY(recorder_post(tracer->recorder, &exec));
    TRY(sanitizers_check(tracer->recorder, tid));
    /* Now, so that the program is opened before it can be replaced. */
    return tracer_update_mappings(tracer, *tracee, NULL);
}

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

/* On a CPU of its own, it need not wait for what is left to do with its sample. */
static void resume_early(const struct tracer *tracer, struct tracee *tracee,
                         const struct stopped *stopped)
{
    if (!tracee->stop_is_plain || stopped->in_call || !tracee->is_at_last_stack ||
        tracee_watches_call(tracee) || (int)tracee->status.cpu == tracer->holders.home)
        return;
    tracee->resumed_early_at = monotonic_ns();
    ptrace(PTRACE_CONT, tracee->tid, 0, 0);
}

static sp_error *post_stack(struct tracer *tracer, struct tracee *tracee,
                            const struct stopped *stopped, struct sample_event sample)
{
    struct event event = {.sample = sample};
    event.sample.wants_unwind = true;
    event.sample.has_registers = stopped_registers(stopped, &event.sample.registers);
    event.sample.ip = event.sample.registers.pc;
    struct chain_room chain;
    read_sample_memory(tracee->tid, tracer->looker.buffer, tracer->looker.buffer_size, &chain,
                       &event);
    TRY(tracer_update_mappings(tracer, tracee, &event));
    tracee->is_at_last_stack = event.sample.source == STACK_OWN;
    resume_early(tracer, tracee, stopped);
    return tracee_post_sample(tracer->recorder, tracee, &event);
}

static int64_t active_since(const struct tracee *tracee, struct run_times then)
{
    return tracee->latest.on_cpu_ns - then.on_cpu_ns + tracee->latest.runnable_ns -
           then.runnable_ns;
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
        return MAX(most - active_since(tracee, at_tick), 0);
    return MAX(MIN(now - tracee->resumed_at - active_since(tracee, tracee->at_resume), most), 0);
}

/* The stop that we asked for at a tick. `was_blocked` if the thread had just gone to sleep. */
static sp_error *take_sample(struct tracer *tracer, struct tracee *tracee,
                             const struct stopped *stopped, bool was_blocked)
{
    struct run_times at_tick = tracee->latest;
    bool has_run, was_in_wait = tracee->wait.is_open;
    TRY(tracer_catch_up(tracer, tracee, &has_run));
    int64_t period = tracer->holders.schedule.period,
            queued = tracee->latest.runnable_ns - at_tick.runnable_ns;
    struct sample_event sample = {.metric = tracer->recorder->sampling.metric_id,
                                  .in_system_call = stopped->in_call};
    bool was_on_cpu = !(sample.in_system_call && has_just_woken(tracer, tracee)) && !was_blocked &&
                      (tracee->is_held || !sample.in_system_call) &&
                      !was_waiting_at_tick(tracer, tracee, queued);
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
        TRY(post_stack(tracer, tracee, stopped, sample));
    if (!sample.in_system_call)
        count_preemptions(tracer, tracee);
    if (!tracer->recorder->options->wall || !tracee->is_at_last_stack)
        return NULL;
    int64_t stopped_ns = was_blocked || was_in_wait
                             ? 0
                             : time_stopped(tracee, at_tick, sample.in_system_call && !was_on_cpu);
    tracee->stopped_ns += stopped_ns;
    return tracee_post_runnable(tracer->recorder, tracee, tracer->looker.wall_metric,
                                queued + stopped_ns);
}

/* Only a call that has been waiting through a look can have lost more than a tick. */
static void keep_timeout(struct tracer *tracer, struct tracee *tracee,
                         const struct stopped *stopped)
{
    bool has_run;
    succeeded(tracer_catch_up(tracer, tracee, &has_run));
    timeout_begin(&tracee->timeout, stopped,
                  tracee_was_seen_waiting(tracee) ? tracee->blocked_at : monotonic_ns());
}

/* The end of a main thread is told only when all others have gone. */
static sp_error *post_quit(const struct tracer *tracer, const struct tracee *tracee,
                           const struct stopped *stopped)
{
    struct event quit = event_about(tracee->pid, tracee->tid, 0);
    quit.kind = EVENT_QUIT;
    quit.quit.ends_process = stopped->call.number == SYS_exit_group;
    return quit.quit.ends_process ||
                   (stopped->call.number == SYS_exit && tracee->tid == tracee->pid)
               ? recorder_post(tracer->recorder, &quit)
               : NULL;
}

static enum stop_kind kind_of_stop(int signal, int event)
{
    if (event)
        return event == PTRACE_EVENT_STOP ? STOP_ON_REQUEST : STOP_AT_EVENT;
    return signal == SYSCALL_STOP ? STOP_AT_CALL : STOP_FOR_SIGNAL;
}

/* For a stop on the way out of a call. Only a signal that the program heeds may show. */
static void hide_stop(struct tracer *tracer, struct tracee *tracee, const struct stopped *stopped,
                      int signal, enum stop_kind kind)
{
    bool failed = call_failed_early(stopped), is_short = transfer_is_short(stopped);
    if (!failed && !is_short)
        return;
    if (kind == STOP_FOR_SIGNAL && !is_ignored(tracee->tid, signal)) {
        tracee->timeout = (struct timeout){0};
        return;
    }
    if (failed)
        stopped_restart_call(stopped);
    if (tracer->is_leaving || (kind == STOP_ON_REQUEST && is_stop_signal(signal)))
        return;
    if (is_short)
        transfer_begin(&tracee->transfer, stopped);
    else if (tracee->link.is_asked)
        timeout_begin(&tracee->timeout, stopped, tracee->blocked_at);
    else if (kind == STOP_FOR_SIGNAL)
        keep_timeout(tracer, tracee, stopped);
}

static sp_error *handle_registers(struct tracer *tracer, struct tracee *tracee, int signal,
                                  int event)
{
    enum stop_kind kind = kind_of_stop(signal, event);
    bool between_calls = kind == STOP_FOR_SIGNAL || kind == STOP_ON_REQUEST;
    struct transfer *transfer = &tracee->transfer;
    struct stopped stopped = {.pid = tracee->pid, .tid = tracee->tid, .history = &tracee->calls};
    if (!stopped_read(&stopped, kind))
        return NULL;
    if (transfer->is_active && kind == STOP_AT_CALL)
        transfer_continue(transfer, &stopped);
    else if (transfer->is_active)
        transfer_end(transfer, &stopped);
    else if (tracee->timeout.deadline && kind == STOP_AT_CALL)
        timeout_continue(&tracee->timeout, &stopped);
    if (event == PTRACE_EVENT_EXIT && !tracer->awaits_exec)
        TRY(post_quit(tracer, tracee, &stopped));
    bool was_blocked = between_calls && call_was_waiting(&stopped);
    if (tracee->is_interrupted && !tracee->link.is_asked && event != PTRACE_EVENT_EXEC)
        TRY(take_sample(tracer, tracee, &stopped, was_blocked));
    if (between_calls)
        hide_stop(tracer, tracee, &stopped, signal, kind);
    tracee->link.was.pc = 0;
    if (tracee->link.is_asked || tracee_watches_call(tracee))
        tracee_note_position(tracee, &stopped);
    TRY(tracee_post_held_look(tracer->recorder, tracee));
    if (!was_blocked && !tracee_watches_call(tracee))
        tracee->link.was.pc = 0;
    return NULL;
}

static sp_error *post_creation(const struct tracer *tracer, const struct tracee *tracee,
                               uint32_t child)
{
    struct event event = event_about(tracee->pid, tracee->tid, 0);
    event.kind = EVENT_WAKE;
    event.wake = (struct wake_event){child, .creates = true};
    return recorder_post(tracer->recorder, &event);
}

/* A daemon's parent may be gone by the child's first stop, and so no longer be known. */
static sp_error *add_forked(struct tracer *tracer, struct tracee **parent, uint32_t child)
{
    struct task_status status;
    uint32_t tid = (*parent)->tid;
    if (keyed_find(&tracer->tracees, child) || !task_status_read(child, 0, &status) ||
        status.state == 'Z' || status.state == 'X')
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
    if (tracer->recorder->options->wall)
        TRY(post_creation(tracer, *parent, (uint32_t)child));
    return event == PTRACE_EVENT_FORK ? add_forked(tracer, parent, (uint32_t)child) : NULL;
}

static sp_error *end_wait_for_us(struct tracer *tracer, struct tracee *tracee)
{
    if (!tracee->wait.is_open || tracee->wait.state != STATE_RUNNABLE)
        return NULL;
    tracee->wait.until = monotonic_ns();
    TRY(tracee_flush_wait(tracer->recorder, tracee, tracer->looker.wall_metric));
    tracee->wait.is_open = false;
    return NULL;
}

static sp_error *handle_stop(struct tracer *tracer, struct tracee *tracee, int signal, int event)
{
    uint32_t tid = tracee->tid;
    bool group_stop = event == PTRACE_EVENT_STOP && is_stop_signal(signal);
    TRY(tracer_watch(tracer, tid));
    TRY(end_wait_for_us(tracer, tracee));
    tracee->is_suspended = group_stop;
    if (event == PTRACE_EVENT_EXEC)
        TRY(handle_exec(tracer, &tracee));
    if (event == PTRACE_EVENT_CLONE || event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK)
        TRY(handle_creation(tracer, &tracee, event));
    tracee->is_at_last_stack = false;
    tracee->stop_is_plain = event == PTRACE_EVENT_STOP && !group_stop;
    tracee->resumed_early_at = 0;
    TRY(handle_registers(tracer, tracee, signal, event));
    /* It is not resumed, so the next tick must look for its wait. */
    tracee->is_at_last_stack &= !group_stop;
    if (event == PTRACE_EVENT_EXIT && !tracer->awaits_exec) {
        bool has_run;
        TRY(tracer_catch_up(tracer, tracee, &has_run));
        TRY(tracee_post_times(tracer->recorder, tracee));
        tracee->is_exiting = true;
    }
    if (tracee->is_at_last_stack) {
        tracee->resumed_at = tracee->resumed_early_at ? tracee->resumed_early_at : monotonic_ns();
        tracee->at_resume = tracee->latest;
        const struct schedule *schedule = &tracer->holders.schedule;
        tracee->taken_ns = tracee->resumed_at -
                           schedule_time(schedule, schedule_count(schedule, tracee->resumed_at));
    }
    tracee->is_interrupted = tracee->link.is_asked = false;
    if (tracee->timeout.deadline)
        tracer->timeout_at = MIN(tracer->timeout_at, tracee->timeout.deadline);
    if (tracee->resumed_early_at)
        return NULL;
    ptrace(group_stop                    ? PTRACE_LISTEN
           : tracee_watches_call(tracee) ? PTRACE_SYSCALL
                                         : PTRACE_CONT,
           tid, 0, !event && signal != SYSCALL_STOP ? signal : 0);
    if (group_stop && (pid_t)tid == tracer->recorder->command->pid)
        follow_job_control();
    return NULL;
}

/* `which` is a thread, or -1 for any: the kernel then goes through them all. */
static sp_error *handle_next(struct tracer *tracer, pid_t which, bool *was_there)
{
    int status = 0;
    pid_t tid = command_wait(tracer->recorder->command, which, __WALL, &status);
    *was_there = tid > 0;
    if (tid <= 0)
        return NULL;
    struct tracee *tracee = keyed_find(&tracer->tracees, (uint32_t)tid);
    if (!tracee && WIFSTOPPED(status))
        TRY(tracer_add(tracer, (uint32_t)tid, true, &tracee));
    if (!tracee)
        return NULL;
    return WIFSTOPPED(status) ? handle_stop(tracer, tracee, WSTOPSIG(status), status >> 16)
                              : tracer_retire(tracer, tracee);
}

sp_error *tracer_handle_stops(struct tracer *tracer)
{
    /* Bounded, so that a storm of signals cannot keep the ticks from coming. */
    int64_t until = schedule_time(&tracer->holders.schedule, tracer->tick + 1);
    tracer->has_backlog = true;
    for (size_t handled = 0; tracer->has_backlog && (handled < 16 || monotonic_ns() < until);
         handled++)
        TRY(handle_next(tracer, -1, &tracer->has_backlog));
    return NULL;
}

sp_error *tracer_await_stops(struct tracer *tracer)
{
    id_vec *asked = &tracer->asked;
    int64_t until = monotonic_ns() + LONGEST_AWAITING_NS;
    for (size_t turn = 0; asked->count && monotonic_ns() < until; turn++) {
        uint32_t *tid = &asked->items[turn % asked->count];
        bool has_stopped;
        TRY(handle_next(tracer, (pid_t)*tid, &has_stopped));
        if (has_stopped) {
            *tid = asked->items[--asked->count];
            until = monotonic_ns() + LONGEST_AWAITING_NS;
        }
    }
    return NULL;
}
