#include "machine.h"

#include "draws.h"
#include "must.h"
#include "timer_queue.h"

#define SLICE_NS (3 * NS_PER_MS)
#define CALL_NS (2 * NS_PER_US) /* the CPU time of a step that has no duration */
#define SWITCH_NS (2 * NS_PER_US)
#define MIN_WAKE_LATENCY_NS (10 * NS_PER_US)
#define MAX_WAKE_LATENCY_NS (150 * NS_PER_US)
#define MEAN_STEAL_NS (2 * NS_PER_MS)
#define WAKE_PREEMPTION_CHANCE 0.5

enum timer_kind { TIMER_SWITCH_IN, TIMER_RUNNING, TIMER_ALARM, TIMER_STEAL, TIMER_RETURN };

struct fifo {
    id_vec threads;
    size_t first;
};

struct thread {
    uint32_t process, step, cpu; /* `cpu` is the current or most recent one */
    int64_t remaining_ns;        /* the CPU time remaining in the current step */
    uint32_t joiner;
    uint32_t live_threads; /* if it leads a process, that process's live threads */
    bool is_blocked, has_slept, should_stop, is_killed, has_exited;
};

struct cpu {
    uint32_t thread; /* NO_ID if it is idle */
    uint32_t epoch;
    bool is_running; /* the context switch is complete, and the CPU is not stolen */
    int64_t charged_until, slice_end;
};

/* A mutex, queue or pipe, modelled as a bounded counter. */
struct object {
    uint32_t count; /* items in a queue or a pipe; 1 for a mutex that is held */
    struct fifo blocked_on_empty, blocked_on_full;
};

struct kernel {
    struct run run;
    struct random random;
    struct timer_queue timers;
    int64_t now;
    struct thread *threads; /* the program's, and then the rivals */
    struct cpu *cpus;
    struct object *objects;
    struct fifo runnable;
    uint32_t idle_count, live_threads;
};

static void fifo_push(struct fifo *fifo, uint32_t thread)
{
    must(vec_push(&fifo->threads, thread));
}

static uint32_t fifo_pop(struct fifo *fifo)
{
    if (fifo->first < fifo->threads.count)
        return fifo->threads.items[fifo->first++];
    fifo->first = fifo->threads.count = 0;
    return NO_ID;
}

static bool is_rival(const struct kernel *kernel, uint32_t thread)
{
    return thread >= kernel->run.program->tasks.count;
}

static const struct task *task_of(const struct kernel *kernel, uint32_t thread)
{
    return &kernel->run.program->tasks.items[thread];
}

static const struct step *step_of(const struct kernel *kernel, uint32_t thread)
{
    return &task_of(kernel, thread)->steps.items[kernel->threads[thread].step];
}

static int64_t cpu_time_of(const struct step *step)
{
    return step->kind <= STEP_SYSTEM_CALL ? step->amount : CALL_NS;
}

static void log_change(struct kernel *kernel, enum change_kind kind, uint32_t thread,
                       uint32_t other)
{
    if (!is_rival(kernel, thread))
        must(vec_push(&kernel->run.changes, (struct change){kernel->now, thread, other, kind,
                                                            kernel->threads[thread].cpu}));
}

/* Cancels the CPU's previous timer. */
static void set_timer(struct kernel *kernel, uint32_t cpu, enum timer_kind kind, int64_t time)
{
    timers_push(&kernel->timers, (struct timer){time, kind, cpu, ++kernel->cpus[cpu].epoch});
}

static void charge(struct kernel *kernel, struct cpu *cpu)
{
    kernel->threads[cpu->thread].remaining_ns -= kernel->now - cpu->charged_until;
    cpu->charged_until = kernel->now;
}

static void resume(struct kernel *kernel, uint32_t id)
{
    struct cpu *cpu = &kernel->cpus[id];
    cpu->is_running = true;
    cpu->charged_until = kernel->now;
    if (cpu->slice_end <= kernel->now)
        cpu->slice_end = kernel->now + SLICE_NS;
    set_timer(kernel, id, TIMER_RUNNING,
              MIN(kernel->now + kernel->threads[cpu->thread].remaining_ns, cpu->slice_end));
}

