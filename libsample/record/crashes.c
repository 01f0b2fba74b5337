#include "crashes.h"

#include "task_table.h"

#include "libsample/record/os/procfs.h"

#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_WATCHED = 256 }; /* each costs a file descriptor */

/* struct pidfd_info. Since Linux 6.15 it includes the status of a reaped process. */
struct process_info {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    int32_t status;
};
#define GET_PROCESS_INFO _IOWR(0xFF, 11, struct process_info)
enum { PROCESS_INFO_EXIT = 1 << 3 };

enum { UNKNOWN_STATUS = -1 };
#define OOM_POLL_NS NS_PER_S

struct watched_process {
    uint32_t pid;
    int fd;
    bool is_child; /* it started during the recording, and is not the command */
    bool has_exited;
    uint64_t oom_kills; /* a count from shortly before its exit */
    char name[16];
};

struct deaths {
    VEC(struct watched_process) watched;
    uint64_t oom_kills[2]; /* the last two counts, the earlier first */
    int64_t counted_at;
};

bool is_crash_signal(int signal)
{
    return signal == SIGSEGV || signal == SIGABRT || signal == SIGBUS || signal == SIGILL ||
           signal == SIGFPE || signal == SIGTRAP || signal == SIGSYS;
}

/* 0 unless the status is that of a crash. */
static int crash_signal_of(int status)
{
    return status != UNKNOWN_STATUS && WIFSIGNALED(status) && is_crash_signal(WTERMSIG(status))
               ? WTERMSIG(status)
               : 0;
}

sp_error *warn_if_crashed(struct recorder *recorder, const char *name, int status)
{
    int signal = crash_signal_of(status);
    if (!signal)
        return NULL;
    return recorder_note(recorder, "child-crashed",
                         "a child process (%s) was killed by SIG%s, so the run may be incomplete",
                         name, sigabbrev_np(signal));
}

static sp_error *watch(struct source *source, const struct event *event)
{
    struct deaths *deaths = source->state;
    const struct recorder *recorder = source->recorder;
    bool is_fork = event->kind == EVENT_FORK;
    const struct followed_process *namesake =
        keyed_find(&recorder->task_table->processes, is_fork ? event->fork.parent_pid : event->pid);
    struct watched_process process = {.pid = event->pid, .is_child = is_fork};
    TRY(vec_reserve(&deaths->watched, deaths->watched.count + 1));
    if (deaths->watched.count == MAX_WATCHED ||
        (process.fd = (int)syscall(SYS_pidfd_open, process.pid, 0)) < 0)
        return NULL;
    if (namesake)
        memcpy(process.name, namesake->name, sizeof process.name);
    return vec_push(&deaths->watched, process);
}

static sp_error *start(struct source *source)
{
    struct deaths *deaths = source->state;
    const struct recorder *recorder = source->recorder;
    deaths->oom_kills[0] = deaths->oom_kills[1] = count_oom_kills();
    deaths->counted_at = monotonic_ns();
    if (recorder_follows_command(recorder))
        return watch(source, &(struct event){.pid = (uint32_t)recorder->command->pid});
    vec_each (pid, &recorder->processes)
        TRY(watch(source, &(struct event){.pid = *pid}));
    return NULL;
}

static sp_error *observe(struct source *source, const struct event *event)
{
    struct deaths *deaths = source->state;
    if (event->pid != event->tid)
        return NULL;
    if (event->kind == EVENT_FORK)
        return event->pid == (uint32_t)source->recorder->command->pid ? NULL : watch(source, event);
    if (event->kind == EVENT_NAME || event->kind == EVENT_EXIT)
        vec_each (process, &deaths->watched) {
            if (process->pid != event->pid)
                continue;
            process->has_exited = event->kind == EVENT_EXIT;
            process->oom_kills = deaths->oom_kills[0];
            if (!process->has_exited)
                snprintf(process->name, sizeof process->name, "%s", (const char *)event->text.data);
        }
    return NULL;
}

/* False while a later call may learn more. */
static bool find_status(const struct recorder *recorder, const struct watched_process *process,
                        bool is_last_chance, int *status)
{
    struct process_info info = {.mask = PROCESS_INFO_EXIT};
    struct task_status zombie;
    bool is_command = process->pid == (uint32_t)recorder->command->pid,
         will_be_told = is_command || ioctl(process->fd, GET_PROCESS_INFO, &info) == 0;
    if (is_command && recorder->command->has_exited)
        *status = recorder->command->signal;
    else if (!is_command && will_be_told && info.mask & PROCESS_INFO_EXIT)
        *status = info.status;
    else if (will_be_told && !is_last_chance)
        return false;
    else
        *status = task_status_read(process->pid, 0, &zombie) ? zombie.exit_signal : UNKNOWN_STATUS;
    return true;
}

/* The count is the machine's, and only a SIGKILL at that moment ties it to one process. */
static sp_error *warn_if_out_of_memory(struct recorder *recorder,
                                       const struct watched_process *process, int status)
{
    bool is_unknown = status == UNKNOWN_STATUS;
    if ((is_unknown ? process->is_child : !WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL) ||
        count_oom_kills() <= process->oom_kills)
        return NULL;
    return recorder_note(
        recorder, "oom",
        "%s (process %u) died as the kernel's OOM killer struck, so it was probably "
        "killed for running out of memory",
        process->name, process->pid);
}

static sp_error *read_statuses(struct source *source, bool is_last_chance)
{
    struct deaths *deaths = source->state;
    for (size_t i = deaths->watched.count; i-- > 0;) {
        struct watched_process *process = &deaths->watched.items[i];
        int status;
        if (!process->has_exited ||
            !find_status(source->recorder, process, is_last_chance, &status))
            continue;
        if (process->is_child)
            TRY(warn_if_crashed(source->recorder, process->name, status));
        else if (crash_signal_of(status))
            TRY(recorder_note(source->recorder, "crashed", "%s (process %u) was killed by SIG%s",
                              process->name, process->pid, sigabbrev_np(WTERMSIG(status))));
        TRY(warn_if_out_of_memory(source->recorder, process, status));
        release_fd(&process->fd);
        *process = deaths->watched.items[--deaths->watched.count];
    }
    return NULL;
}

static sp_error *act(struct source *source, int64_t now)
{
    struct deaths *deaths = source->state;
    if (now > deaths->counted_at + OOM_POLL_NS) {
        deaths->oom_kills[0] = deaths->oom_kills[1];
        deaths->oom_kills[1] = count_oom_kills();
        deaths->counted_at = now;
    }
    return read_statuses(source, false);
}

static sp_error *conclude(struct source *source)
{
    return read_statuses(source, true);
}

static void free_state(struct source *source)
{
    struct deaths *deaths = source->state;
    vec_each (process, &deaths->watched)
        release_fd(&process->fd);
    vec_free(&deaths->watched);
}

const struct source_kind crashes_source = {.name = "crashes",
                                           .state_size = sizeof(struct deaths),
                                           .start = start,
                                           .observe = observe,
                                           .act = act,
                                           .conclude = conclude,
                                           .free = free_state};
