#include "crashes.h"

#include "task_table.h"

#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_CHILDREN = 256 }; /* each costs a file descriptor */

/* struct pidfd_info. Since Linux 6.15 it includes the status of a reaped process. */
struct process_info {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    int32_t status;
};
#define GET_PROCESS_INFO _IOWR(0xFF, 11, struct process_info)
enum { PROCESS_INFO_EXIT = 1 << 3 };

struct child {
    uint32_t pid;
    int fd;
    bool has_exited;
    char name[16];
};

typedef VEC(struct child) child_vec;

bool is_crash_signal(int signal)
{
    return signal == SIGSEGV || signal == SIGABRT || signal == SIGBUS || signal == SIGILL ||
           signal == SIGFPE || signal == SIGTRAP || signal == SIGSYS;
}

sp_error *warn_if_crashed(struct recorder *recorder, const char *name, int status)
{
    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (!is_crash_signal(signal))
        return NULL;
    return recorder_note(recorder, "child-crashed",
                         "a child process (%s) was killed by SIG%s, so the run may be incomplete",
                         name, sigabbrev_np(signal));
}

static sp_error *watch(child_vec *children, const struct task_table *task_table,
                       const struct event *fork)
{
    const struct followed_process *parent =
        keyed_find(&task_table->processes, fork->fork.parent_pid);
    struct child child = {.pid = fork->pid};
    TRY(vec_reserve(children, children->count + 1));
    if (children->count == MAX_CHILDREN ||
        (child.fd = (int)syscall(SYS_pidfd_open, child.pid, 0)) < 0)
        return NULL;
    if (parent)
        memcpy(child.name, parent->name, sizeof child.name);
    return vec_push(children, child);
}

static sp_error *observe(struct source *source, const struct event *event)
{
    child_vec *children = source->state;
    if (event->pid != event->tid)
        return NULL;
    if (event->kind == EVENT_FORK)
        return watch(children, source->recorder->task_table, event);
    if (event->kind == EVENT_NAME || event->kind == EVENT_EXIT)
        vec_each (child, children) {
            if (child->pid != event->pid)
                continue;
            child->has_exited = event->kind == EVENT_EXIT;
            if (!child->has_exited)
                snprintf(child->name, sizeof child->name, "%s", (const char *)event->text.data);
        }
    return NULL;
}

static sp_error *read_statuses(struct source *source)
{
    child_vec *children = source->state;
    for (size_t i = children->count; i-- > 0;) {
        struct child *child = &children->items[i];
        struct process_info info = {.mask = PROCESS_INFO_EXIT};
        if (!child->has_exited ||
            (ioctl(child->fd, GET_PROCESS_INFO, &info) == 0 && !(info.mask & PROCESS_INFO_EXIT)))
            continue;
        TRY(warn_if_crashed(source->recorder, child->name, info.status));
        release_fd(&child->fd);
        *child = children->items[--children->count];
    }
    return NULL;
}

static sp_error *act(struct source *source, int64_t now)
{
    (void)now;
    return read_statuses(source);
}

static void free_state(struct source *source)
{
    child_vec *children = source->state;
    vec_each (child, children)
        release_fd(&child->fd);
    vec_free(children);
}

const struct source_kind crashes_source = {.name = "crashes",
                                           .state_size = sizeof(child_vec),
                                           .observe = observe,
                                           .act = act,
                                           .conclude = read_statuses,
                                           .free = free_state};
