#include "recorder_rig.h"

#include "libsample/record/os/procfs.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

void rig_init(struct rig *rig)
{
    struct session *session = &rig->session;
    *rig = (struct rig){.options = {.rate = DEFAULT_RATE, .paths = &rig->paths},
                        .session = {.options = &rig->options, .command = NO_COMMAND},
                        .task_table.recorder = &session->recorder,
                        .recorder = &session->recorder};
    session->recorder = (struct recorder){.options = &rig->options,
                                          .command = &session->command,
                                          .task_table = &rig->task_table,
                                          .channel = &session->channel};
    session->targets.recorder = rig->recorder;
    channel_init(&session->channel);
}

void rig_add_trace(struct rig *rig)
{
    struct origin origin = {.host = system_host(), .paths = &rig->paths, .arch = arch_host()};
    assert_ok(trace_new(&origin, &rig->session.trace));
    rig->recorder->trace = rig->session.trace;
    rig->recorder->sampling =
        (struct sampling){.engine = "perf", .metric = CPU_METRIC, .period_ns = NS_PER_MS};
    assert_ok(trace_add_metric(rig->session.trace, CPU_METRIC, ROLE_SAMPLED,
                               &rig->recorder->sampling.metric_id));
}

static void forget_posted(struct rig *rig)
{
    vec_each (event, &rig->posted)
        free(*event);
    vec_free(&rig->posted);
}

void rig_free(struct rig *rig)
{
    forget_posted(rig);
    task_table_free(&rig->task_table);
    trace_release(&rig->session.trace);
    channel_free(&rig->session.channel);
    targets_free(&rig->session.targets);
    recorder_free(rig->recorder);
    vec_free(&rig->options.pids);
}

void rig_follow(struct rig *rig, uint32_t pid, uint32_t tid)
{
    struct event found = {.kind = EVENT_EXISTING_THREAD, .pid = pid, .tid = tid};
    assert_ok(task_table_observe(&rig->task_table, &found, &rig->session.channel));
}

size_t rig_take_posted(struct rig *rig)
{
    forget_posted(rig);
    for (struct event *event; (event = event_queue_pop(&rig->recorder->queue, UINT64_MAX));)
        assert_ok(vec_push(&rig->posted, event));
    return rig->posted.count;
}

size_t rig_count(const struct rig *rig, enum event_kind kind)
{
    size_t count = 0;
    vec_each (event, &rig->posted)
        count += (*event)->kind == kind;
    return count;
}

const struct event *rig_only(const struct rig *rig, enum event_kind kind)
{
    const struct event *found = NULL;
    cr_assert_eq(rig_count(rig, kind), 1, "%zu events of kind %d", rig_count(rig, kind), kind);
    vec_each (event, &rig->posted)
        found = (*event)->kind == kind ? *event : found;
    return found;
}

const char *rig_note(const struct rig *rig, const char *code)
{
    const struct note *note = recorder_find_note(rig->recorder, code);
    return note ? note->message : "";
}

void wait_until_in_call(uint32_t pid, long number)
{
    for (char text[256];; usleep(100)) {
        cr_assert(task_read(pid, 0, "syscall", text, sizeof text));
        if (*text != 'r' && strtol(text, NULL, 10) == number)
            return;
    }
}

static pid_t fork_idler(void)
{
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_NAME, "idler");
        close(STDOUT_FILENO);
        close(STDERR_FILENO);
    }
    return pid;
}

static _Noreturn void idle(void)
{
    for (;;)
        syscall(SYS_nanosleep, &(struct timespec){IDLE_SECONDS, 0}, NULL);
}

uint32_t start_idler(void)
{
    pid_t pid = fork_idler();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        idle();
    }
    cr_assert_gt(pid, 0);
    wait_until_in_call((uint32_t)pid, SYS_nanosleep);
    return (uint32_t)pid;
}

/* This child may outlive its parent, so it exits when the test's end of a pipe closes. */
static _Noreturn void idle_until_closed(int lifeline[2])
{
    close(lifeline[1]);
    _exit((int)read(lifeline[0], &(char){0}, 1));
}

uint32_t start_idle_parent(uint32_t *child)
{
    int report[2], lifeline[2];
    cr_assert(pipe(report) == 0 && pipe(lifeline) == 0 && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    pid_t pid = fork_idler();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pid_t own = fork();
        if (own == 0)
            idle_until_closed(lifeline);
        if (write(report[1], &own, sizeof own) > 0)
            idle();
        _exit(1);
    }
    cr_assert(pid > 0 && read(report[0], child, sizeof *child) == sizeof *child);
    close(report[0]);
    close(report[1]);
    wait_until_in_call((uint32_t)pid, SYS_nanosleep);
    wait_until_in_call(*child, SYS_read);
    return (uint32_t)pid;
}

void kill_child(uint32_t pid)
{
    cr_assert(kill((pid_t)pid, SIGKILL) == 0);
    cr_assert(waitid(P_PID, pid, &(siginfo_t){0}, WEXITED | WNOWAIT) == 0);
}

void end_child(uint32_t pid)
{
    kill_child(pid);
    waitpid((pid_t)pid, NULL, 0);
}
