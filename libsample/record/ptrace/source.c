/*
 * The recorder's side of the ptrace engine: starts the tracer and forwards its events.
 *
 * The tracer (tracer/tracer.h) runs in its own process group and is not the recorder's child. It
 * therefore outlives a recorder that is killed or crashes, keeps resuming the program while the
 * recorder is suspended, and is not counted among the command's descendants.
 */
#include "protocol.h"

#include "libsample/record/clock.h"
#include "libsample/record/os/procfs.h"
#include "libsample/record/source.h"

#include <errno.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* The tracer can stay for SIGNAL_BURST_NS after an ignored signal, or longer to finish a call. */
#define MAX_EXIT_WAIT_NS (1200 * NS_PER_MS)
enum {
    MAX_PTRACE_RATE = 4000, /* at a higher rate, a thread would do little but stop */
    RECEIVE_SIZE = 256 << 10,
};

struct ptrace_engine {
    int socket;
    size_t poll_slot;
    uint32_t tracer_pid;
    byte_vec inbox;
    int64_t complete_until;
    bool has_replied, has_closed;
};

/* The tracer forks and its parent exits at once. A subreaper would adopt the orphan. */
static sp_error *spawn_tracer(struct ptrace_engine *engine)
{
    char path[PATH_MAX];
    int ends[2], was_subreaper = 0;
    path_beside_library(path, TRACER_PROGRAM);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_system("cannot start %s", path);
    engine->socket = ends[0];
    SCOPED_FD far_end = ends[1];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, far_end, TRACER_SOCKET_FD);
    prctl(PR_GET_CHILD_SUBREAPER, &was_subreaper);
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    pid_t pid;
    int failure =
        posix_spawn(&pid, path, &actions, NULL, (char *[]){TRACER_PROGRAM, NULL}, environ);
    if (!failure)
        waitpid(pid, NULL, 0);
    prctl(PR_SET_CHILD_SUBREAPER, was_subreaper);
    posix_spawn_file_actions_destroy(&actions);
    errno = failure;
    return failure ? error_system("cannot start %s", path) : NULL;
}

static sp_error *handle_event(struct source *source, const struct event *event)
{
    struct ptrace_engine *engine = source->state;
    struct recorder *recorder = source->recorder;
    switch (event->kind) {
    case EVENT_CLOCK:
        engine->complete_until = (int64_t)event->time;
        return NULL;
    case EVENT_END:
        engine->has_replied = true;
        engine->tracer_pid = event->pid;
        return event->text.size ? sp_error_new(SP_ERROR_SYSTEM, "%s", event->text.data) : NULL;
    case EVENT_WARNING:
        return event->warning.is_alert ? recorder_alert(recorder, warning_event_code(event),
                                                        warning_event_message(event))
                                       : recorder_note(recorder, warning_event_code(event), "%s",
                                                       warning_event_message(event));
    case EVENT_TIMES:
        recorder->counted += event->times.on_cpu_ns;
        return recorder_post(recorder, event);
    default:
        return recorder_post(recorder, event);
    }
}

static sp_error *receive(struct source *source, int flags)
{
    struct ptrace_engine *engine = source->state;
    byte_vec *inbox = &engine->inbox;
    TRY(vec_reserve(inbox, inbox->count + RECEIVE_SIZE));
    ssize_t got = recv(engine->socket, inbox->items + inbox->count, RECEIVE_SIZE, flags);
    if (got <= 0) {
        engine->has_closed = !got || (errno != EAGAIN && errno != EINTR);
        return NULL;
    }
    inbox->count += (size_t)got;
    struct bytes rest = {inbox->items, inbox->count};
    for (struct event event; protocol_unpack(&rest, &event);)
        TRY(handle_event(source, &event));
    protocol_consume(inbox, inbox->count - rest.size);
    return NULL;
}

/* Sends a request, and blocks until the tracer replies or exits. */
static sp_error *request(struct source *source, const void *data, size_t size)
{
    struct ptrace_engine *engine = source->state;
    engine->has_replied = false;
    if (size && send(engine->socket, data, size, MSG_NOSIGNAL) < 0 && errno != EPIPE)
        return error_system("cannot reach the tracer process");
    while (!engine->has_replied && !engine->has_closed)
        TRY(receive(source, 0));
    return NULL;
}

static sp_error *check_started(const struct ptrace_engine *engine)
{
    return engine->has_closed ? sp_error_new(SP_ERROR_SYSTEM, TRACER_PROGRAM " failed to start")
                              : NULL;
}

