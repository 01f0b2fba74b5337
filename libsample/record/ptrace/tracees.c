#include "tracees.h"

#include "libsample/record/announce.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

/* A process with very many mappings has them reread in at most a tenth of the time. */
#define CHEAP_REREAD_NS (300 * NS_PER_US)
/* Longer than our own holds make a thread wait. */
#define NOTABLE_WAIT_NS (600 * NS_PER_US)
enum {
    REREAD_PAUSE_FACTOR = 10,
    SAMPLES_TO_CATCH_UP = 16,
    RIVALRY_TICKS = 30,
    MANY_MAPPINGS_SIZE = 1 << 17,
    SYSCALL_STOP = SIGTRAP | 0x80
};

bool run_times_read(int fd, struct run_times *times)
{
    char text[96], *at = text;
    if (!read_again(fd, text, sizeof text))
        return false;
    times->on_cpu_ns = strtoll(at, &at, 10);
    times->runnable_ns = strtoll(at, &at, 10);
    times->slices = strtoll(at, &at, 10);
    return true;
}

bool tracee_update_times(struct tracer *tracer, struct tracee *tracee)
{
    struct run_times before = tracee->latest, *now = &tracee->latest;
    if (!run_times_read(tracee->times_fd, now))
        return false;
    if (tracer->engine->options->wall)
        tracee->wait.runnable_ns += now->runnable_ns - before.runnable_ns;
    if (now->runnable_ns - before.runnable_ns > NOTABLE_WAIT_NS)
        tracee->has_rivals_until = tracer->tick + RIVALRY_TICKS;
    return now->on_cpu_ns != before.on_cpu_ns || now->slices != before.slices;
}

sp_error *tracee_add(struct tracer *tracer, uint32_t tid, bool is_new, struct tracee **result)
{
    uint32_t pid = (uint32_t)task_status_field(tid, "Tgid", 10);
    TRY(int_map_put(&tracer->by_tid, tid, tracer->tracees.count));
    TRY(vec_push(&tracer->tracees, (struct tracee){.wait = {.pid = pid, .tid = tid},
                                                   .active_at = tracer->tick,
                                                   .since_ns = monotonic_ns()}));
    struct tracee *tracee = *result = vec_last(&tracer->tracees);
    tracee->status_fd = task_open(pid, tid, "stat");
    tracee->times_fd = task_open(pid, tid, "schedstat");
    if (tracee->times_fd < 0 && errno == EMFILE)
        count_add(&tracer->engine->counts.unwatched, 1);
    if (!is_new) {
        tracee_update_times(tracer, tracee);
        tracee->first = tracee->latest;
        tracee->wait.runnable_ns = 0;
    }
    if (tid != pid && int_map_get(&tracer->process_of_pid, pid) != NO_ID)
        return NULL;
    TRY(int_map_put(&tracer->process_of_pid, pid, tracer->processes.count));
    return vec_push(&tracer->processes, (struct traced_process){0});
}

static int64_t active_since(const struct tracee *tracee, struct run_times then)
{
    return tracee->latest.on_cpu_ns - then.on_cpu_ns + tracee->latest.runnable_ns -
           then.runnable_ns;
}

/* Late ticks misjudge how long waits are; what is left of the thread's life does not. */
static int64_t time_blocked(const struct tracee *tracee, int64_t now)
{
    return now - tracee->since_ns - tracee->stopped_ns - active_since(tracee, tracee->first);
}

sp_error *tracee_retire(struct tracer *tracer, struct tracee *tracee)
{
    tracee_update_times(tracer, tracee);
    TRY(wait_flush(&tracer->engine->waits, &tracee->wait));
    int64_t used = tracee->latest.on_cpu_ns - tracee->first.on_cpu_ns;
    count_add(&tracer->engine->counts.counted, used);
    TRY(send_total(tracer->engine->channel, &tracee->wait, ACCOUNT_CPU, used));
    int64_t blocked = time_blocked(tracee, monotonic_ns());
    if (tracer->engine->options->wall && blocked > 0)
        TRY(send_total(tracer->engine->channel, &tracee->wait, ACCOUNT_BLOCKED, blocked));
    release_fd(&tracee->status_fd);
    release_fd(&tracee->times_fd);
    uint32_t tid = tracee->wait.tid;
    *tracee = tracer->tracees.items[--tracer->tracees.count];
    TRY(int_map_put(&tracer->by_tid, tracee->wait.tid, (size_t)(tracee - tracer->tracees.items)));
    return int_map_put(&tracer->by_tid, tid, NO_ID);
}

