#include "targets.h"

#include "libsample/record/os/procfs.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

enum { MAX_NAMED = 4 };                 /* processes listed in a warning */
#define NOTABLE_CPU_NS (20 * NS_PER_MS) /* less unrecorded CPU time gets no warning */

void targets_free(struct targets *targets)
{
    vec_free(&targets->attached);
    vec_free(&targets->excluded);
}

sp_error *targets_find(struct targets *targets)
{
    struct recorder *recorder = targets->recorder;
    const id_vec *named = &recorder->options->pids;
    SCOPED_MEMORY id_vec descendants = {0};
    if (named->count)
        TRY(list_descendants(named, &descendants));
    vec_each (pid, named)
        TRY(vec_push(&targets->attached, (struct metered_process){.pid = *pid}));
    vec_each (pid, &descendants) {
        struct metered_process process = {.pid = *pid};
        if (*pid != (uint32_t)getpid())
            TRY(recorder->options->with_descendants ? vec_push(&targets->attached, process)
                                                    : vec_push(&targets->excluded, process));
    }
    vec_each (process, &targets->attached)
        TRY(vec_push(&recorder->processes, process->pid));
    vec_each (process, &targets->excluded)
        TRY(vec_push(&recorder->excluded, process->pid));
    return vec_push(&recorder->excluded, (uint32_t)getpid());
}

void targets_start(struct targets *targets)
{
    targets->machine_at_start = usage_of_machine();
    targets->remain = true;
    vec_each (process, &targets->attached) {
        usage_of_process(process->pid, false, &process->at_start);
        process->latest = process->at_start;
        usage_of_process(process->pid, true, &process->family_at_start);
        process->family_latest = process->family_at_start;
        struct task_status status;
        process->has_attached_parent = task_status_read(process->pid, 0, &status) &&
                                       (ids_contain(&targets->recorder->processes, status.parent) ||
                                        ids_contain(&targets->recorder->excluded, status.parent));
    }
    vec_each (process, &targets->excluded)
        usage_of_process(process->pid, true, &process->at_start);
}

sp_error *targets_list(const struct targets *targets, id_vec *pids)
{
    const struct recorder *recorder = targets->recorder;
    if (recorder->options->whole_machine)
        return list_tasks(0, pids);
    if (recorder_follows_command(recorder))
        return command_list_processes(recorder->command, pids);
    SCOPED_MEMORY id_vec descendants = {0};
    TRY(list_descendants(&recorder->processes, &descendants));
    TRY(vec_append(pids, recorder->processes.items, recorder->processes.count));
    vec_each (pid, &descendants)
        if (!ids_contain(&recorder->excluded, *pid))
            TRY(vec_push(pids, *pid));
    return NULL;
}

static sp_error *read_command(struct targets *targets)
{
    SCOPED_MEMORY id_vec alive = {0};
    TRY(targets_list(targets, &alive));
    targets->used = command_reaped_usage(targets->recorder->command);
    targets->remain = false;
    vec_each (pid, &alive) {
        struct usage usage = {0};
        targets->remain |= usage_of_process(*pid, true, &usage);
        targets->used = usage_plus(targets->used, usage);
    }
    return NULL;
}

static bool exists(uint32_t pid)
{
    return kill((pid_t)pid, 0) == 0 || errno != ESRCH;
}

/* The usage of the attached processes and their reaped children. Returns zero once an excluded
 * child has exited, since its time may then be in its parent's total. */
static struct usage read_families(struct targets *targets)
{
    vec_each (process, &targets->excluded)
        if (!exists(process->pid))
            return (struct usage){0};
    struct usage at_start = {0}, latest = {0};
    vec_each (process, &targets->attached) {
        usage_of_process(process->pid, true, &process->family_latest);
        at_start = usage_plus(at_start, process->family_at_start);
    }
    /* Sum after all reads, so that no process counts both by itself and in its parent. */
    vec_each (process, &targets->attached)
        if (!process->has_attached_parent || exists(process->pid))
            latest = usage_plus(latest, process->family_latest);
    return usage_since(latest, at_start);
}

static struct usage larger_usage(struct usage a, struct usage b)
{
    return usage_total(a) > usage_total(b) ? a : b;
}

