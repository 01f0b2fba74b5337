#include "command.h"

#include "procfs.h"

#include "libsample/base/path.h"
#include "libsample/binary/elf/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NEGLIGIBLE_RSS_KIB = 4096 }; /* an inherited RSS up to this is ignored */
enum { EXEC_RSS_KIB = 4096 };       /* allows for growth between the fork and the exec */

static _Noreturn void run_child(const struct invocation *invocation, char *const *environment,
                                pid_t tracer, int gate, int report)
{
    char go;
    /* Yama lets only ancestors attach to a process, unless it names a tracer. */
    if (tracer) {
        prctl(PR_SET_PTRACER, tracer);
        send(gate, "", 1, MSG_NOSIGNAL);
    }
    if (read(gate, &go, 1) != 1)
        _exit(CANNOT_RUN);
    /* Programs such as grep and tar skip their work if they write to /dev/null. */
    int sink = invocation->discards_output ? open("/dev/zero", O_WRONLY | O_CLOEXEC) : -1;
    if (sink >= 0)
        dup2(sink, STDOUT_FILENO);
    const struct inheritance *inheritance = invocation->inheritance;
    setrlimit(RLIMIT_NOFILE, &inheritance->open_files);
    sigaction(SIGCHLD, &inheritance->on_child, NULL);
    sigprocmask(SIG_SETMASK, &inheritance->blocked, NULL);
    execvpe(invocation->argv[0], invocation->argv, environment);
    int cause = errno;
    bool reported = write(report, &cause, sizeof cause) > 0;
    _exit(reported && cause == ENOENT ? NOT_FOUND : CANNOT_RUN);
}

static sp_error *make_environment(const string_vec *replacements, string_vec *environment)
{
    TRY(vec_append(environment, replacements->items, replacements->count));
    for (char **own = environ; *own; own++) {
        bool is_replaced = false;
        vec_each (replacement, replacements)
            is_replaced |= strncmp(*own, *replacement, strcspn(*replacement, "=") + 1) == 0;
        if (!is_replaced)
            TRY(vec_push(environment, *own));
    }
    return vec_push(environment, NULL);
}

static struct rusage reaped_children(void)
{
    struct rusage used;
    getrusage(RUSAGE_CHILDREN, &used);
    return used;
}

sp_error *command_fork(struct command *command, const struct invocation *invocation,
                       const string_vec *replacements)
{
    SCOPED_MEMORY string_vec environment = {0};
    TRY(make_environment(replacements, &environment));
    struct child_accounting *children = &command->children;
    struct rusage earlier = reaped_children();
    children->has_leftovers = waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0;
    children->excluded = usage_of_rusage(&earlier);
    children->earlier_peak_kib = earlier.ru_maxrss;
    malloc_trim(0); /* our RSS at the fork counts towards the command's peak */
    /* The gate is a socket, so that writing to a dead child raises no SIGPIPE. */
    int gate[2], report[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) != 0)
        return error_system("cannot start %s", invocation->argv[0]);
    SCOPED_FD child_gate = gate[0];
    command->gate = gate[1];
    if (pipe2(report, O_CLOEXEC | O_NONBLOCK) != 0)
        return error_system("cannot start %s", invocation->argv[0]);
    SCOPED_FD child_report = report[1];
    command->report = report[0];
    pid_t pid = fork();
    if (pid < 0)
        return error_system("cannot start %s", invocation->argv[0]);
    if (pid == 0) {
        close(command->gate);
        run_child(invocation, (char *const *)environment.items, command->tracer, child_gate,
                  child_report);
    }
    close(child_gate);
    child_gate = -1;
    if (command->tracer)
        recv(command->gate, &(char){0}, 1, 0);
    command->name = invocation->argv[0];
    command->pid = pid;
    children->inherited_peak_kib = (long)task_status_field((uint32_t)pid, "RssAnon", 10);
    command->children_remain = true;
    return command_add_task(command, (uint32_t)pid);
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

sp_error *command_add_task(struct command *command, uint32_t tid)
{
    return command->children.has_leftovers ? int_map_put(&command->children.own, tid, 0) : NULL;
}

static bool is_own(const struct command *command, uint32_t pid)
{
    return !command->children.has_leftovers || int_map_get(&command->children.own, pid) != NO_ID;
}

/* False if no child has anything to report. */
static bool reap_one(struct command *command)
{
    struct child_accounting *children = &command->children;
    /* Collecting rusage walks every thread, so request it only if RUSAGE_CHILDREN will not do. */
    bool is_needed = children->has_leftovers || children->earlier_peak_kib;
    struct rusage used = {0};
    int status;
    pid_t pid = wait4(-1, &status, WNOHANG, is_needed ? &used : NULL);
    if (pid < 0 && errno == ECHILD)
        command->children_remain = false;
    /* A child that has called PTRACE_TRACEME reports its stops too. */
    if (pid <= 0 || (!WIFEXITED(status) && !WIFSIGNALED(status)))
        return pid > 0;
    if (!is_own(command, (uint32_t)pid))
        children->excluded = usage_plus(children->excluded, usage_of_rusage(&used));
    else
        children->peak_kib = MAX(children->peak_kib, used.ru_maxrss);
    if (pid == command->pid) {
        command->has_exited = true;
        command->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
        command->exit_status =
            command->signal ? KILLED_BY_SIGNAL + command->signal : WEXITSTATUS(status);
    }
    return true;
}

void command_reap(struct command *command)
{
    while (command->pid && reap_one(command))
        ;
}

sp_error *command_list_processes(const struct command *command, id_vec *pids)
{
    SCOPED_MEMORY id_vec all = {0};
    if (command->children_remain)
        TRY(list_descendants(&(id_vec){&(uint32_t){(uint32_t)getpid()}, 1, 1}, &all));
    vec_each (pid, &all)
        if (is_own(command, *pid))
            TRY(vec_push(pids, *pid));
    return NULL;
}

struct usage command_reaped_usage(const struct command *command)
{
    struct rusage all = reaped_children();
    return usage_since(usage_of_rusage(&all), command->children.excluded);
}

/* Peak RSS survives exec, so a peak close to our size at the fork may be ours. */
uint64_t command_max_rss(const struct command *command)
{
    long peak = command->children.peak_kib ?: reaped_children().ru_maxrss;
    long inherited = command->children.inherited_peak_kib;
    bool may_be_ours = inherited > NEGLIGIBLE_RSS_KIB && peak <= inherited + EXEC_RSS_KIB;
    return command->has_exited && !may_be_ours ? (uint64_t)peak << 10 : 0;
}

void command_close(struct command *command)
{
    bool never_ran = command->gate >= 0 && command->pid;
    release_fd(&command->gate);
    release_fd(&command->report);
    int_map_free(&command->children.own);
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
