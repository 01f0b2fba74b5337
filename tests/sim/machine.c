#include "machine.h"

#include "agenda.h"
#include "draws.h"
#include "must.h"

#define SLICE_NS (3 * NS_PER_MS)
#define CALL_NS (2 * NS_PER_US) /* the CPU time of a step that has no length of its own */
#define SWITCH_NS (2 * NS_PER_US)
#define LEAST_WAKE_LATENCY_NS (10 * NS_PER_US)
#define MOST_WAKE_LATENCY_NS (150 * NS_PER_US)
#define MEAN_THEFT_NS (2 * NS_PER_MS)
#define WAKE_PREEMPTION_CHANCE 0.5

enum timer_kind { TIMER_ARRIVAL, TIMER_RUNNING, TIMER_ALARM, TIMER_THEFT, TIMER_RETURN };

struct fifo {
    id_vec threads;
    size_t first;
};

struct thread {
    uint32_t process, step, cpu; /* the last is where it runs, or ran last */
    int64_t left_ns;             /* of its step's CPU time */
    uint32_t joiner, living;     /* the second counts the threads of a process that it leads */
    bool is_blocked, has_slept, is_told_to_end, is_killed, has_exited;
};

struct cpu {
    uint32_t thread; /* NO_ID if it is idle */
    uint32_t epoch;
    bool is_running; /* its thread has arrived, and no hypervisor has it */
    int64_t charged_until, slice_end;
};

struct object {
    uint32_t count; /* items in a queue or a pipe; 1 for a mutex that is held */
    struct fifo takers, givers;
};

