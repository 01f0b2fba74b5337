/*
 * The tracer's event loop. It reads no debug data and blocks all signals, so that it rarely dies
 * before the calls that it has interrupted are finished. See tracer.h for an overview.
 */
#include "attach.h"
#include "breakpoints.h"
#include "call_tracing.h"
#include "crash_handlers.h"
#include "sender.h"
#include "stops.h"
#include "ticks.h"

#include "libsample/binary/elf/guard.h"

#include <fcntl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

/* An uninterruptible wait delays a thread's stop. The recorder gets its reply by this time. */
#define MAX_DETACH_NS (2 * NS_PER_S)
#define DETACH_POLL_NS (20 * NS_PER_MS) /* no event marks the end of a burst of signals */
/* Fewer late ticks than either of these do not justify a warning. */
enum { LATE_PERCENT = 10, MIN_LATE_TICKS = 10 };
enum { SPARE_DESCRIPTORS = 128 }; /* never used to cache /proc files */

struct service {
    struct record_options options;
    struct recorder recorder;
    struct tracer tracer;
    struct sender sender;
    int child_signals;
    int64_t reply_by; /* the deadline for replying to REQUEST_DETACH, or 0 */
};

/* Closes inherited descriptors, which would keep a pipe from the recorder's output open. */
static void become_daemon(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setpgid(0, 0);
    int nothing = open("/dev/null", O_RDWR);
    for (int fd = 0; fd < TRACER_SOCKET_FD; fd++)
        dup2(nothing, fd);
    closefrom(TRACER_SOCKET_FD + 1);
}

static sp_error *set_up(struct service *service, const struct tracer_setup *setup)
{
    struct tracer *tracer = &service->tracer;
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    bool is_engine = !setup->is_beside_perf && !setup->only_follows;
    service->options = (struct record_options){.wall = setup->wall && is_engine,
                                               .stack_size = setup->stack_size,
                                               .ignores_python = setup->ignores_python};
    service->recorder = (struct recorder){.options = &service->options,
                                          .pid = setup->recorder_pid,
                                          .task_table = &tracer->task_table,
                                          .sampling = {.metric_id = setup->cpu_metric,
                                                       .wall_metric_id = setup->wall_metric,
                                                       .period_ns = setup->period_ns}};
    *tracer = (struct tracer){
        .recorder = &service->recorder,
        .task_table.recorder = &service->recorder,
        .random = random_from_system(),
        .max_cached_fds = (files.rlim_cur - MIN(files.rlim_cur, SPARE_DESCRIPTORS)) * 3 / 4,
        .own_times_fd = task_open((uint32_t)getpid(), 0, "schedstat"),
        .timeout_at = INT64_MAX,
        .holds_until = INT64_MAX,
        .bucket = token_bucket_full(),
        .min_call_cpu_ns = INT64_MAX,
        .inherited_filters = task_status_field((uint32_t)getpid(), "Seccomp_filters", 10),
        .follows_command = setup->follows_command,
        .is_beside_perf = setup->is_beside_perf,
        .only_follows = setup->only_follows,
        .places_breakpoints = setup->places_breakpoints,
        .placing_until = INT64_MAX,
        .reports_waits = setup->wall && !is_engine,
        .awaits_exec = setup->follows_command};
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    if ((service->child_signals = signalfd(-1, &child, SFD_NONBLOCK)) < 0)
        return error_system("cannot watch for signals");
    TRY(offcpu_sampler_start(&tracer->offcpu_sampler, tracer->recorder));
    SCOPED_MEMORY id_vec pids = {0}, excluded = {0};
    TRY(vec_extend_to(&pids, setup->process_count));
    TRY(vec_extend_to(&excluded, setup->excluded_count));
    if (!read_from_recorder(pids.items, pids.count * sizeof *pids.items) ||
        !read_from_recorder(excluded.items, excluded.count * sizeof *excluded.items))
        return error_system("cannot read the processes to trace");
    wake_promptly();
    schedule_draw(&tracer->schedule, monotonic_ns(), setup->period_ns, &tracer->random);
    TRY(preemptors_start(&tracer->preemptors, &tracer->schedule, !setup->only_follows));
    /* This ends, since a seized process stops when it forks, and its child does too. */
    for (size_t i = 0; i < pids.count; i++) {
        sp_error *error = tracer_attach(tracer, pids.items[i], i < setup->named_count);
        if (i < setup->process_count)
            TRY(error);
        else if (!succeeded(error))
            TRY(vec_push(&excluded, pids.items[i]));
        if (i + 1 == pids.count && !setup->follows_command)
            TRY(adopt_descendants(&pids, &excluded));
    }
    return NULL;
}

