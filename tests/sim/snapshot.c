#include "snapshot.h"

#include "must.h"

void snapshot_start(struct run_snapshot *snapshot, const struct program *program)
{
    *snapshot = (struct run_snapshot){.program = program};
    must(allocate(snapshot->threads, program->tasks.count));
}

void snapshot_free(struct run_snapshot *snapshot)
{
    free(snapshot->threads);
}

struct schedstat schedstat_at(const struct thread_snapshot *thread, int64_t time)
{
    struct schedstat schedstat = thread->schedstat;
    schedstat.on_cpu_ns += thread->activity == RUNNING ? time - thread->since : 0;
    return schedstat;
}

bool step_is_in_kernel(const struct step *step)
{
    return step->kind != STEP_COMPUTE && step->kind != STEP_ALLOCATE && step->kind != STEP_FREE;
}

void snapshot_apply(struct run_snapshot *snapshot, const struct change *change)
{
    static const enum activity activities[] = {
        [CHANGE_STARTED] = WOKEN,       [CHANGE_RUNS] = RUNNING,     [CHANGE_NEXT_STEP] = RUNNING,
        [CHANGE_PREEMPTED] = PREEMPTED, [CHANGE_BLOCKS] = BLOCKED,   [CHANGE_WOKEN] = WOKEN,
        [CHANGE_STOLEN] = STOLEN,       [CHANGE_RETURNED] = RUNNING, [CHANGE_EXIT] = EXITED};
    struct thread_snapshot *thread = &snapshot->threads[change->thread];
    const struct task *task = &snapshot->program->tasks.items[change->thread];
    thread->schedstat = schedstat_at(thread, change->time);
    if (change->kind == CHANGE_STARTED) {
        thread->tid = FIRST_TID + change->thread;
        thread->pid = task->is_process ? thread->tid : snapshot->threads[change->other].pid;
        thread->step = task->steps.items;
    } else if (change->kind == CHANGE_RUNS) {
        thread->schedstat.runnable_ns += change->time - thread->since;
        thread->schedstat.slices++;
    } else if (change->kind == CHANGE_BLOCKS) {
        thread->blocked_at = change->time;
        thread->has_blocked = true;
        if (thread->step->kind == STEP_LOCK)
            snapshot->is_contended[thread->step->object] = true;
    } else if (change->kind == CHANGE_NEXT_STEP) {
        if (thread->step->kind == STEP_LOCK || thread->step->kind == STEP_UNLOCK) {
            bool takes = thread->step->kind == STEP_LOCK;
            snapshot->holders[thread->step->object] = takes ? thread->tid : 0;
            snapshot->is_contended[thread->step->object] = takes && thread->has_blocked;
        }
        thread->has_blocked = false;
        thread->step = &task->steps.items[change->other];
    }
    thread->activity = activities[change->kind];
    thread->cpu = change->cpu;
    thread->since = change->time;
}
