#include "task_table.h"

#include "synthesize.h"

#include "libsample/profile/masking.h"
#include "libsample/record/os/procfs.h"

#include <stdio.h>

enum { COMMAND_TRIES = 32 };      /* a command line reads as empty during an exec */
enum { MAX_THREADS_POLLED = 16 }; /* per check; each costs a read of /proc */
/* Time for a forked server process to set its title. */
#define TITLE_DELAY_NS (20 * NS_PER_MS)

void task_table_free(struct task_table *table)
{
    keyed_free(&table->threads);
    keyed_free(&table->processes);
    vec_free(&table->hidden);
}

static sp_error *add_thread(struct task_table *table, const struct event *event)
{
    if (keyed_find(&table->threads, event->tid))
        return NULL;
    TRY(keyed_add(&table->threads, event->tid, (struct followed_thread){event->pid, event->tid}));
    int64_t delay = event->kind == EVENT_FORK ? TITLE_DELAY_NS : 0;
    struct followed_process *process;
    TRY(keyed_find_or_add(&table->processes, event->pid, process,
                          (struct followed_process){.pid = event->pid,
                                                    .command_tries = COMMAND_TRIES,
                                                    .command_at = (int64_t)event->time + delay}));
    process->thread_count++;
    return NULL;
}

/* The kernel closes our counters during the exec of a setuid or unreadable program. */
static sp_error *add_hidden(struct task_table *table, uint32_t pid)
{
    struct hidden_process hidden = {.pid = pid};
    table->has_hidden = true;
    if (!process_cpu_time(pid, &hidden.cpu_ns))
        return NULL;
    return vec_push(&table->hidden, hidden);
}

static sp_error *remove_thread(struct task_table *table, const struct event *event)
{
    struct followed_thread *thread = keyed_find(&table->threads, event->tid);
    if (!thread)
        return NULL;
    struct followed_process *process = keyed_find(&table->processes, thread->pid);
    keyed_remove(&table->threads, thread);
    if (--process->thread_count)
        return NULL;
    bool is_hidden = process->is_in_exec && !table->open_gaps;
    keyed_remove(&table->processes, process);
    pythons_remove(&table->recorder->pythons, event->pid);
    return is_hidden ? add_hidden(table, event->pid) : NULL;
}

/* A changed name means that the process has since executed another program. */
static sp_error *send_command(const struct task_table *table, struct followed_process *process,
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
                     table->recorder->options->whole_commands);
    TRY(text_check(&stored));
    struct event event =
        event_about(EVENT_COMMAND, process->pid, process->pid, (int64_t)cause->time);
    event.text = event_text(text_string(&stored));
    return channel_send(channel, &event);
}

static sp_error *observe_name(struct task_table *table, const struct event *event)
{
    if (event->name.is_exec)
        TRY(add_thread(table, event));
    struct followed_process *process = keyed_find(&table->processes, event->pid);
    if (!process || event->tid != event->pid)
        return NULL;
    snprintf(process->name, sizeof process->name, "%s", (const char *)event->text.data);
    if (event->name.is_exec) {
        process->is_in_exec = process->has_executed = true;
        process->command_tries = COMMAND_TRIES;
        process->command_at = 0;
    }
    return NULL;
}

static void check_parent(struct task_table *table, const struct event *fork)
{
    struct task_status parent;
    if (fork->pid != fork->tid || fork->fork.parent_pid == table->last_parent)
        return;
    table->last_parent = fork->fork.parent_pid;
    if (task_status_read(table->last_parent, 0, &parent) &&
        parent.ignored_signals & SIGNAL_BIT(SIGCHLD))
        table->recorder->has_unwaited_children = true;
}

sp_error *task_table_find_python(struct task_table *table, const struct event *event)
{
    const struct followed_process *process =
        event->kind == EVENT_MAP ? keyed_find(&table->processes, event->pid) : NULL;
    return table->recorder->options->ignores_python
               ? NULL
               : pythons_observe(&table->recorder->pythons, event,
                                 process && process->has_executed);
}