static int64_t next_deadline(const struct service *service)
{
    const struct tracer *tracer = &service->tracer;
    int64_t deadline = MIN(tracer->timeout_at, sender_deadline(&service->sender));
    deadline = MIN(deadline, MIN(tracer->holds_until, tracer->placing_until));
    if (tracer->is_sampling)
        deadline = MIN(deadline, schedule_time(&tracer->schedule, tracer->tick + 1) -
                                     preemptors_lead(&tracer->preemptors, tracer->tick + 1));
    if (tracer->is_detaching)
        deadline = MIN(deadline, monotonic_ns() + DETACH_POLL_NS);
    return tracer->has_backlog ? 0 : MIN(deadline, service->reply_by ?: INT64_MAX);
}

static void sleep_until_needed(struct service *service, bool *has_stops, bool *has_request)
{
    const struct sender *sender = &service->sender;
    struct pollfd watched[] = {
        {service->child_signals, POLLIN, 0},
        {sender->is_closed ? -1 : TRACER_SOCKET_FD,
         (service->tracer.is_detaching ? 0 : POLLIN) | (sender->is_blocked ? POLLOUT : 0), 0}};
    struct timespec timeout = timespec_of(MAX(next_deadline(service) - monotonic_ns(), 0));
    ppoll(watched, COUNT_OF(watched), &timeout, NULL);
    struct signalfd_siginfo signal;
    *has_stops = watched[0].revents && read(service->child_signals, &signal, sizeof signal) > 0;
    *has_request = watched[1].revents & ~POLLOUT;
}

/* The tracer's own run-queue delay matters only while some thread's CPU is contended. */
static void read_own_delay(struct tracer *tracer)
{
    struct run_times before = tracer->own_times;
    tracer->own_times = (struct run_times){0};
    if (tracer->tick < tracer->contended_until)
        run_times_read(tracer->own_times_fd, &tracer->own_times);
    tracer->queued_ns =
        before.slices ? MAX(tracer->own_times.runnable_ns - before.runnable_ns, 0) : 0;
}

static sp_error *run_round(struct tracer *tracer, bool has_stops)
{
    int64_t now = monotonic_ns(),
            tick = schedule_count(&tracer->schedule,
                                  now + preemptors_lead(&tracer->preemptors, tracer->tick + 1));
    bool is_new_tick = tracer->is_sampling && tick > tracer->tick;
    if (is_new_tick)
        TRY(tracer_run_tick(tracer, tick));
    read_own_delay(tracer);
    if (is_new_tick && preemptors_lead(&tracer->preemptors, tick))
        TRY(tracer_await_stops(tracer));
    if (tracer->has_backlog || has_stops)
        TRY(tracer_handle_stops(tracer));
    if (now >= tracer->timeout_at)
        call_tracing_end_timeouts(tracer, now);
    TRY(breakpoints_end_overdue_holds(tracer, now));
    return crash_handlers_end_overdue_holds(tracer, now);
}