/* No record announces a mapping here; but new code cannot run without a page fault. */
sp_error *tracee_update_mappings(struct tracer *tracer, struct tracee *tracee)
{
    const struct task_status *status = &tracee->status;
    struct channel *channel = tracer->engine->channel;
    uint32_t pid = tracee->wait.pid, tid = tracee->wait.tid;
    if (!equal(tracee->sent_name, status->name))
        TRY(send_name(channel, pid, tid, status->name, false));
    memcpy(tracee->sent_name, status->name, sizeof tracee->sent_name);
    struct traced_process *process =
        &tracer->processes.items[int_map_get(&tracer->process_of_pid, pid)];
    int64_t start = monotonic_ns();
    bool may_differ =
        status->faults != tracee->mapped_faults || status->memory_size != tracee->mapped_size;
    if (process->mappings_hash && (!may_differ || start < process->reread_after))
        return NULL;
    tracee->mapped_faults = status->faults;
    tracee->mapped_size = status->memory_size;
    TRY(read_code_mappings(pid, tid, &tracer->mappings));
    int64_t cost = monotonic_ns() - start;
    process->reread_after = cost > CHEAP_REREAD_NS && tracer->mappings.capacity > MANY_MAPPINGS_SIZE
                                ? start + REREAD_PAUSE_FACTOR * cost
                                : 0;
    uint64_t hash = hash_bytes(tracer->mappings.items, tracer->mappings.count, 0);
    if (hash == process->mappings_hash || tracer->mappings.count <= 1)
        return NULL;
    process->mappings_hash = hash;
    TRY(send_name(channel, pid, tid, status->name, true));
    return send_mappings(channel, pid, (char *)tracer->mappings.items);
}

/*
 * A busy machine costs ticks, more at some times than at others. The CPU time that a thread's
 * samples are short of is spread over its next ones, so that it stays near where it was spent.
 */
static int64_t next_weight(struct tracee *tracee, int64_t period, int64_t ticks)
{
    int64_t owed =
        tracee->latest.on_cpu_ns - tracee->first.on_cpu_ns - tracee->sampled_ns - ticks * period;
    int64_t weight = ticks * period + MAX(owed / SAMPLES_TO_CATCH_UP, -period / 2);
    tracee->sampled_ns += weight;
    return weight;
}

sp_error *tracee_send_sample(struct tracer *tracer, struct tracee *tracee,
                             const struct stopped *stopped, int64_t ticks)
{
    struct wait_sampler *waits = &tracer->engine->waits;
    struct event event = {.kind = EVENT_SAMPLE, .pid = tracee->wait.pid, .tid = tracee->wait.tid};
    struct sample_event *sample = &event.sample;
    *sample =
        (struct sample_event){.count = ticks,
                              .weight = next_weight(tracee, tracer->holders.ticker.period, ticks),
                              .metric = 1,
                              .account = ACCOUNT_CPU,
                              .source = stopped ? STACK_OWN : STACK_LAST_RUNNING,
                              .wants_unwind = true};
    if (stopped) {
        TRY(tracee_update_mappings(tracer, tracee));
        sample->has_registers = stopped_registers(stopped, &sample->registers);
        sample->ip = sample->registers.pc;
        event.stack = read_stack(event.tid, sample->registers.values[arch_host()->sp],
                                 waits->buffer, waits->buffer_size);
    }
    TRY(channel_send(tracer->engine->channel, &event));
    return wait_flush(waits, &tracee->wait);
}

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
    uint32_t tid = (*tracee)->wait.tid;
    unsigned long former = tid;
    ptrace(PTRACE_GETEVENTMSG, tid, 0, &former);
    /* A thread that calls exec takes over the main thread's id. */
    uint32_t known = former == tid ? NO_ID : int_map_get(&tracer->by_tid, former);
    if (known != NO_ID) {
        TRY(tracee_retire(tracer, &tracer->tracees.items[known]));
        struct tracee *leader = &tracer->tracees.items[int_map_get(&tracer->by_tid, tid)];
        release_fd(&leader->times_fd);
        leader->times_fd = -1;
        TRY(tracee_retire(tracer, leader));
        TRY(tracee_add(tracer, tid, false, tracee));
    }
    tracer->awaits_exec = false;
    tracer->processes.items[int_map_get(&tracer->process_of_pid, tid)] = (struct traced_process){0};
    /* Now, so that the program is opened before it can be replaced. */
    return task_status_read(tid, tid, &(*tracee)->status) ? tracee_update_mappings(tracer, *tracee)
                                                          : NULL;
}

/* A thread that was already waiting for a CPU stands where it was preempted: often a system call.
 */
static bool was_on_cpu_at_tick(const struct tracer *tracer, const struct tracee *tracee,
                               struct run_times at_tick)
{
    int64_t waited = tracee->latest.runnable_ns - at_tick.runnable_ns;
    int64_t stopped_at =
        monotonic_ns() - (tracer->tick < tracee->has_rivals_until ? tracer->queued_ns : 0);
    return stopped_at - waited >= ticker_time(&tracer->holders.ticker, tracee->active_at);
}