sp_error *task_table_observe(struct task_table *table, const struct event *event,
                             struct channel *channel)
{
    struct followed_process *process;
    table->running_samples += event->kind == EVENT_SAMPLE ? event->sample.count : 0;
    TRY(task_table_find_python(table, event));
    switch (event->kind) {
    case EVENT_FORK:
        check_parent(table, event);
        /* fall through */
    case EVENT_EXISTING_THREAD:
        return add_thread(table, event);
    case EVENT_EXIT:
        return remove_thread(table, event);
    case EVENT_NAME:
        return observe_name(table, event);
    case EVENT_GAP:
        table->open_gaps += event->gap.kind == GAP_IN_MAPPINGS && event->gap.begins;
        return NULL;
    case EVENT_MAP:
    case EVENT_SAMPLE:
    case EVENT_OFFCPU_SAMPLE:
    case EVENT_HEAP_START:
    case EVENT_ALLOCATION:
    case EVENT_TIMES:
        process = keyed_find(&table->processes, event->pid);
        if (!process)
            return NULL;
        process->is_in_exec = false;
        return process->command_tries && (int64_t)event->time >= process->command_at
                   ? send_command(table, process, event, channel)
                   : NULL;
    default:
        return NULL;
    }
}

static sp_error *post_exit(struct recorder *recorder, uint32_t pid, uint32_t tid, int64_t time)
{
    struct event exit = event_about(EVENT_EXIT, pid, tid, time);
    return recorder_post(recorder, &exit);
}

sp_error *task_table_refresh(struct task_table *table, const id_vec *present)
{
    struct recorder *recorder = table->recorder;
    int64_t now = monotonic_ns();
    vec_each (thread, &table->threads)
        if (task_state(thread->pid, thread->tid) == 'Z')
            TRY(post_exit(recorder, thread->pid, thread->tid, now));
    vec_each (process, &table->processes) {
        process->is_in_exec = false;
        process->command_tries = COMMAND_TRIES;
        TRY(synthesize_process(recorder, process->pid, now));
    }
    vec_each (pid, present)
        if (!keyed_find(&table->processes, *pid))
            TRY(synthesize_process(recorder, *pid, now));
    for (; table->open_gaps; table->open_gaps--)
        TRY(recorder_post(recorder,
                          &(struct event){.kind = EVENT_GAP, .gap.kind = GAP_IN_MAPPINGS}));
    return NULL;
}

sp_error *task_table_poll_hidden(struct task_table *table)
{
    for (size_t i = table->hidden.count; i-- > 0;) {
        struct hidden_process *hidden = &table->hidden.items[i];
        struct event times = event_about(EVENT_TIMES, hidden->pid, hidden->pid, 0);
        int64_t before = hidden->cpu_ns;
        bool is_there = process_cpu_time(hidden->pid, &hidden->cpu_ns);
        times.times = (struct times_event){hidden->cpu_ns - before, .cause = UNSAMPLED_PRIVILEGED};
        table->hidden_cpu_ns += times.times.on_cpu_ns;
        TRY(recorder_post(table->recorder, &times));
        if (is_there && task_state(hidden->pid, 0) != 'Z')
            continue;
        TRY(post_exit(table->recorder, hidden->pid, hidden->pid, 0));
        *hidden = table->hidden.items[--table->hidden.count];
    }
    return NULL;
}

bool task_table_has_runnable(struct task_table *table, int64_t interval_ns)
{
    int64_t sampled_ns = table->running_samples * NS_PER_S / table->recorder->options->rate;
    table->running_samples = 0;
    if (sampled_ns > interval_ns / 10 * 9)
        return true;
    for (size_t i = 0; i < MIN(table->threads.count, (size_t)MAX_THREADS_POLLED); i++) {
        const struct followed_thread *thread =
            &table->threads.items[table->next_to_poll % table->threads.count];
        if (task_state(thread->pid, thread->tid) == 'R')
            return true;
        table->next_to_poll++;
    }
    return false;
}