static void assign_cpu(struct kernel *kernel, uint32_t id, uint32_t thread, int64_t latency)
{
    struct cpu *cpu = &kernel->cpus[id];
    kernel->idle_count += (thread == NO_ID) - (cpu->thread == NO_ID);
    *cpu = (struct cpu){thread, cpu->epoch + 1};
    if (thread == NO_ID)
        return;
    kernel->threads[thread].cpu = id;
    set_timer(kernel, id, TIMER_SWITCH_IN, kernel->now + latency);
}

static void preempt(struct kernel *kernel, uint32_t cpu, uint32_t successor)
{
    charge(kernel, &kernel->cpus[cpu]);
    log_change(kernel, CHANGE_PREEMPTED, kernel->cpus[cpu].thread, NO_ID);
    fifo_push(&kernel->runnable, kernel->cpus[cpu].thread);
    assign_cpu(kernel, cpu, successor, SWITCH_NS);
}

static void make_runnable(struct kernel *kernel, uint32_t thread, uint32_t waker)
{
    uint32_t cpu = kernel->threads[thread].cpu;
    if (kernel->idle_count) {
        while (kernel->cpus[cpu].thread != NO_ID)
            cpu = (cpu + 1) % kernel->run.machine.cpus;
        assign_cpu(kernel, cpu, thread,
                   draw_log_uniform(&kernel->random, MIN_WAKE_LATENCY_NS, MAX_WAKE_LATENCY_NS));
    } else if (kernel->cpus[cpu].is_running && kernel->cpus[cpu].thread != waker &&
               draw_chance(&kernel->random, WAKE_PREEMPTION_CHANCE)) {
        preempt(kernel, cpu, thread);
    } else {
        fifo_push(&kernel->runnable, thread);
    }
}

static void wake(struct kernel *kernel, uint32_t thread, uint32_t waker)
{
    if (thread == NO_ID || !kernel->threads[thread].is_blocked)
        return;
    kernel->threads[thread].is_blocked = false;
    log_change(kernel, CHANGE_WOKEN, thread, waker);
    make_runnable(kernel, thread, waker);
}

static void start(struct kernel *kernel, uint32_t thread, uint32_t parent)
{
    bool is_leader = task_of(kernel, thread)->is_process;
    uint32_t process = is_leader ? thread : kernel->threads[parent].process;
    kernel->threads[thread] = (struct thread){
        .process = process,
        .cpu = (uint32_t)draw_between(&kernel->random, 0, kernel->run.machine.cpus - 1),
        .remaining_ns = cpu_time_of(task_of(kernel, thread)->steps.items),
        .joiner = NO_ID};
    kernel->threads[process].live_threads++;
    kernel->live_threads++;
    log_change(kernel, CHANGE_STARTED, thread, parent);
    make_runnable(kernel, thread, parent);
}

static void kill_thread(struct kernel *kernel, uint32_t id, uint32_t killer)
{
    struct thread *thread = &kernel->threads[id];
    struct cpu *cpu = &kernel->cpus[thread->cpu];
    thread->is_killed = true;
    thread->remaining_ns = CALL_NS;
    if (cpu->thread == id && cpu->is_running)
        resume(kernel, thread->cpu);
    wake(kernel, id, killer);
}

static void end_thread(struct kernel *kernel, uint32_t id)
{
    struct thread *thread = &kernel->threads[id], *leader = &kernel->threads[thread->process];
    thread->has_exited = true;
    kernel->live_threads--;
    leader->live_threads--;
    for (uint32_t other = id + 1;
         thread == leader && leader->live_threads && !is_rival(kernel, other); other++)
        if (kernel->threads[other].process == id && !kernel->threads[other].has_exited)
            kill_thread(kernel, other, id);
    if (thread != leader)
        wake(kernel, thread->joiner, id);
    if (!leader->live_threads)
        wake(kernel, leader->joiner, id);
    log_change(kernel, CHANGE_EXIT, id, NO_ID);
}