/* LeakSanitizer attaches to its own process at exit, and fails if that is already traced. */
static sp_error *disable_leak_check(struct recorder *recorder)
{
    const char *own = getenv("LSAN_OPTIONS");
    const char *setting = arena_printf(&recorder->arena, "LSAN_OPTIONS=%s%sdetect_leaks=0",
                                       own ? own : "", own ? ":" : "");
    TRY(allocated(setting));
    return vec_push(&recorder->command_environment, setting);
}

static sp_error *prepare(struct source *source, bool *denied)
{
    struct ptrace_engine *engine = source->state;
    struct recorder *recorder = source->recorder;
    struct random random = random_from_system();
    engine->socket = -1;
    recorder->sampling = (struct sampling){
        .engine = source->kind->name,
        .metric = CPU_METRIC,
        .period_ns =
            choose_period(MIN(recorder->options->rate, (uint32_t)MAX_PTRACE_RATE), &random),
        .sees_kernel = true, /* kernel time is charged to the instruction that entered it */
        .stops_threads = true,
        .wakes_with_program = true,
    };
    *denied = access("/proc/self/schedstat", R_OK) != 0;
    if (*denied)
        return sp_error_new(SP_ERROR_SYSTEM,
                            "the ptrace engine needs /proc/PID/schedstat, which this system lacks");
    TRY(spawn_tracer(engine));
    TRY(request(source, NULL, 0));
    TRY(check_started(engine));
    TRY(recorder_watch(recorder, engine->socket, &engine->poll_slot));
    if (!recorder_follows_command(recorder))
        return NULL;
    recorder->command->tracer = (pid_t)engine->tracer_pid;
    return disable_leak_check(recorder);
}

static sp_error *start(struct source *source)
{
    struct recorder *recorder = source->recorder;
    const struct record_options *options = recorder->options;
    uint32_t command = (uint32_t)recorder->command->pid;
    bool follows_command = recorder_follows_command(recorder);
    id_vec pids = follows_command ? (id_vec){&command, 1, 1} : recorder->processes;
    struct tracer_setup setup = {.period_ns = recorder->sampling.period_ns,
                                 .stack_size = options->stack_size,
                                 .wall = options->wall,
                                 .follows_command = follows_command,
                                 .process_count = (uint32_t)pids.count,
                                 .named_count =
                                     follows_command ? 1 : (uint32_t)options->pids.count};
    TRY(trace_add_metric(recorder->trace, CPU_METRIC, ROLE_SAMPLED, &setup.cpu_metric));
    if (options->wall)
        TRY(trace_add_metric(recorder->trace, WALL_METRIC, ROLE_WALL, &setup.wall_metric));
    recorder->sampling.metric_id = setup.cpu_metric;
    SCOPED_MEMORY byte_vec message = {0};
    TRY(vec_append(&message, &setup, sizeof setup));
    TRY(vec_append(&message, pids.items, pids.count * sizeof *pids.items));
    TRY(request(source, message.items, message.count));
    return check_started(source->state);
}

static sp_error *collect(struct source *source, int64_t now)
{
    struct ptrace_engine *engine = source->state;
    struct recorder *recorder = source->recorder;
    struct pollfd *watch = &recorder->watched.items[engine->poll_slot];
    if (watch->fd < 0)
        return NULL;
    TRY(receive(source, MSG_DONTWAIT));
    recorder->complete_until = MIN(recorder->complete_until, MIN(engine->complete_until, now));
    if (!engine->has_closed)
        return NULL;
    watch->fd = -1;
    return recorder_alert(
        recorder, "tracer-killed",
        "the tracer was killed: sampling ended, and a system call may have returned early");
}

static sp_error *count(struct source *source)
{
    return request(source, &(char){REQUEST_TIMES}, 1);
}

static sp_error *stop(struct source *source)
{
    const struct ptrace_engine *engine = source->state;
    TRY(request(source, &(char){REQUEST_DETACH}, 1));
    /* No debugger or other tracer can attach until the tracer's exit has detached the threads. */
    int64_t until = monotonic_ns() + MAX_EXIT_WAIT_NS;
    while (monotonic_ns() < until && strchr("RSD", task_state(engine->tracer_pid, 0)))
        usleep(300);
    return NULL;
}

static void release(struct source *source)
{
    struct ptrace_engine *engine = source->state;
    release_fd(&engine->socket);
    vec_free(&engine->inbox);
}

const struct source_kind ptrace_source = {.name = "ptrace",
                                          .state_size = sizeof(struct ptrace_engine),
                                          .prepare = prepare,
                                          .start = start,
                                          .collect = collect,
                                          .count = count,
                                          .stop = stop,
                                          .free = release};
