#include "scene.h"

#include "must.h"

void scene_start(struct scene *scene, const struct program *program)
{
    *scene = (struct scene){.program = program};
    must(allocate(scene->threads, program->tasks.count));
}

void scene_free(struct scene *scene)
{
    free(scene->threads);
}

struct schedstat schedstat_at(const struct live_thread *thread, int64_t time)
{
    struct schedstat schedstat = thread->schedstat;
    schedstat.on_cpu_ns += thread->activity == RUNNING ? time - thread->since : 0;
    return schedstat;
}

bool step_is_in_kernel(const struct step *step)
{
    return step->kind != STEP_COMPUTE && step->kind != STEP_ALLOCATE && step->kind != STEP_FREE;
}

void scene_apply(struct scene *scene, const struct change *change)
{
    static const enum activity activities[] = {
        [CHANGE_BIRTH] = WOKEN,         [CHANGE_RUNS] = RUNNING,     [CHANGE_NEXT_STEP] = RUNNING,
        [CHANGE_PREEMPTED] = PREEMPTED, [CHANGE_BLOCKS] = BLOCKED,   [CHANGE_WOKEN] = WOKEN,
        [CHANGE_STOLEN] = STOLEN,       [CHANGE_RETURNED] = RUNNING, [CHANGE_EXIT] = EXITED};
    struct live_thread *thread = &scene->threads[change->thread];
    const struct task *task = &scene->program->tasks.items[change->thread];
    thread->schedstat = schedstat_at(thread, change->time);
    if (change->kind == CHANGE_BIRTH) {
        thread->tid = FIRST_TID + change->thread;
        thread->pid = task->is_process ? thread->tid : scene->threads[change->other].pid;
        thread->step = task->steps.items;
    } else if (change->kind == CHANGE_RUNS) {
        thread->schedstat.runnable_ns += change->time - thread->since;
        thread->schedstat.slices++;
    } else if (change->kind == CHANGE_BLOCKS) {
        thread->blocked_at = change->time;
        thread->has_blocked = true;
        if (thread->step->kind == STEP_LOCK)
            scene->is_contended[thread->step->object] = true;
    } else if (change->kind == CHANGE_NEXT_STEP) {
        if (thread->step->kind == STEP_LOCK || thread->step->kind == STEP_UNLOCK) {
            bool takes = thread->step->kind == STEP_LOCK;
            scene->holders[thread->step->object] = takes ? thread->tid : 0;
            scene->is_contended[thread->step->object] = takes && thread->has_blocked;
        }
        thread->has_blocked = false;
        thread->step = &task->steps.items[change->other];
    }
    thread->activity = activities[change->kind];
    thread->cpu = change->cpu;
    thread->since = change->time;
}