static bool try_sleep(struct kernel *kernel, uint32_t id, int64_t until)
{
    struct thread *thread = &kernel->threads[id];
    thread->has_slept = !thread->has_slept;
    if (thread->has_slept)
        timers_push(&kernel->timers, (struct timer){until, TIMER_ALARM, id});
    return !thread->has_slept;
}

static bool try_increment(struct kernel *kernel, uint32_t thread, struct object *object,
                          uint32_t capacity)
{
    if (object->count == capacity) {
        fifo_push(&object->blocked_on_full, thread);
        return false;
    }
    object->count++;
    wake(kernel, fifo_pop(&object->blocked_on_empty), thread);
    return true;
}

static bool try_decrement(struct kernel *kernel, uint32_t thread, struct object *object)
{
    if (!object->count) {
        fifo_push(&object->blocked_on_empty, thread);
        return false;
    }
    object->count--;
    wake(kernel, fifo_pop(&object->blocked_on_full), thread);
    return true;
}

/* Returns false if the thread must block. It retries the step when woken. */
static bool try_step(struct kernel *kernel, uint32_t id)
{
    const struct step *step = step_of(kernel, id);
    struct thread *threads = kernel->threads;
    switch (step->kind) {
    case STEP_SLEEP:
    case STEP_ALARM:
        return try_sleep(kernel, id, kernel->now + step->amount);
    case STEP_TICK:
        return try_sleep(kernel, id, (kernel->now / step->amount + 1) * step->amount);
    case STEP_LOCK:
        return try_increment(kernel, id, &kernel->objects[step->object], 1);
    case STEP_PUT:
        return try_increment(kernel, id, &kernel->objects[step->object], UINT32_MAX);
    case STEP_WRITE:
        return try_increment(kernel, id, &kernel->objects[step->object], PIPE_PAGES);
    case STEP_UNLOCK:
    case STEP_TAKE:
    case STEP_READ:
        return try_decrement(kernel, id, &kernel->objects[step->object]);
    case STEP_START:
        start(kernel, step->object, id);
        return true;
    case STEP_STOP:
        threads[step->object].should_stop = true;
        return true;
    case STEP_JOIN:
        threads[step->object].joiner = id;
        return threads[step->object].has_exited && !threads[step->object].live_threads;
    default:
        return true;
    }
}

/* Returns false if the thread blocks or exits. */
static bool finish_step(struct kernel *kernel, uint32_t id)
{
    struct thread *thread = &kernel->threads[id];
    const struct task *task = task_of(kernel, id);
    if (!thread->is_killed && !try_step(kernel, id)) {
        thread->is_blocked = true;
        thread->remaining_ns = CALL_NS;
        log_change(kernel, CHANGE_BLOCKS, id, NO_ID);
        return false;
    }
    const struct step *step = step_of(kernel, id);
    bool is_last = thread->step + 1 == task->steps.count,
         ends = (is_last && !task->loops) || (step->kind == STEP_CHECK && thread->should_stop);
    if (!thread->is_killed) {
        if (step->kind == STEP_CLAIM)
            thread->step =
                claimed_step(step, kernel->objects[step->object].count++, task->steps.count);
        else if (!ends)
            thread->step = is_last ? 0 : thread->step + 1;
        thread->remaining_ns = cpu_time_of(step_of(kernel, id));
        log_change(kernel, CHANGE_NEXT_STEP, id, thread->step);
    }
    if (thread->is_killed || ends)
        end_thread(kernel, id);
    return !thread->has_exited;
}

static void end_step_or_slice(struct kernel *kernel, uint32_t id)
{
    struct cpu *cpu = &kernel->cpus[id];
    charge(kernel, cpu);
    if (!kernel->threads[cpu->thread].remaining_ns && !finish_step(kernel, cpu->thread)) {
        assign_cpu(kernel, id, fifo_pop(&kernel->runnable), SWITCH_NS);
        return;
    }
    uint32_t successor = kernel->now >= cpu->slice_end ? fifo_pop(&kernel->runnable) : NO_ID;
    if (successor == NO_ID)
        resume(kernel, id);
    else
        preempt(kernel, id, successor);
}

