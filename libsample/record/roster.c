#include "roster.h"

#include "libsample/record/os/procfs.h"
#include "synthesize.h"

#include "libsample/profile/masking.h"

#include <stdio.h>

enum { COMMAND_TRIES = 32, THREADS_ASKED = 16 };
/* A forked server process has given itself a title by then. */
#define TITLE_DELAY_NS (20 * NS_PER_MS)

void roster_free(struct roster *roster)
{
    keyed_free(&roster->threads);
    keyed_free(&roster->processes);
    vec_free(&roster->hidden);
}

static sp_error *list_thread(struct roster *roster, const struct event *event)
{
    if (keyed_find(&roster->threads, event->tid))
        return NULL;
    TRY(keyed_add(&roster->threads, event->tid, (struct listed_thread){event->pid, event->tid}));
    struct listed_process *process = keyed_find(&roster->processes, event->pid);
    if (process) {
        process->thread_count++;
        return NULL;
    }
    int64_t delay = event->kind == EVENT_FORK ? TITLE_DELAY_NS : 0;
    return keyed_add(&roster->processes, event->pid,
                     (struct listed_process){.pid = event->pid,
                                             .thread_count = 1,
                                             .command_tries = COMMAND_TRIES,
                                             .command_at = (int64_t)event->time + delay});
}

/* The kernel ends our counters inside the exec of a set-user-id or unreadable program. */
static sp_error *note_hidden(struct roster *roster, uint32_t pid)
{
    struct hidden_process hidden = {.pid = pid};
    roster->has_hidden = true;
    if (!process_cpu_time(pid, &hidden.cpu_ns))
        return NULL;
    return vec_push(&roster->hidden, hidden);
}

static sp_error *unlist_thread(struct roster *roster, const struct event *event)
{
    struct listed_thread *thread = keyed_find(&roster->threads, event->tid);
    if (!thread)
        return NULL;
    struct listed_process *process = keyed_find(&roster->processes, thread->pid);
    keyed_remove(&roster->threads, thread);
    if (--process->thread_count)
        return NULL;
    bool is_hidden = process->is_in_exec && !roster->open_gaps;
    keyed_remove(&roster->processes, process);
    return is_hidden ? note_hidden(roster, event->pid) : NULL;
}

/* The process may have gone on to another program by now, which its name would show. */
static sp_error *send_command(const struct roster *roster, struct listed_process *process,
                              const struct event *cause, struct channel *channel)
{
    SCOPED_TEXT line = {0};
    struct task_status status;
    process->command_tries--;
    TRY(read_command_line(process->pid, cause->tid, &line));
    if (!line.chars.count ||
        (process->name[0] && (!task_status_read(process->pid, process->pid, &status) ||
                              !equal(status.name, process->name))))
        return NULL;
    process->command_tries = 0;
    SCOPED_TEXT stored = {0};
    text_add_command(&stored, text_string(&line), SYNTAX_ARGUMENTS,
                     roster->recorder->options->whole_commands);
    TRY(text_check(&stored));
    struct event event = event_about(process->pid, process->pid, (int64_t)cause->time);
    event.kind = EVENT_COMMAND;
    event.text = event_text(text_string(&stored));
    return channel_send(channel, &event);
}

static sp_error *observe_name(struct roster *roster, const struct event *event)
{
    if (event->name.is_exec)
        TRY(list_thread(roster, event));
    struct listed_process *process = keyed_find(&roster->processes, event->pid);
    if (!process || event->tid != event->pid)
        return NULL;
    snprintf(process->name, sizeof process->name, "%s", (const char *)event->text.data);
    if (event->name.is_exec) {
        process->is_in_exec = true;
        process->command_tries = COMMAND_TRIES;
        process->command_at = 0;
    }
    return NULL;
}

static void note_parent(struct roster *roster, const struct event *fork)
{
    struct task_status parent;
    if (fork->pid != fork->tid || fork->fork.parent_pid == roster->last_parent)
        return;
    roster->last_parent = fork->fork.parent_pid;
    if (task_status_read(roster->last_parent, 0, &parent) &&
        parent.ignored_signals & SIGNAL_BIT(SIGCHLD))
        roster->recorder->has_unwaited_children = true;
}

