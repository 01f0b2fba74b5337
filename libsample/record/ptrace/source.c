/* The ptrace engine: attaching, the tracer's rounds, and leaving. */
#include "sanitizers.h"
#include "stops.h"
#include "ticks.h"

#include "libsample/record/source.h"

#include <sys/ptrace.h>

#define LONGEST_LEAVING_NS (2 * NS_PER_S)
enum {
    FOLLOWED = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC |
               PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD,
    MAX_PTRACE_RATE = 4000, /* faster than this, a thread would do little but stop */
    SPARE_DESCRIPTORS = 128,
};

static sp_error *explain_denial(const struct recorder *recorder, uint32_t pid)
{
    long scope = kernel_setting("kernel/yama/ptrace_scope", 0),
         needed = recorder_follows_command(recorder) ? 1 : 0;
    if (task_status_field(pid, "TracerPid", 10))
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
static sp_error *seize_threads(struct tracer *tracer, uint32_t pid)
{
    SCOPED_MEMORY id_vec threads = {0};
    for (size_t before = SIZE_MAX; before != tracer->tracees.count;) {
        before = tracer->tracees.count;
        TRY(list_tasks(pid, &threads));
        vec_each (tid, &threads) {
            struct tracee *tracee;
            if (!keyed_find(&tracer->tracees, *tid) && ptrace(PTRACE_SEIZE, *tid, 0, FOLLOWED) == 0)
                TRY(tracer_add(tracer, *tid, false, &tracee));
        }
    }
    if (keyed_find(&tracer->processes, pid))
        return tracer->awaits_exec ? NULL : sanitizers_check(tracer->recorder, pid);
    /* A descendant may have ended since it was listed, or be ours already. */
    bool is_named = tracer->awaits_exec || ids_contain(&tracer->recorder->options->pids, pid);
    struct task_status status;
    bool is_denied = task_status_read(pid, pid, &status) && status.state != 'Z' &&
                     task_status_field(pid, "TracerPid", 10) != (uint64_t)gettid();
    return is_named || is_denied ? explain_denial(tracer->recorder, pid) : NULL;
}

static sp_error *prepare(struct source *source, bool *denied)
{
    struct tracer *tracer = source->state;
    struct recorder *recorder = source->recorder;
    struct random random = random_from_system();
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    *tracer = (struct tracer){
        .recorder = recorder,
        .kept_descriptors = (files.rlim_cur - MIN(files.rlim_cur, SPARE_DESCRIPTORS)) * 3 / 4,
        .own_times_fd = task_open((uint32_t)getpid(), (uint32_t)gettid(), "schedstat"),
        .timeout_at = INT64_MAX,
        .awaits_exec = recorder_follows_command(recorder)};
    recorder->reaps_children = true;
    recorder->sampling = (struct sampling){
        .engine = source->kind->name,
        .metric = CPU_METRIC,
        .period_ns =
            choose_period(MIN(recorder->options->rate, (uint32_t)MAX_PTRACE_RATE), &random),
        .sees_kernel = true, /* its time is charged to the instruction that entered it */
    };
    *denied = tracer->own_times_fd < 0;
    if (*denied)
        return sp_error_new(SP_ERROR_SYSTEM,
                            "the ptrace engine needs /proc/PID/schedstat, which this system lacks");
    return tracer->awaits_exec ? sanitizers_prepare(recorder) : NULL;
}

static sp_error *start(struct source *source)
{
    struct tracer *tracer = source->state;
    struct recorder *recorder = source->recorder;
    TRY(trace_add_metric(recorder->trace, CPU_METRIC, METRIC_SAMPLED,
                         &recorder->sampling.metric_id));
    TRY(looker_start(&tracer->looker, recorder));
    if (tracer->awaits_exec)
        TRY(seize_threads(tracer, (uint32_t)recorder->command->pid));
    vec_each (pid, &recorder->processes)
        TRY(seize_threads(tracer, *pid));
    return holders_start(&tracer->holders, recorder->sampling.period_ns);
}

static int64_t deadline(struct source *source, int64_t now)
{
    const struct tracer *tracer = source->state;
    int64_t next_tick = schedule_time(&tracer->holders.schedule, tracer->tick + 1) -
                        holders_lead(&tracer->holders, tracer->tick + 1);
    return tracer->has_backlog ? now : MIN(next_tick, tracer->timeout_at);
}

static void break_off_timeouts(struct tracer *tracer, int64_t now)
{
    tracer->timeout_at = INT64_MAX;
    vec_each (tracee, &tracer->tracees) {
        struct timeout *timeout = &tracee->timeout;
        if (!timeout->deadline || timeout->is_broken_off)
            continue;
        if (timeout->deadline > now)
            tracer->timeout_at = MIN(tracer->timeout_at, timeout->deadline);
        else
            timeout->is_broken_off = ptrace(PTRACE_INTERRUPT, tracee->tid, 0, 0) == 0;
    }
}

/* It is of use only for a thread that has rivals. */
static void read_own_delay(struct tracer *tracer)
{
    struct run_times before = tracer->own_times;
    tracer->own_times = (struct run_times){0};
    if (tracer->tick < tracer->has_rivals_until)
        run_times_read(tracer->own_times_fd, &tracer->own_times);
    tracer->queued_ns =
        before.slices ? MAX(tracer->own_times.runnable_ns - before.runnable_ns, 0) : 0;
}

static sp_error *collect(struct source *source, int64_t now)
{
    struct tracer *tracer = source->state;
    int64_t tick = schedule_count(&tracer->holders.schedule,
                                  now + holders_lead(&tracer->holders, tracer->tick + 1));
    bool is_new_tick = tick > tracer->tick;
    if (is_new_tick)
        TRY(tracer_run_tick(tracer, tick));
    read_own_delay(tracer);
    if (is_new_tick && holders_lead(&tracer->holders, tick))
        TRY(tracer_await_stops(tracer));
    if (tracer->has_backlog || source->recorder->child_signalled)
        TRY(tracer_handle_stops(tracer));
    if (now >= tracer->timeout_at)
        break_off_timeouts(tracer, now);
    return NULL;
}

static sp_error *count(struct source *source)
{
    struct tracer *tracer = source->state;
    vec_each (tracee, &tracer->tracees) {
        if (tracer->awaits_exec || tracee->is_exiting)
            continue;
        TRY(tracee_flush_wait(tracer->recorder, tracee, tracer->looker.wall_metric));
        TRY(tracee_post_times(tracer->recorder, tracee));
    }
    return NULL;
}

static sp_error *note_doubts(const struct tracer *tracer)
{
    if (tracer->unheld * 10 > tracer->ticks_sampled && tracer->unheld > 10)
        TRY(recorder_note(tracer->recorder, "busy",
                          "the machine was busy, and the ptrace engine was late for %" PRId64
                          " ticks; system calls lose more of their time to that than other code",
                          tracer->unheld));
    return looker_stop(&tracer->looker);
}

/*
 * The kernel detaches the threads when this one ends, and wakes none of them to do it. Only
 * stops that we have asked for, and transfers, must be seen through first.
 */
static sp_error *stop(struct source *source)
{
    struct tracer *tracer = source->state;
    holders_stop(&tracer->holders);
    tracer->is_leaving = true;
    vec_each (tracee, &tracer->tracees)
        if (tracee->transfer.is_active && ptrace(PTRACE_INTERRUPT, tracee->tid, 0, 0) == 0)
            tracee->is_interrupted = true;
    bool pending = true;
    for (int64_t until = monotonic_ns() + LONGEST_LEAVING_NS; pending && monotonic_ns() < until;) {
        TRY(tracer_handle_stops(tracer));
        pending = tracer->has_backlog;
        vec_each (tracee, &tracer->tracees)
            pending |= tracee->is_interrupted || tracee->transfer.is_active ||
                       tracee->timeout.is_broken_off;
        if (pending && !tracer->has_backlog)
            usleep(200);
    }
    while (tracer->tracees.count)
        TRY(tracer_retire(tracer, vec_last(&tracer->tracees)));
    return note_doubts(tracer);
}

static void release(struct source *source)
{
    tracer_free(source->state);
}

const struct source_kind ptrace_source = {
    "ptrace", sizeof(struct tracer), prepare,      start,          deadline,
    collect,  .count = count,        .stop = stop, .free = release};