static int64_t draw_exponential(struct kernel *kernel, double mean_ns)
{
    return 1 + (int64_t)(-mean_ns * log1p(-random_fraction(&kernel->random)));
}

static void schedule_steal(struct kernel *kernel, uint32_t cpu)
{
    double share = kernel->run.machine.stolen_share;
    if (share <= 0)
        return;
    int64_t time = kernel->now + draw_exponential(kernel, MEAN_STEAL_NS / share);
    timers_push(&kernel->timers, (struct timer){time, TIMER_STEAL, cpu});
}

static void steal(struct kernel *kernel, uint32_t id)
{
    struct cpu *cpu = &kernel->cpus[id];
    schedule_steal(kernel, id);
    if (!cpu->is_running)
        return;
    charge(kernel, cpu);
    cpu->is_running = false;
    log_change(kernel, CHANGE_STOLEN, cpu->thread, NO_ID);
    set_timer(kernel, id, TIMER_RETURN, kernel->now + draw_exponential(kernel, MEAN_STEAL_NS));
}

static void handle_timer(struct kernel *kernel, const struct timer *timer)
{
    if (timer->kind == TIMER_ALARM) {
        wake(kernel, timer->target, NO_ID);
    } else if (timer->kind == TIMER_STEAL) {
        steal(kernel, timer->target);
    } else if (timer->epoch != kernel->cpus[timer->target].epoch) {
        return;
    } else if (timer->kind == TIMER_RUNNING) {
        end_step_or_slice(kernel, timer->target);
    } else {
        log_change(kernel, timer->kind == TIMER_SWITCH_IN ? CHANGE_RUNS : CHANGE_RETURNED,
                   kernel->cpus[timer->target].thread, NO_ID);
        resume(kernel, timer->target);
    }
}

static void kernel_free(struct kernel *kernel)
{
    for (uint32_t object = 0; object < kernel->run.program->object_count; object++) {
        vec_free(&kernel->objects[object].blocked_on_empty.threads);
        vec_free(&kernel->objects[object].blocked_on_full.threads);
    }
    free(kernel->objects);
    free(kernel->threads);
    free(kernel->cpus);
    vec_free(&kernel->runnable.threads);
    vec_free(&kernel->timers.heap);
}

struct run machine_run(struct machine machine, const struct program *program)
{
    SCOPED(kernel_free)
    struct kernel kernel = {.run = {program, machine},
                            .random = random_for(machine.seed, FOR_MACHINE),
                            .now = RUN_START_NS,
                            .idle_count = machine.cpus};
    uint32_t thread_count = (uint32_t)program->tasks.count + machine.rivals;
    must(allocate(kernel.threads, thread_count));
    must(allocate(kernel.cpus, machine.cpus));
    must(allocate(kernel.objects, program->object_count));
    for (uint32_t cpu = 0; cpu < machine.cpus; cpu++) {
        kernel.cpus[cpu].thread = NO_ID;
        schedule_steal(&kernel, cpu);
    }
    for (uint32_t thread = 0; thread < thread_count; thread++)
        kernel.threads[thread] = (struct thread){.process = NO_ID, .remaining_ns = INT64_MAX / 2};
    start(&kernel, 0, NO_ID);
    for (uint32_t rival = (uint32_t)program->tasks.count; rival < thread_count; rival++)
        make_runnable(&kernel, rival, NO_ID);
    for (struct timer timer; kernel.live_threads; handle_timer(&kernel, &timer)) {
        if (!timers_pop(&kernel.timers, INT64_MAX, &timer))
            must(error_argument("the program has deadlocked"));
        kernel.now = timer.time;
    }
    return kernel.run;
}

void run_free(struct run *run)
{
    vec_free(&run->changes);
}
