#include "truth.h"

#include "must.h"
#include "scene.h"

#define ADD(truth, function, field, amount) \
    ((truth)->of[function].field += (amount), (truth)->total.field += (amount))

struct reckoning {
    struct truth truth;
    struct scene scene;
    id_vec functions;           /* by change: the one that its thread was in just before */
    VEC(struct step) blocks;    /* the step that allocated each */
    VEC(int64_t) step_lengths;  /* by thread: of its step so far */
    VEC(uint32_t) held_mutexes; /* by thread */
};

static void add_interval(struct reckoning *reckoning, const struct change *change)
{
    const struct live_thread *thread = &reckoning->scene.threads[change->thread];
    struct truth *truth = &reckoning->truth;
    uint32_t function = thread->step->function;
    int64_t length = change->time - thread->since;
    bool waits = thread->activity == BLOCKED || thread->activity == WOKEN;
    ADD(truth, function, wall, length);
    int64_t *step = &reckoning->step_lengths.items[change->thread];
    truth->of[function].longest_step = MAX(truth->of[function].longest_step, *step + length);
    truth->total.longest_step = MAX(truth->total.longest_step, *step + length);
    *step = change->kind == CHANGE_NEXT_STEP ? 0 : *step + length;
    if (thread->activity == RUNNING)
        ADD(truth, function, cpu, length);
    else if (thread->activity == STOLEN)
        ADD(truth, function, stolen, length);
    else if (thread->activity == BLOCKED)
        ADD(truth, function, blocked, length);
    else
        ADD(truth, function, runnable, length);
    if (thread->activity == RUNNING && step_is_in_kernel(thread->step))
        ADD(truth, function, in_kernel, length);
    if (waits && thread->blocked_at && thread->step->kind == STEP_LOCK)
        ADD(truth, function, on_lock, length);
    if (reckoning->held_mutexes.items[change->thread])
        ADD(truth, function, holding, length);
}

static void add_step(struct reckoning *reckoning, uint32_t thread, const struct step *step)
{
    struct truth *truth = &reckoning->truth;
    reckoning->held_mutexes.items[thread] +=
        (step->kind == STEP_LOCK) - (step->kind == STEP_UNLOCK);
    if (step->kind == STEP_FREE) {
        const struct step *allocation = &reckoning->blocks.items[step->object];
        ADD(truth, allocation->function, in_use, -allocation->amount);
    }
    if (step->kind != STEP_ALLOCATE)
        return;
    reckoning->blocks.items[step->object] = *step;
    ADD(truth, step->function, allocated, step->amount);
    ADD(truth, step->function, allocations, 1);
    ADD(truth, step->function, in_use, step->amount);
    if (truth->total.in_use <= truth->total.at_peak)
        return;
    truth->total.at_peak = truth->total.in_use;
    for (size_t function = 0; function < FUNCTION_COUNT; function++)
        truth->of[function].at_peak = truth->of[function].in_use;
}

/* Back from the main thread's exit, through each thread that woke or started the one before. */
static void add_path(struct reckoning *reckoning, const struct run *run)
{
    uint32_t thread = 0, function = NO_ID;
    int64_t time = 0;
    for (size_t i = run->changes.count; i-- > 0 && thread != NO_ID;) {
        const struct change *change = &run->changes.items[i];
        if (change->thread != thread)
            continue;
        if (function != NO_ID)
            ADD(&reckoning->truth, function, on_path, time - change->time);
        time = change->time;
        function = reckoning->functions.items[i];
        if (change->kind == CHANGE_BIRTH ||
            (change->kind == CHANGE_WOKEN && change->other != NO_ID))
            thread = change->other;
    }
}

struct truth truth_of(const struct run *run)
{
    struct reckoning reckoning = {.truth.elapsed = run_end(run) - RUN_START_NS};
    scene_start(&reckoning.scene, run->program);
    must(vec_extend_to(&reckoning.blocks, run->program->block_count));
    must(vec_extend_to(&reckoning.step_lengths, run->program->tasks.count));
    must(vec_extend_to(&reckoning.held_mutexes, run->program->tasks.count));
    vec_each (change, &run->changes) {
        const struct live_thread *threads = reckoning.scene.threads;
        if (change->kind != CHANGE_BIRTH)
            add_interval(&reckoning, change);
        if (change->kind == CHANGE_NEXT_STEP)
            add_step(&reckoning, change->thread, threads[change->thread].step);
        /* The path goes on in the other thread, where there is one. */
        bool has_cause = change->kind == CHANGE_BIRTH || change->kind == CHANGE_WOKEN;
        const struct step *step =
            threads[has_cause && change->other != NO_ID ? change->other : change->thread].step;
        must(vec_push(&reckoning.functions, step ? step->function : NO_ID));
        scene_apply(&reckoning.scene, change);
    }
    add_path(&reckoning, run);
    scene_free(&reckoning.scene);
    vec_free(&reckoning.functions);
    vec_free(&reckoning.blocks);
    vec_free(&reckoning.step_lengths);
    vec_free(&reckoning.held_mutexes);
    return reckoning.truth;
}
