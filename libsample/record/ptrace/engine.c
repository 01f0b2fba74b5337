/* The ptrace engine: at each tick, stop the threads that are on a CPU, and look. */
#include "tracees.h"

#include <errno.h>
#include <poll.h>
#include <sys/ptrace.h>

#define STEP_NS (10 * NS_PER_MS)
#define LONGEST_LEAVING_NS (2 * NS_PER_S)
enum {
    FOLLOWED = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC |
               PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD,
    /* Threads that have not run for this many ticks take turns at being looked at. */
    COLD_AFTER_TICKS = 100,
    COLD_LOOKS_PER_TICK = 48,
    MOST_UNHELD_TICKS = 8,
};

static sp_error *explain_denial(const struct engine *engine)
{
    long scope = kernel_setting("kernel/yama/ptrace_scope", 0),
         needed = engine->options->pid ? 0 : 1;
    if (task_status_field(engine_target(engine), "TracerPid", 10))
        return sp_error_new(SP_ERROR_SYSTEM,
                            "ptrace is denied, as the process is being traced already");
    if (scope > needed)
        return sp_error_new(SP_ERROR_SYSTEM,
                            "ptrace is denied (allow it with: sysctl kernel.yama.ptrace_scope=%ld)",
                            needed);
    return sp_error_new(SP_ERROR_SYSTEM, "ptrace is denied (it takes the process's owner; in a "
                                         "container, allow it with --cap-add SYS_PTRACE)");
}

/* Seizing does not stop a thread. Threads that a seized one starts are traced from birth. */
static sp_error *seize_threads(struct tracer *tracer, bool *denied)
{
    SCOPED_MEMORY id_vec threads = {0};
    for (size_t before = SIZE_MAX; before != tracer->tracees.count;) {
        before = tracer->tracees.count;
        TRY(list_tasks(engine_target(tracer->engine), &threads));
        vec_each (tid, &threads) {
            struct tracee *tracee;
            if (int_map_get(&tracer->by_tid, *tid) == NO_ID &&
                ptrace(PTRACE_SEIZE, *tid, 0, FOLLOWED) == 0)
                TRY(tracee_add(tracer, *tid, false, &tracee));
        }
    }
    *denied = !tracer->tracees.count;
    if (*denied)
        return explain_denial(tracer->engine);
    return tracer->tracees.items[0].times_fd < 0
               ? sp_error_new(
                     SP_ERROR_SYSTEM,
                     "the ptrace engine needs /proc/PID/schedstat, which this system lacks")
               : NULL;
}

static sp_error *start(struct engine *engine, bool *denied)
{
    struct tracer *tracer;
    TRY(allocate(tracer, 1));
    engine->state = tracer;
    engine->sees_kernel = true; /* its time is charged to the instruction that entered it */
    tracer->engine = engine;
    tracer->own_times_fd = task_open((uint32_t)getpid(), (uint32_t)gettid(), "schedstat");
    tracer->awaits_exec = !engine->options->pid;
    TRY(seize_threads(tracer, denied));
    return holders_start(&tracer->holders, engine->period_ns);
}

static sp_error *sample_running(struct tracer *tracer, struct tracee *tracee, bool is_cold)
{
    if (tracee->transfer.is_active)
        return tracee_send_sample(tracer, tracee, NULL, 1);
    /* A skipped tick's time is not lost, as samples are scaled to the thread's exact CPU time. */
    bool has_rivals = tracer->tick < tracee->has_rivals_until;
    if (!holders_hold(&tracer->holders, tracee->status.cpu, tracer->tick, has_rivals) || is_cold) {
        count_add(&tracer->engine->counts.crowded, has_rivals);
        if (++tracee->unheld_ticks <= MOST_UNHELD_TICKS && !is_cold)
            return NULL;
        count_add(&tracer->engine->counts.biased, 1);
    }
    tracee->unheld_ticks = 0;
    tracee->interrupted_at_ns = monotonic_ns();
    if (ptrace(PTRACE_INTERRUPT, tracee->wait.tid, 0, 0) == 0)
        tracee->is_interrupted = true;
    return NULL;
}

static sp_error *look_at(struct tracer *tracer, struct tracee *tracee, bool is_cold)
{
    char text[1024];
    if (tracee->is_interrupted || tracee->is_exiting || !tracee_update_times(tracer, tracee))
        return NULL;
    tracee->active_at = tracer->tick;
    TRY(wait_end(&tracer->engine->waits, &tracee->wait));
    if (!read_again(tracee->status_fd, text, sizeof text) ||
        !task_status_parse(text, &tracee->status) || tracee->status.state != 'R')
        return NULL;
    return sample_running(tracer, tracee, is_cold);
}

static sp_error *sample_waiting(struct tracer *tracer, struct tracee *tracee, int64_t weight)
{
    bool was_running = tracee->active_at == tracer->tick &&
                       (tracee->status.state == 'R' || tracee->status.state == 't');
    if (was_running || tracee->is_exiting)
        return NULL;
    if (!tracee->wait.has_stack) {
        /* An uninterruptible wait puts off a stop that we have asked for. */
        if (!task_status_read(tracee->wait.pid, tracee->wait.tid, &tracee->status) ||
            (tracee->is_interrupted && tracee->status.state != 'D'))
            return NULL;
        TRY(tracee_update_mappings(tracer, tracee));
    }
    enum wait_look look;
    return wait_sample(&tracer->engine->waits, &tracee->wait, weight, &look);
}