sp_error *roster_observe(struct roster *roster, const struct event *event, struct channel *channel)
{
    struct listed_process *process;
    roster->running_samples += event->kind == EVENT_SAMPLE ? event->sample.count : 0;
    switch (event->kind) {
    case EVENT_FORK:
        note_parent(roster, event);
        /* fall through */
    case EVENT_FOUND:
        return list_thread(roster, event);
    case EVENT_EXIT:
        return unlist_thread(roster, event);
    case EVENT_NAME:
        return observe_name(roster, event);
    case EVENT_GAP:
        roster->open_gaps += event->gap.kind == GAP_IN_MAPPINGS && event->gap.begins;
        return NULL;
    case EVENT_MAP:
    case EVENT_SAMPLE:
    case EVENT_OFFCPU_SAMPLE:
    case EVENT_HEAP_START:
    case EVENT_ALLOCATION:
    case EVENT_TIMES:
        process = keyed_find(&roster->processes, event->pid);
        if (!process)
            return NULL;
        process->is_in_exec = false;
        return process->command_tries && (int64_t)event->time >= process->command_at
                   ? send_command(roster, process, event, channel)
                   : NULL;
    default:
        return NULL;
    }
}

static sp_error *post_exit(struct recorder *recorder, uint32_t pid, uint32_t tid, int64_t time)
{
    struct event exit = event_about(pid, tid, time);
    exit.kind = EVENT_EXIT;
    return recorder_post(recorder, &exit);
}

sp_error *roster_refresh(struct roster *roster, const id_vec *present)
{
    struct recorder *recorder = roster->recorder;
    int64_t now = monotonic_ns();
    vec_each (thread, &roster->threads) {
        struct task_status status;
        if (!task_status_read(thread->pid, thread->tid, &status) || status.state == 'Z')
            TRY(post_exit(recorder, thread->pid, thread->tid, now));
    }
    vec_each (process, &roster->processes) {
        process->is_in_exec = false;
        process->command_tries = COMMAND_TRIES;
        TRY(synthesize_process(recorder, process->pid, now));
    }
    vec_each (pid, present)
        if (!keyed_find(&roster->processes, *pid))
            TRY(synthesize_process(recorder, *pid, now));
    for (; roster->open_gaps; roster->open_gaps--)
        TRY(recorder_post(recorder,
                          &(struct event){.kind = EVENT_GAP, .gap.kind = GAP_IN_MAPPINGS}));
    return NULL;
}

sp_error *roster_follow_hidden(struct roster *roster)
{
    for (size_t i = roster->hidden.count; i-- > 0;) {
        struct hidden_process *hidden = &roster->hidden.items[i];
        struct task_status status;
        struct event times = event_about(hidden->pid, hidden->pid, 0);
        int64_t before = hidden->cpu_ns;
        bool is_there = process_cpu_time(hidden->pid, &hidden->cpu_ns);
        times.kind = EVENT_TIMES;
        times.times = (struct times_event){hidden->cpu_ns - before, .cause = UNSEEN_PRIVILEGED};
        roster->hidden_cpu_ns += times.times.on_cpu_ns;
        TRY(recorder_post(roster->recorder, &times));
        if (is_there && task_status_read(hidden->pid, 0, &status) && status.state != 'Z')
            continue;
        TRY(post_exit(roster->recorder, hidden->pid, hidden->pid, 0));
        *hidden = roster->hidden.items[--roster->hidden.count];
    }
    return NULL;
}

bool roster_wants_cpu(struct roster *roster, int64_t interval_ns)
{
    int64_t sampled_ns = roster->running_samples * NS_PER_S / roster->recorder->options->rate;
    roster->running_samples = 0;
    if (sampled_ns > interval_ns / 10 * 9)
        return true;
    for (size_t i = 0; i < MIN(roster->threads.count, (size_t)THREADS_ASKED); i++) {
        const struct listed_thread *thread =
            &roster->threads.items[roster->next_to_ask % roster->threads.count];
        struct task_status status;
        if (task_status_read(thread->pid, thread->tid, &status) && status.state == 'R')
            return true;
        roster->next_to_ask++;
    }
    return false;
}
