/*
 * The tracer: the process that holds the ptrace engine's threads, samples them, and sends their
 * events to the recorder (../link.h).
 *
 * It wakes at each tick (ticks.h) and for each stop (stops.h). When the recorder asks it to leave,
 * or is gone, it stays only for as long as a system call that it has interrupted needs it
 * (call_tracing.h). It reads no debug data and blocks every signal, so little can end it sooner.
 */
#include "attach.h"
#include "call_tracing.h"
#include "stops.h"
#include "ticks.h"
#include "uplink.h"

#include <fcntl.h>
#include <sys/signalfd.h>

/* A thread in an uninterruptible wait puts its stop off; the recorder does not wait longer. */
#define LONGEST_LEAVING_NS (2 * NS_PER_S)
#define LEAVING_POLL_NS (20 * NS_PER_MS)
enum { SPARE_DESCRIPTORS = 128 };

struct service {
    struct record_options options;
    struct recorder recorder;
    struct tracer tracer;
    struct uplink uplink;
    int child_signals;
    int64_t answer_by; /* to the request to leave; 0 if no answer is owed */
};

/* Whoever waits for the recorder's output to close must not be waiting for us. */
static void become_daemon(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    if (fork() != 0)
        _exit(0);
    setpgid(0, 0);
    int nothing = open("/dev/null", O_RDWR);
    for (int fd = 0; fd < TRACER_LINK_FD; fd++)
        dup2(nothing, fd);
    closefrom(TRACER_LINK_FD + 1);
}

static sp_error *set_up(struct service *service, const struct tracer_setup *setup)
{
    struct tracer *tracer = &service->tracer;
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    service->options =
        (struct record_options){.wall = setup->wall, .stack_size = setup->stack_size};
    service->recorder = (struct recorder){
        .options = &service->options,
        .roster = &tracer->roster,
        .sampling = {.metric_id = setup->cpu_metric, .period_ns = setup->period_ns}};
    *tracer = (struct tracer){
        .recorder = &service->recorder,
        .roster.recorder = &service->recorder,
        .random = random_from_system(),
        .kept_descriptors = (files.rlim_cur - MIN(files.rlim_cur, SPARE_DESCRIPTORS)) * 3 / 4,
        .own_times_fd = task_open((uint32_t)getpid(), 0, "schedstat"),
        .timeout_at = INT64_MAX,
        .allowance = allowance_full(),
        .least_call_cpu_ns = INT64_MAX,
        .inherited_filters = task_status_field((uint32_t)getpid(), "Seccomp_filters", 10),
        .follows_command = setup->follows_command,
        .awaits_exec = setup->follows_command};
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    if ((service->child_signals = signalfd(-1, &child, SFD_NONBLOCK)) < 0)
        return error_system("cannot watch for signals");
    TRY(looker_start(&tracer->looker, tracer->recorder, setup->wall_metric));
    SCOPED_MEMORY uint32_t *pids = NULL;
    TRY(allocate(pids, setup->process_count));
    if (!uplink_read(pids, setup->process_count * sizeof *pids))
        return error_system("cannot read the processes to trace");
    wake_promptly();
    TRY(holders_start(&tracer->holders, setup->period_ns));
    for (uint32_t i = 0; i < setup->process_count; i++)
        TRY(tracer_attach(tracer, pids[i], i < setup->named_count));
    return NULL;
}

static int64_t next_deadline(const struct service *service)
{
    const struct tracer *tracer = &service->tracer;
    int64_t deadline = MIN(tracer->timeout_at, uplink_deadline(&service->uplink));
    if (tracer->is_sampling)
        deadline = MIN(deadline, schedule_time(&tracer->holders.schedule, tracer->tick + 1) -
                                     holders_lead(&tracer->holders, tracer->tick + 1));
    if (tracer->is_leaving)
        deadline = MIN(deadline, monotonic_ns() + LEAVING_POLL_NS);
    return tracer->has_backlog ? 0 : MIN(deadline, service->answer_by ?: INT64_MAX);
}

