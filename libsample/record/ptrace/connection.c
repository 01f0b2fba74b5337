#include "connection.h"

#include "libsample/record/os/procfs.h"

#include <errno.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The tracer can stay for SIGNAL_BURST_NS after an ignored signal, or longer to finish a call. */
#define MAX_EXIT_WAIT_NS (1200 * NS_PER_MS)
enum { RECEIVE_SIZE = 256 << 10 };

/* The tracer's parent exits at once, with any errno. A subreaper would adopt the orphan. */
static int spawn_orphan(const char *path, const posix_spawn_file_actions_t *actions,
                        pid_t *tracer_pid)
{
    int was_subreaper = 0, status = 0, report[2];
    if (pipe(report) != 0)
        return errno;
    prctl(PR_GET_CHILD_SUBREAPER, &was_subreaper);
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    pid_t parent = fork();
    if (parent == 0) {
        int failure =
            posix_spawn(tracer_pid, path, actions, NULL, (char *[]){TRACER_PROGRAM, NULL}, environ);
        _exit(failure ?: write(report[1], tracer_pid, sizeof *tracer_pid) < 0 ? errno : 0);
    }
    int failure = parent < 0 || waitpid(parent, &status, 0) < 0 ? errno : WEXITSTATUS(status);
    prctl(PR_SET_CHILD_SUBREAPER, was_subreaper);
    close(report[1]);
    if (!failure && read(report[0], tracer_pid, sizeof *tracer_pid) != sizeof *tracer_pid)
        failure = EIO;
    close(report[0]);
    return failure;
}

sp_error *connection_open(struct connection *connection, struct source *source,
                          sp_error *(*handle)(struct source *, const struct event *))
{
    char path[PATH_MAX];
    int ends[2];
    pid_t pid = 0;
    *connection = (struct connection){source, handle, .socket = -1};
    path_beside_library(path, TRACER_PROGRAM);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_system("cannot start %s", path);
    connection->socket = ends[0];
    SCOPED_FD far_end = ends[1];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, far_end, TRACER_SOCKET_FD);
    int failure = spawn_orphan(path, &actions, &pid);
    posix_spawn_file_actions_destroy(&actions);
    if ((errno = failure))
        return error_system("cannot start %s", path);
    connection->tracer_pid = (uint32_t)pid;
    if (recorder_follows_command(source->recorder))
        source->recorder->command->tracer = pid;
    return recorder_watch(source->recorder, connection->socket, &connection->poll_slot);
}

static sp_error *handle_event(struct connection *connection, const struct event *event)
{
    struct recorder *recorder = connection->source->recorder;
    switch (event->kind) {
    case EVENT_CLOCK:
        connection->complete_until = (int64_t)event->time;
        return NULL;
    case EVENT_END:
        connection->has_replied = true;
        connection->tracer_pid = event->pid;
        return event->text.size ? sp_error_new(SP_ERROR_SYSTEM, "%s", event->text.data) : NULL;
    case EVENT_WARNING:
        return event->warning.is_alert ? recorder_alert(recorder, warning_event_code(event),
                                                        warning_event_message(event))
                                       : recorder_note(recorder, warning_event_code(event), "%s",
                                                       warning_event_message(event));
    default:
        return connection->handle(connection->source, event);
    }
}

static sp_error *receive(struct connection *connection, int flags)
{
    byte_vec *inbox = &connection->inbox;
    TRY(vec_reserve(inbox, inbox->count + RECEIVE_SIZE));
    ssize_t got = recv(connection->socket, inbox->items + inbox->count, RECEIVE_SIZE, flags);
    if (got <= 0) {
        connection->has_closed = !got || (errno != EAGAIN && errno != EINTR);
        return NULL;
    }
    inbox->count += (size_t)got;
    struct bytes rest = {inbox->items, inbox->count};
    for (struct event event; protocol_unpack(&rest, &event);)
        TRY(handle_event(connection, &event));
    protocol_consume(inbox, inbox->count - rest.size);
    return NULL;
}

