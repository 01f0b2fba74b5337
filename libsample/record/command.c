#include "command.h"

#include "libsample/base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CANNOT_RUN = 126, NOT_FOUND = 127, KILLED_BY_SIGNAL = 128 };

static _Noreturn void run_child(const struct record_options *options, int gate, int report)
{
    char go;
    if (read(gate, &go, 1) != 1)
        _exit(CANNOT_RUN);
    int nothing = options->silence_command ? open("/dev/null", O_RDWR | O_CLOEXEC) : -1;
    if (nothing >= 0) {
        dup2(nothing, STDIN_FILENO);
        dup2(nothing, STDOUT_FILENO);
    }
    const struct inheritance *inheritance = options->inheritance;
    setrlimit(RLIMIT_NOFILE, &inheritance->open_files);
    sigaction(SIGCHLD, &inheritance->on_child, NULL);
    sigprocmask(SIG_SETMASK, &inheritance->blocked, NULL);
    execvp(options->command[0], options->command);
    int cause = errno;
    bool reported = write(report, &cause, sizeof cause) > 0;
    _exit(reported && cause == ENOENT ? NOT_FOUND : CANNOT_RUN);
}

sp_error *command_fork(struct command *command, const struct record_options *options)
{
    /* The gate is a socket, so that writing to a dead child raises no SIGPIPE. */
    int gate[2], report[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) != 0)
        return error_system("cannot start %s", options->command[0]);
    SCOPED_FD child_gate = gate[0];
    command->gate = gate[1];
    if (pipe2(report, O_CLOEXEC | O_NONBLOCK) != 0)
        return error_system("cannot start %s", options->command[0]);
    SCOPED_FD child_report = report[1];
    command->report = report[0];
    /* Orphans come to us, so their time is counted and their end is seen. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t pid = fork();
    if (pid < 0)
        return error_system("cannot start %s", options->command[0]);
    if (pid == 0) {
        close(command->gate);
        run_child(options, child_gate, child_report);
    }
    command->name = options->command[0];
    command->pid = pid;
    command->children_remain = true;
    return NULL;
}

void command_release(struct command *command)
{
    if (command->gate >= 0)
        send(command->gate, "", 1, MSG_NOSIGNAL);
    release_fd(&command->gate);
    command->gate = -1;
}

void command_check_start(struct command *command)
{
    ssize_t got = command->report < 0
                      ? -1
                      : read(command->report, &command->start_error, sizeof command->start_error);
    if (got < 0)
        return;
    command->has_started = got == 0;
    close(command->report);
    command->report = -1;
}

void command_note_status(struct command *command, pid_t pid, int status)
{
    if (pid < 0 && errno == ECHILD)
        command->children_remain = false;
    if (pid <= 0 || pid != command->pid || (!WIFEXITED(status) && !WIFSIGNALED(status)))
        return;
    command->has_exited = true;
    command->exit_status =
        WIFEXITED(status) ? WEXITSTATUS(status) : KILLED_BY_SIGNAL + WTERMSIG(status);
}

void command_reap(struct command *command)
{
    for (pid_t pid = command->pid; pid > 0;) {
        int status = 0;
        pid = waitpid(-1, &status, WNOHANG);
        command_note_status(command, pid, status);
    }
}

void command_close(struct command *command)
{
    bool never_ran = command->gate >= 0 && command->pid;
    release_fd(&command->gate);
    release_fd(&command->report);
    if (never_ran && !command->has_exited)
        waitpid(command->pid, NULL, 0);
}

struct elf_file *command_open_binary(const char *name)
{
    const char *search = getenv("PATH");
    char path[PATH_MAX], resolved[PATH_MAX];
    path_format(path, "%s", name);
    for (const char *folder = search; !strchr(name, '/') && folder && *folder;) {
        int length = (int)strcspn(folder, ":");
        if (path_format(path, "%.*s%s%s", length, folder, length ? "/" : "", name) &&
            access(path, X_OK) == 0)
            break;
        folder += length + (folder[length] == ':');
    }
    struct elf_file *file = NULL;
    if (realpath(path, resolved))
        succeeded(elf_file_open(resolved, &file));
    return file;
}
