#include "truth.h"

#include "must.h"
#include "snapshot.h"

#define ADD(truth, function, field, amount) \
    ((truth)->by_function[function].field += (amount), (truth)->total.field += (amount))

struct truth_builder {
    struct truth truth;
    struct run_snapshot snapshot;
    id_vec functions;           /* by change: the function in which the path continues backwards */
    VEC(struct step) blocks;    /* the step that allocated each */
    VEC(int64_t) step_lengths;  /* by thread: the duration of its current step so far */
    VEC(uint32_t) held_mutexes; /* by thread */
};

static void add_interval(struct truth_builder *builder, const struct change *change)
{
    const struct thread_snapshot *thread = &builder->snapshot.threads[change->thread];
    struct truth *truth = &builder->truth;
    uint32_t function = thread->step->function;
    int64_t length = change->time - thread->since;
    bool waits = thread->activity == BLOCKED || thread->activity == WOKEN;
    ADD(truth, function, wall, length);
    int64_t *step = &builder->step_lengths.items[change->thread];
    truth->by_function[function].longest_step =
        MAX(truth->by_function[function].longest_step, *step + length);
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
    if (builder->held_mutexes.items[change->thread])
        ADD(truth, function, holding, length);
}

static void add_step(struct truth_builder *builder, uint32_t thread, const struct step *step)
{
    struct truth *truth = &builder->truth;
    builder->held_mutexes.items[thread] += (step->kind == STEP_LOCK) - (step->kind == STEP_UNLOCK);
    if (step->kind == STEP_FREE) {
        const struct step *allocation = &builder->blocks.items[step->object];
        ADD(truth, allocation->function, in_use, -allocation->amount);
    }
    if (step->kind != STEP_ALLOCATE)
        return;
    builder->blocks.items[step->object] = *step;
    ADD(truth, step->function, allocated, step->amount);
    ADD(truth, step->function, allocations, 1);
    ADD(truth, step->function, in_use, step->amount);
    if (truth->total.in_use <= truth->total.at_peak)
        return;
    truth->total.at_peak = truth->total.in_use;
    for (size_t function = 0; function < FUNCTION_COUNT; function++)
        truth->by_function[function].at_peak = truth->by_function[function].in_use;
}

/* Walks back from the main thread's exit, following each wake-up or start to its cause. */
static void add_path(struct truth_builder *builder, const struct run *run)
{
    uint32_t thread = 0, function = NO_ID;
    int64_t time = 0;
    for (size_t i = run->changes.count; i-- > 0 && thread != NO_ID;) {
        const struct change *change = &run->changes.items[i];
        if (change->thread != thread)
            continue;
        if (function != NO_ID)
            ADD(&builder->truth, function, on_path, time - change->time);
        time = change->time;
        function = builder->functions.items[i];
        if (change->kind == CHANGE_STARTED ||
            (change->kind == CHANGE_WOKEN && change->other != NO_ID))
            thread = change->other;
    }
}

struct truth truth_of(const struct run *run)
{
    struct truth_builder builder = {.truth.elapsed = run_end(run) - RUN_START_NS};
    snapshot_start(&builder.snapshot, run->program);
    must(vec_extend_to(&builder.blocks, run->program->block_count));
    must(vec_extend_to(&builder.step_lengths, run->program->tasks.count));
    must(vec_extend_to(&builder.held_mutexes, run->program->tasks.count));
    vec_each (change, &run->changes) {
        const struct thread_snapshot *threads = builder.snapshot.threads;
        if (change->kind != CHANGE_STARTED)
            add_interval(&builder, change);
        if (change->kind == CHANGE_NEXT_STEP)
            add_step(&builder, change->thread, threads[change->thread].step);
        /* The path continues in the waker or parent, if there is one. */
        bool has_cause = change->kind == CHANGE_STARTED || change->kind == CHANGE_WOKEN;
        const struct step *step =
            threads[has_cause && change->other != NO_ID ? change->other : change->thread].step;
        must(vec_push(&builder.functions, step ? step->function : NO_ID));
        snapshot_apply(&builder.snapshot, change);
    }
    add_path(&builder, run);
    snapshot_free(&builder.snapshot);
    vec_free(&builder.functions);
    vec_free(&builder.blocks);
    vec_free(&builder.step_lengths);
    vec_free(&builder.held_mutexes);
    return builder.truth;
}