static void sleep_until_needed(struct service *service, bool *has_stops, bool *has_request)
{
    const struct uplink *uplink = &service->uplink;
    struct pollfd watched[] = {
        {service->child_signals, POLLIN, 0},
        {uplink->is_closed ? -1 : TRACER_LINK_FD, POLLIN | (uplink->is_blocked ? POLLOUT : 0), 0}};
    struct timespec timeout = timespec_of(MAX(next_deadline(service) - monotonic_ns(), 0));
    ppoll(watched, COUNT_OF(watched), &timeout, NULL);
    struct signalfd_siginfo signal;
    *has_stops = watched[0].revents && read(service->child_signals, &signal, sizeof signal) > 0;
    *has_request = watched[1].revents & ~POLLOUT;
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

static sp_error *run_round(struct tracer *tracer, bool has_stops)
{
    int64_t now = monotonic_ns(),
            tick = schedule_count(&tracer->holders.schedule,
                                  now + holders_lead(&tracer->holders, tracer->tick + 1));
    bool is_new_tick = tracer->is_sampling && tick > tracer->tick;
    if (is_new_tick)
        TRY(tracer_run_tick(tracer, tick));
    read_own_delay(tracer);
    if (is_new_tick && holders_lead(&tracer->holders, tick))
        TRY(tracer_await_stops(tracer));
    if (tracer->has_backlog || has_stops)
        TRY(tracer_handle_stops(tracer));
    if (now >= tracer->timeout_at)
        call_tracing_end_timeouts(tracer, now);
    return NULL;
}

static sp_error *take_request(struct service *service)
{
    struct tracer *tracer = &service->tracer;
    char request = REQUEST_LEAVE;
    service->uplink.is_closed |= !uplink_read(&request, 1);
    if (request == REQUEST_LEAVE) {
        service->answer_by = service->uplink.is_closed ? 0 : monotonic_ns() + LONGEST_LEAVING_NS;
        return NULL;
    }
    vec_each (tracee, &tracer->tracees)
        if (!tracee->is_exiting)
            TRY(tracer_settle(tracer, tracee));
    return uplink_answer(&service->uplink, tracer->recorder, NULL);
}

/* To the recorder, every thread ends here. */
static sp_error *say_farewell(struct service *service)
{
    struct tracer *tracer = &service->tracer;
    struct recorder *recorder = tracer->recorder;
    service->answer_by = 0;
    vec_each (tracee, &tracer->tracees)
        TRY(tracer_post_end(tracer, tracee));
    if (tracer->unheld * 10 > tracer->ticks_sampled && tracer->unheld > 10)
        TRY(recorder_note(recorder, "busy",
                          "for want of a CPU, the ptrace engine was late for %" PRId64
                          " ticks; system calls lose more of their time to that than other code",
                          tracer->unheld));
    TRY(looker_stop(&tracer->looker));
    vec_each (note, &recorder->notes)
        TRY(recorder_post_note(recorder, note->code, note->message, false));
    return uplink_answer(&service->uplink, recorder, NULL);
}

static sp_error *serve(struct service *service)
{
    struct tracer *tracer = &service->tracer;
    struct uplink *uplink = &service->uplink;
    while (!tracer->is_leaving || service->answer_by || !tracer_may_exit(tracer)) {
        bool has_stops, has_request;
        tracer->is_sampling = !tracer->is_leaving && !uplink_is_far_behind(uplink);
        sleep_until_needed(service, &has_stops, &has_request);
        TRY(run_round(tracer, has_stops));
        if (has_request)
            TRY(take_request(service));
        TRY(uplink_send(uplink, tracer->recorder));
        if (!tracer->is_leaving && (uplink->is_closed || service->answer_by))
            tracer_begin_leaving(tracer);
        if (service->answer_by &&
            (!tracer_awaits_stop(tracer) || monotonic_ns() >= service->answer_by))
            TRY(say_farewell(service));
    }
    return NULL;
}

int main(void)
{
    struct service service = {0};
    struct tracer_setup setup;
    become_daemon();
    if (!succeeded(uplink_answer(&service.uplink, &service.recorder, NULL)) ||
        !uplink_read(&setup, sizeof setup))
        return EXIT_FAILURE;
    sp_error *error = set_up(&service, &setup);
    error = error ? error : uplink_answer(&service.uplink, &service.recorder, NULL);
    error = error ? error : serve(&service);
    if (error)
        succeeded(uplink_answer(&service.uplink, &service.recorder, error));
    uplink_drain(&service.uplink);
    /* At once: a thread that stops from here on waits for the kernel to detach it. */
    _exit(error ? EXIT_FAILURE : EXIT_SUCCESS);
}