sp_error *targets_read(struct targets *targets)
{
    const struct record_options *options = targets->recorder->options;
    if (options->whole_machine) {
        targets->used = usage_since(usage_of_machine().used, targets->machine_at_start.used);
        return NULL;
    }
    if (!options->pids.count)
        return read_command(targets);
    struct usage at_start = {0}, latest = {0};
    targets->remain = false;
    for (size_t i = 0; i < targets->attached.count; i++) {
        struct metered_process *process = &targets->attached.items[i];
        bool is_alive = usage_of_process(process->pid, false, &process->latest);
        targets->remain |= is_alive && i < options->pids.count;
        at_start = usage_plus(at_start, process->at_start);
        latest = usage_plus(latest, process->latest);
    }
    /* Each is a lower bound. */
    targets->used = larger_usage(targets->used, usage_since(latest, at_start));
    targets->used = larger_usage(targets->used, read_families(targets));
    return NULL;
}

/* The kernel's total omits children that were never waited for; the engine's may include steal
 * time. Steal time is known only machine-wide, so the program's share is an estimate. */
struct sampled_total targets_total(const struct targets *targets)
{
    const struct recorder *recorder = targets->recorder;
    int64_t counted = recorder->counted, used = usage_total(targets->used);
    if (!recorder->sampling.period_ns)
        return (struct sampled_total){.amount = counted};
    if (recorder->options->whole_machine || counted <= used)
        return (struct sampled_total){.amount = used};
    if (!recorder->sampling.counts_by_clock)
        return (struct sampled_total){.amount = counted};
    struct machine_usage now = usage_of_machine();
    int64_t stolen = now.stolen_ns - targets->machine_at_start.stolen_ns;
    int64_t busy = usage_total(usage_since(now.used, targets->machine_at_start.used)) + stolen;
    int64_t own_stolen = (int64_t)((double)counted * (double)stolen / (double)MAX(busy, counted));
    bool lacks_children =
        recorder->has_unwaited_children || counted - own_stolen - used > used / 100 + stolen / 2;
    return lacks_children ? (struct sampled_total){counted, MIN(own_stolen, counted - used)}
                          : (struct sampled_total){.amount = used};
}

static void add_name(struct text *names, size_t count, uint32_t pid)
{
    struct task_status status;
    if (count < MAX_NAMED && task_status_read(pid, 0, &status))
        text_printf(names, "%s%s %u", names->chars.count ? ", " : "", status.name, pid);
    else if (count == MAX_NAMED)
        text_add(names, ", ...");
}

static sp_error *warn_of_leftovers(const struct targets *targets)
{
    SCOPED_MEMORY id_vec pids = {0};
    SCOPED_TEXT names = {0};
    size_t count = 0;
    TRY(targets_list(targets, &pids));
    vec_each (pid, &pids)
        if (*pid != (uint32_t)targets->recorder->command->pid &&
            usage_of_process(*pid, false, &(struct usage){0}))
            add_name(&names, count++, *pid);
    if (!count)
        return NULL;
    return recorder_note(targets->recorder, "children",
                         "child processes still running at the end (%s) are only partly recorded",
                         text_string(&names));
}

sp_error *targets_warn_of_unrecorded(const struct targets *targets)
{
    if (recorder_follows_command(targets->recorder))
        return warn_of_leftovers(targets);
    SCOPED_TEXT names = {0};
    size_t count = 0;
    int64_t total = 0;
    vec_each (process, &targets->excluded) {
        struct usage now = process->at_start;
        usage_of_process(process->pid, true, &now);
        int64_t used = usage_total(now) - usage_total(process->at_start);
        total += used;
        if (used > NOTABLE_CPU_NS / 4)
            add_name(&names, count++, process->pid);
    }
    if (!count || total < MAX(NOTABLE_CPU_NS, usage_total(targets->used) / 20))
        return NULL;
    return recorder_note(targets->recorder, "descendants",
                         "%zu older child process%s (%s) used %.2f s of CPU time, which this "
                         "profile leaves out",
                         count, count > 1 ? "es" : "", text_string(&names),
                         (double)total / NS_PER_S);
}