sp_error *connection_send(struct connection *connection, const void *data, size_t size)
{
    connection->has_replied = false;
    return size && send(connection->socket, data, size, MSG_NOSIGNAL) < 0 && errno != EPIPE
               ? error_system("cannot reach the tracer process")
               : NULL;
}

sp_error *connection_request(struct connection *connection, const void *data, size_t size)
{
    TRY(connection_send(connection, data, size));
    while (!connection->has_replied && !connection->has_closed)
        TRY(receive(connection, 0));
    return NULL;
}

sp_error *connection_trace_all(struct connection *connection, struct tracer_setup setup)
{
    struct recorder *recorder = connection->source->recorder;
    uint32_t command = (uint32_t)recorder->command->pid;
    bool follows_command = recorder_follows_command(recorder);
    id_vec pids = follows_command ? (id_vec){&command, 1, 1} : recorder->processes;
    setup.follows_command = follows_command;
    setup.process_count = (uint32_t)pids.count;
    setup.named_count = follows_command ? 1 : (uint32_t)recorder->options->pids.count;
    setup.excluded_count = (uint32_t)recorder->excluded.count;
    SCOPED_MEMORY byte_vec message = {0};
    TRY(vec_push(&message, REQUEST_ENGINE));
    TRY(vec_append(&message, &setup, sizeof setup));
    TRY(vec_append(&message, pids.items, pids.count * sizeof *pids.items));
    TRY(vec_append(&message, recorder->excluded.items, setup.excluded_count * sizeof *pids.items));
    sp_error *error = connection_request(connection, message.items, message.count);
    if (!error && !connection->has_closed) {
        recorder->tracer = connection;
        return NULL;
    }
    recorder->watched.items[connection->poll_slot].fd = -1;
    return error ?: sp_error_new(SP_ERROR_SYSTEM, TRACER_PROGRAM " failed to start");
}

sp_error *connection_place(struct connection *connection, const struct placement *placement)
{
    uint8_t message[1 + sizeof *placement] = {REQUEST_PLACE};
    memcpy(message + 1, placement, sizeof *placement);
    return connection_send(connection, message, sizeof message);
}

sp_error *connection_detach(struct connection *connection)
{
    connection->source->recorder->tracer = NULL;
    TRY(connection_request(connection, &(char){REQUEST_DETACH}, 1));
    connection_await_exit(connection);
    return NULL;
}

sp_error *connection_collect(struct connection *connection)
{
    struct recorder *recorder = connection->source->recorder;
    struct pollfd *watch = &recorder->watched.items[connection->poll_slot];
    if (watch->fd < 0)
        return NULL;
    TRY(receive(connection, MSG_DONTWAIT));
    if (!connection->has_closed)
        return NULL;
    watch->fd = -1;
    recorder->tracer = NULL;
    return recorder_alert(
        recorder, "tracer-killed",
        "the tracer was killed: sampling ended, and a system call may have returned early");
}

void connection_await_exit(const struct connection *connection)
{
    int64_t until = monotonic_ns() + MAX_EXIT_WAIT_NS;
    while (monotonic_ns() < until && strchr("RSD", task_state(connection->tracer_pid, 0)))
        usleep(300);
}

void connection_close(struct connection *connection)
{
    if (!connection->source)
        return;
    release_fd(&connection->socket);
    vec_free(&connection->inbox);
}

struct tracer_setup tracer_setup_of(const struct recorder *recorder)
{
    return (struct tracer_setup){.period_ns = recorder->sampling.period_ns,
                                 .cpu_metric = recorder->sampling.metric_id,
                                 .wall_metric = recorder->sampling.wall_metric_id,
                                 .stack_size = recorder->options->stack_size,
                                 .recorder_pid = recorder->pid,
                                 .wall = recorder->options->wall,
                                 .ignores_python = recorder->options->ignores_python,
                                 .places_breakpoints = recorder->options->calls};
}