/* A long system call puts the stop off, and the ticks that pass meanwhile are all its own. */
static int64_t ticks_until_stop(const struct tracer *tracer, const struct tracee *tracee,
                                struct run_times at_tick)
{
    int64_t used = tracee->is_interrupted ? tracee->latest.on_cpu_ns - at_tick.on_cpu_ns : 0;
    return used / tracer->holders.ticker.period;
}

/*
 * While we hold a thread, it would rather be running. The kernel does not time a stop; but unless
 * the thread has also slept since the last one, it is all that the other times leave over.
 */
static void note_time_stopped(const struct tracer *tracer, struct tracee *tracee,
                              struct run_times at_tick)
{
    int64_t now = monotonic_ns(), most = now - (tracee->is_interrupted ? tracee->interrupted_at_ns
                                                                       : tracer->no_stops_at_ns);
    int64_t least = tracee->is_interrupted ? MAX(most - active_since(tracee, at_tick), 0) : 0;
    int64_t left_over = time_blocked(tracee, now) - tracee->blocked_ns;
    int64_t stopped = left_over <= most ? MAX(left_over, 0) : least;
    tracee->stopped_ns += stopped;
    tracee->wait.runnable_ns += stopped;
    tracee->blocked_ns += left_over - stopped;
}

static sp_error *handle_stop(struct tracer *tracer, struct tracee *tracee, int signal, int event)
{
    uint32_t tid = tracee->wait.tid;
    bool delivers = !event && signal != SYSCALL_STOP,
         group_stop = event == PTRACE_EVENT_STOP && is_stop_signal(signal);
    if (event == PTRACE_EVENT_EXEC)
        TRY(handle_exec(tracer, &tracee));
    tracee->is_exiting |= event == PTRACE_EVENT_EXIT;

    struct run_times at_tick = tracee->latest;
    bool is_timed =
        tracer->engine->options->wall && (tracee->is_interrupted || signal == SYSCALL_STOP);
    if (is_timed || tracee->is_interrupted || tracee->is_exiting)
        tracee_update_times(tracer, tracee);
    bool is_sample = tracee->is_interrupted && was_on_cpu_at_tick(tracer, tracee, at_tick);
    struct stopped stopped;
    struct transfer *transfer = &tracee->transfer;
    if (stopped_read(&stopped, tracee->wait.pid, tid)) {
        if (transfer->is_active && signal == SYSCALL_STOP)
            transfer_continue(transfer, &stopped);
        else if (transfer->is_active)
            transfer_end(transfer, &stopped);
        bool between_calls = delivers || event == PTRACE_EVENT_STOP;
        bool was_waiting = between_calls && restart_interrupted_call(&stopped);
        /* A thread that had just blocked is no sample of CPU time. */
        int64_t ticks = ticks_until_stop(tracer, tracee, at_tick) + (is_sample && !was_waiting);
        if (ticks)
            TRY(tracee_send_sample(tracer, tracee, &stopped, ticks));
        if (between_calls && !group_stop && !tracer->is_leaving && transfer_is_short(&stopped) &&
            (!delivers || is_ignored(tid, signal)))
            transfer_begin(transfer, &stopped);
    }

    if (is_timed && !tracee->wait.has_stack)
        note_time_stopped(tracer, tracee, at_tick);
    tracee->is_interrupted = false;
    ptrace(group_stop            ? PTRACE_LISTEN
           : transfer->is_active ? PTRACE_SYSCALL
                                 : PTRACE_CONT,
           tid, 0, delivers ? signal : 0);
    if (group_stop && (pid_t)tid == tracer->engine->command->pid)
        follow_job_control();
    return NULL;
}

sp_error *tracer_handle_stops(struct tracer *tracer)
{
    int64_t start = monotonic_ns();
    /* Bounded, so that a storm of signals cannot keep the ticks from coming. */
    for (size_t handled = 0; handled < 2 * tracer->tracees.count + 16; handled++) {
        int status = 0;
        pid_t tid = waitpid(-1, &status, WNOHANG | __WALL);
        command_note_status(tracer->engine->command, tid, status);
        tracer->has_backlog = tid > 0;
        if (tid <= 0) {
            tracer->no_stops_at_ns = start;
            return NULL;
        }
        uint32_t known = int_map_get(&tracer->by_tid, (uint32_t)tid);
        struct tracee *tracee = known == NO_ID ? NULL : &tracer->tracees.items[known];
        if (!tracee && WIFSTOPPED(status))
            TRY(tracee_add(tracer, (uint32_t)tid, true, &tracee));
        if (tracee)
            TRY(WIFSTOPPED(status) ? handle_stop(tracer, tracee, WSTOPSIG(status), status >> 16)
                                   : tracee_retire(tracer, tracee));
    }
    return NULL;
}