static sp_error *run_tick(struct tracer *tracer, int64_t tick)
{
    const struct ticker *ticker = &tracer->holders.ticker;
    int64_t weight = (tick - tracer->tick) * ticker->period;
    bool new_second =
        ticker_time(ticker, tick) / NS_PER_S != ticker_time(ticker, tracer->tick) / NS_PER_S;
    tracer->tick = tick;
    size_t count = tracer->awaits_exec ? 0 : tracer->tracees.count;
    bool all_hot = count <= COLD_LOOKS_PER_TICK;
    holders_gather(&tracer->holders, tick);
    size_t first =
        (size_t)hash_int((uint64_t)tick) >> 1; /* the hold may end before the list does */
    for (size_t i = 0; i < count; i++) {
        struct tracee *tracee = &tracer->tracees.items[(first + i) % count];
        if (all_hot || tick - tracee->active_at < COLD_AFTER_TICKS)
            TRY(look_at(tracer, tracee, false));
    }
    holders_release(&tracer->holders, tick);
    for (size_t i = 0; !all_hot && i < COLD_LOOKS_PER_TICK; i++) {
        struct tracee *tracee = &tracer->tracees.items[tracer->next_cold++ % count];
        if (tick - tracee->active_at >= COLD_AFTER_TICKS)
            TRY(look_at(tracer, tracee, true));
    }
    for (size_t i = 0; i < count && tracer->engine->options->wall; i++) {
        TRY(sample_waiting(tracer, &tracer->tracees.items[i], weight));
        if (new_second)
            TRY(wait_flush(&tracer->engine->waits, &tracer->tracees.items[i].wait));
    }
    return NULL;
}

/* Sleeps until a thread stops or a signal comes; true if the signal is not for the tracer. */
static bool wait_for_stops(struct tracer *tracer, int64_t deadline)
{
    struct pollfd polled[] = {{.fd = tracer->engine->child_signals, .events = POLLIN},
                              {.fd = tracer->engine->signals, .events = POLLIN}};
    struct timespec timeout =
        timespec_of(tracer->has_backlog ? 0 : MAX(deadline - monotonic_ns(), 0));
    ppoll(polled, COUNT_OF(polled), &timeout, NULL);
    struct run_times before = tracer->own_times;
    run_times_read(tracer->own_times_fd, &tracer->own_times);
    tracer->queued_ns = tracer->own_times.runnable_ns - before.runnable_ns;
    tracer->has_backlog |= polled[0].revents && take_child_signal(tracer->engine);
    return polled[1].revents != 0;
}

static sp_error *step(struct engine *engine)
{
    struct tracer *tracer = engine->state;
    const struct ticker *ticker = &tracer->holders.ticker;
    bool had_exited = engine->command->has_exited, awaited_exec = tracer->awaits_exec,
         signalled = false;
    for (int64_t end = monotonic_ns() + STEP_NS; !signalled && monotonic_ns() < end;) {
        signalled = wait_for_stops(tracer, MIN(end, ticker_time(ticker, tracer->tick + 1)));
        int64_t tick = ticker_count(ticker, monotonic_ns());
        if (tick > tracer->tick)
            TRY(run_tick(tracer, tick));
        if (tracer->has_backlog)
            TRY(tracer_handle_stops(tracer));
        if (engine->command->has_exited != had_exited || tracer->awaits_exec != awaited_exec)
            break;
    }
    return NULL;
}

/*
 * The kernel detaches the threads when this one ends, and wakes none of them to do it. Only
 * stops that we have asked for, and transfers, must be seen through first.
 */
static sp_error *stop(struct engine *engine)
{
    struct tracer *tracer = engine->state;
    holders_stop(&tracer->holders);
    tracer->is_leaving = true;
    vec_each (tracee, &tracer->tracees)
        if (tracee->transfer.is_active && ptrace(PTRACE_INTERRUPT, tracee->wait.tid, 0, 0) == 0)
            tracee->is_interrupted = true;
    bool pending = true;
    for (int64_t deadline = monotonic_ns() + LONGEST_LEAVING_NS;
         pending && monotonic_ns() < deadline;) {
        TRY(tracer_handle_stops(tracer));
        pending = false;
        vec_each (tracee, &tracer->tracees)
            pending |= tracee->is_interrupted || tracee->transfer.is_active;
        if (pending)
            wait_for_stops(tracer, monotonic_ns() + NS_PER_MS);
    }
    while (tracer->tracees.count)
        TRY(tracee_retire(tracer, vec_last(&tracer->tracees)));
    return NULL;
}

static void release(struct engine *engine)
{
    struct tracer *tracer = TAKE(engine->state);
    if (!tracer)
        return;
    holders_stop(&tracer->holders);
    vec_each (tracee, &tracer->tracees) {
        release_fd(&tracee->status_fd);
        release_fd(&tracee->times_fd);
    }
    release_fd(&tracer->own_times_fd);
    vec_free(&tracer->tracees);
    vec_free(&tracer->processes);
    vec_free(&tracer->mappings);
    int_map_free(&tracer->by_tid);
    int_map_free(&tracer->process_of_pid);
    free(tracer);
}

const struct engine_kind ptrace_engine = {"ptrace", start, step, stop, release};