static sp_error *handle_request(struct service *service)
{
    struct tracer *tracer = &service->tracer;
    char request = REQUEST_DETACH;
    /* Anything after REQUEST_DETACH is for the next episode, so this must be the socket's end. */
    service->sender.is_closed |= tracer->is_detaching || !read_from_recorder(&request, 1);
    if (request == REQUEST_DETACH) {
        service->reply_by = service->sender.is_closed ? 0 : monotonic_ns() + MAX_DETACH_NS;
        return NULL;
    }
    if (request == REQUEST_FLUSH) {
        service->sender.flushed_at = 0;
        return NULL;
    }
    struct placement placement;
    if (request == REQUEST_PLACE) {
        if (read_from_recorder(&placement, sizeof placement))
            breakpoints_place(tracer, &placement);
        return NULL;
    }
    uint32_t pid;
    if (request == REQUEST_ATTACH)
        return read_from_recorder(&pid, sizeof pid) ? tracer_attach_beside_perf(tracer, pid) : NULL;
    vec_each (tracee, &tracer->tracees)
        if (tracee->state != TRACEE_EXITING)
            TRY(tracer_flush(tracer, tracee));
    return sender_reply(&service->sender, tracer->recorder, NULL);
}

/* Reports every thread to the recorder as exited. */
static sp_error *send_final_events(struct service *service)
{
    struct tracer *tracer = &service->tracer;
    struct recorder *recorder = tracer->recorder;
    service->reply_by = 0;
    vec_each (tracee, &tracer->tracees)
        TRY(tracer_post_end(tracer, tracee));
    if (!tracer->is_beside_perf &&
        tracer->late_ticks > MAX(tracer->ticks_sampled * LATE_PERCENT / 100, MIN_LATE_TICKS))
        TRY(recorder_note(recorder, "busy",
                          "the tracer was late for %" PRId64
                          " ticks, so system calls may be undercounted",
                          tracer->late_ticks));
    if (tracer->has_refused_breakpoint)
        TRY(recorder_note(recorder, "calls-missed",
                          "some calls may be missing: a thread had no breakpoint free"));
    TRY(offcpu_sampler_stop(&tracer->offcpu_sampler));
    vec_each (note, &recorder->notes)
        TRY(recorder_post_note(recorder, note->code, note->message, false));
    return sender_reply(&service->sender, recorder, NULL);
}

static sp_error *serve(struct service *service)
{
    struct tracer *tracer = &service->tracer;
    struct sender *sender = &service->sender;
    while (!tracer->is_detaching || service->reply_by || !tracer_may_exit(tracer)) {
        bool has_stops, has_request;
        tracer->is_sampling = !tracer->is_detaching && !sender_is_far_behind(sender);
        sleep_until_needed(service, &has_stops, &has_request);
        TRY(run_round(tracer, has_stops));
        if (has_request)
            TRY(handle_request(service));
        TRY(sender_send(sender, tracer->recorder));
        if (!tracer->is_detaching && (sender->is_closed || service->reply_by))
            tracer_begin_detach(tracer);
        if (service->reply_by &&
            (!tracer_awaits_stop(tracer) || monotonic_ns() >= service->reply_by))
            TRY(send_final_events(service));
    }
    return NULL;
}

static _Noreturn void trace(bool replies)
{
    struct service service = {0};
    struct tracer_setup setup;
    if (!read_from_recorder(&setup, sizeof setup))
        _exit(EXIT_FAILURE);
    sp_error *error = set_up(&service, &setup);
    error = error || !replies ? error : sender_reply(&service.sender, &service.recorder, NULL);
    error = error ? error : serve(&service);
    if (error)
        succeeded(sender_reply(&service.sender, &service.recorder, error));
    sender_drain(&service.sender);
    crash_handlers_release(&service.tracer);
    /* Exit immediately: a thread that stops from here on waits until the kernel detaches it. */
    _exit(error ? EXIT_FAILURE : EXIT_SUCCESS);
}

/* Only a tracer's exit detaches threads without waking them, so each episode has a process. */
int main(void)
{
    guard_install_handlers();
    become_daemon();
    int status = 0;
    for (char request; !status && read_from_recorder(&request, 1);) {
        pid_t episode = request == REQUEST_EPISODE ? fork() : 0;
        if (episode == 0)
            trace(request == REQUEST_ENGINE);
        if (episode < 0 || waitpid(episode, &status, 0) < 0)
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