struct kernel {
    struct run run;
    struct random random;
    struct agenda agenda;
    int64_t now;
    struct thread *threads; /* the program's, and then the rivals */
    struct cpu *cpus;
    struct object *objects;
    struct fifo runnable;
    uint32_t idle_count, living;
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

static void note(struct kernel *kernel, enum change_kind kind, uint32_t thread, uint32_t other)
{
    if (!is_rival(kernel, thread))
        must(vec_push(&kernel->run.changes, (struct change){kernel->now, thread, other, kind,
                                                            kernel->threads[thread].cpu}));
}

/* It replaces the CPU's earlier timer. */
static void set_timer(struct kernel *kernel, uint32_t cpu, enum timer_kind kind, int64_t time)
{
    agenda_add(&kernel->agenda, (struct timer){time, kind, cpu, ++kernel->cpus[cpu].epoch});
}

static void charge(struct kernel *kernel, struct cpu *cpu)
{
    kernel->threads[cpu->thread].left_ns -= kernel->now - cpu->charged_until;
    cpu->charged_until = kernel->now;
}

static void go_on(struct kernel *kernel, uint32_t id)
{
    struct cpu *cpu = &kernel->cpus[id];
    cpu->is_running = true;
    cpu->charged_until = kernel->now;
    if (cpu->slice_end <= kernel->now)
        cpu->slice_end = kernel->now + SLICE_NS;
    set_timer(kernel, id, TIMER_RUNNING,
              MIN(kernel->now + kernel->threads[cpu->thread].left_ns, cpu->slice_end));
}

static void give_cpu(struct kernel *kernel, uint32_t id, uint32_t thread, int64_t latency)
{
    struct cpu *cpu = &kernel->cpus[id];
    kernel->idle_count += (thread == NO_ID) - (cpu->thread == NO_ID);
    *cpu = (struct cpu){thread, cpu->epoch + 1};
    if (thread == NO_ID)
        return;
    kernel->threads[thread].cpu = id;
    set_timer(kernel, id, TIMER_ARRIVAL, kernel->now + latency);
}

static void preempt(struct kernel *kernel, uint32_t cpu, uint32_t successor)
{
    charge(kernel, &kernel->cpus[cpu]);
    note(kernel, CHANGE_PREEMPTED, kernel->cpus[cpu].thread, NO_ID);
    fifo_push(&kernel->runnable, kernel->cpus[cpu].thread);
    give_cpu(kernel, cpu, successor, SWITCH_NS);
}

static void make_runnable(struct kernel *kernel, uint32_t thread, uint32_t waker)
{
    uint32_t cpu = kernel->threads[thread].cpu;
    if (kernel->idle_count) {
        while (kernel->cpus[cpu].thread != NO_ID)
            cpu = (cpu + 1) % kernel->run.machine.cpus;
        give_cpu(kernel, cpu, thread,
                 draw_magnitude(&kernel->random, LEAST_WAKE_LATENCY_NS, MOST_WAKE_LATENCY_NS));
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
    note(kernel, CHANGE_WOKEN, thread, waker);
    make_runnable(kernel, thread, waker);
}

static void start(struct kernel *kernel, uint32_t thread, uint32_t parent)
{
    bool leads = task_of(kernel, thread)->is_process;
    uint32_t process = leads ? thread : kernel->threads[parent].process;
    kernel->threads[thread] = (struct thread){
        .process = process,
        .cpu = (uint32_t)draw_between(&kernel->random, 0, kernel->run.machine.cpus - 1),
        .left_ns = cpu_time_of(task_of(kernel, thread)->steps.items),
        .joiner = NO_ID};
    kernel->threads[process].living++;
    kernel->living++;
    note(kernel, CHANGE_BIRTH, thread, parent);
    make_runnable(kernel, thread, parent);
}

static void kill_thread(struct kernel *kernel, uint32_t id, uint32_t killer)
{
    struct thread *thread = &kernel->threads[id];
    struct cpu *cpu = &kernel->cpus[thread->cpu];
    thread->is_killed = true;
    thread->left_ns = CALL_NS;
    if (cpu->thread == id && cpu->is_running)
        go_on(kernel, thread->cpu);
    wake(kernel, id, killer);
}

static void end_thread(struct kernel *kernel, uint32_t id)
{
    struct thread *thread = &kernel->threads[id], *leader = &kernel->threads[thread->process];
    thread->has_exited = true;
    kernel->living--;
    leader->living--;
    for (uint32_t other = id + 1; thread == leader && leader->living && !is_rival(kernel, other);
         other++)
        if (kernel->threads[other].process == id && !kernel->threads[other].has_exited)
            kill_thread(kernel, other, id);
    if (thread != leader)
        wake(kernel, thread->joiner, id);
    if (!leader->living)
        wake(kernel, leader->joiner, id);
    note(kernel, CHANGE_EXIT, id, NO_ID);
}

static bool try_sleep(struct kernel *kernel, uint32_t id, int64_t until)
{
    struct thread *thread = &kernel->threads[id];
    thread->has_slept = !thread->has_slept;
    if (thread->has_slept)
        agenda_add(&kernel->agenda, (struct timer){until, TIMER_ALARM, id});
    return !thread->has_slept;
}

static bool try_give(struct kernel *kernel, uint32_t thread, struct object *object, uint32_t room)
{
    if (object->count == room) {
        fifo_push(&object->givers, thread);
        return false;
    }
    object->count++;
    wake(kernel, fifo_pop(&object->takers), thread);
    return true;
}

static bool try_take(struct kernel *kernel, uint32_t thread, struct object *object)
{
    if (!object->count) {
        fifo_push(&object->takers, thread);
        return false;
    }
    object->count--;
    wake(kernel, fifo_pop(&object->givers), thread);
    return true;
}

/* False if the thread must block. It tries again once it is woken. */
static bool try_step(struct kernel *kernel, uint32_t id)
{
    const struct step *step = step_of(kernel, id);
    switch (step->kind) {
    case STEP_SLEEP:
    case STEP_ALARM:
        return try_sleep(kernel, id, kernel->now + step->amount);
    case STEP_TICK:
        return try_sleep(kernel, id, (kernel->now / step->amount + 1) * step->amount);
    case STEP_LOCK:
        return try_give(kernel, id, &kernel->objects[step->object], 1);
    case STEP_PUT:
        return try_give(kernel, id, &kernel->objects[step->object], UINT32_MAX);
    case STEP_WRITE:
        return try_give(kernel, id, &kernel->objects[step->object], PIPE_PAGES);
    case STEP_UNLOCK:
    case STEP_TAKE:
    case STEP_READ:
        return try_take(kernel, id, &kernel->objects[step->object]);
    case STEP_START:
        start(kernel, step->object, id);
        return true;
    case STEP_STOP:
        kernel->threads[step->object].is_told_to_end = true;
        return true;
    case STEP_JOIN:
        kernel->threads[step->object].joiner = id;
        return kernel->threads[step->object].has_exited && !kernel->threads[step->object].living;
    default:
        return true;
    }
}

/* False if the thread leaves its CPU. */
static bool finish_step(struct kernel *kernel, uint32_t id)
{
    struct thread *thread = &kernel->threads[id];
    const struct task *task = task_of(kernel, id);
    if (!thread->is_killed && !try_step(kernel, id)) {
        thread->is_blocked = true;
        thread->left_ns = CALL_NS;
        note(kernel, CHANGE_BLOCKS, id, NO_ID);
        return false;
    }
    const struct step *step = step_of(kernel, id);
    bool is_last = thread->step + 1 == task->steps.count,
         ends = (is_last && !task->loops) || (step->kind == STEP_CHECK && thread->is_told_to_end);
    if (!thread->is_killed) {
        if (step->kind == STEP_CLAIM)
            thread->step =
                claimed_step(step, kernel->objects[step->object].count++, task->steps.count);
        else if (!ends)
            thread->step = is_last ? 0 : thread->step + 1;
        thread->left_ns = cpu_time_of(step_of(kernel, id));
        note(kernel, CHANGE_NEXT_STEP, id, thread->step);
    }
    if (thread->is_killed || ends)
        end_thread(kernel, id);
    return !thread->has_exited;
}

static void run_on(struct kernel *kernel, uint32_t id)
{
    struct cpu *cpu = &kernel->cpus[id];
    charge(kernel, cpu);
    if (!kernel->threads[cpu->thread].left_ns && !finish_step(kernel, cpu->thread)) {
        give_cpu(kernel, id, fifo_pop(&kernel->runnable), SWITCH_NS);
        return;
    }
    uint32_t successor = kernel->now >= cpu->slice_end ? fifo_pop(&kernel->runnable) : NO_ID;
    if (successor == NO_ID)
        go_on(kernel, id);
    else
        preempt(kernel, id, successor);
}

static int64_t draw_wait(struct kernel *kernel, double mean_ns)
{
    return 1 + (int64_t)(-mean_ns * log1p(-random_fraction(&kernel->random)));
}

static void plan_theft(struct kernel *kernel, uint32_t cpu)
{
    double share = kernel->run.machine.stolen_share;
    if (share > 0)
        agenda_add(&kernel->agenda,
                   (struct timer){kernel->now + draw_wait(kernel, MEAN_THEFT_NS / share),
                                  TIMER_THEFT, cpu});
}

static void steal(struct kernel *kernel, uint32_t id)
{
    struct cpu *cpu = &kernel->cpus[id];
    plan_theft(kernel, id);
    if (!cpu->is_running)
        return;
    charge(kernel, cpu);
    cpu->is_running = false;
    note(kernel, CHANGE_STOLEN, cpu->thread, NO_ID);
    set_timer(kernel, id, TIMER_RETURN, kernel->now + draw_wait(kernel, MEAN_THEFT_NS));
}

static void serve(struct kernel *kernel, const struct timer *timer)
{
    if (timer->kind == TIMER_ALARM) {
        wake(kernel, timer->subject, NO_ID);
    } else if (timer->kind == TIMER_THEFT) {
        steal(kernel, timer->subject);
    } else if (timer->epoch != kernel->cpus[timer->subject].epoch) {
        return;
    } else if (timer->kind == TIMER_RUNNING) {
        run_on(kernel, timer->subject);
    } else {
        note(kernel, timer->kind == TIMER_ARRIVAL ? CHANGE_RUNS : CHANGE_RETURNED,
             kernel->cpus[timer->subject].thread, NO_ID);
        go_on(kernel, timer->subject);
    }
}

static void kernel_free(struct kernel *kernel)
{
    for (uint32_t object = 0; object < kernel->run.program->object_count; object++) {
        vec_free(&kernel->objects[object].takers.threads);
        vec_free(&kernel->objects[object].givers.threads);
    }
    free(kernel->objects);
    free(kernel->threads);
    free(kernel->cpus);
    vec_free(&kernel->runnable.threads);
    vec_free(&kernel->agenda.heap);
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
        plan_theft(&kernel, cpu);
    }
    for (uint32_t thread = 0; thread < thread_count; thread++)
        kernel.threads[thread] = (struct thread){.process = NO_ID, .left_ns = INT64_MAX / 2};
    start(&kernel, 0, NO_ID);
    for (uint32_t rival = (uint32_t)program->tasks.count; rival < thread_count; rival++)
        make_runnable(&kernel, rival, NO_ID);
    for (struct timer timer; kernel.living; serve(&kernel, &timer)) {
        if (!agenda_take(&kernel.agenda, INT64_MAX, &timer))
            must(error_argument("the program has deadlocked"));
        kernel.now = timer.time;
    }
    return kernel.run;
}

void run_free(struct run *run)
{
    vec_free(&run->changes);
}
