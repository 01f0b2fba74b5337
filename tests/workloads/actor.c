/* actor SCRIPT: performs for real a program that the simulator has generated (tests/sim/program.h).
 */
#include "../sim/step.h"
#include "burn.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_TASKS = 4096, MOST_BLOCKS = 1 << 16, PAGE = 4096, NS_PER_S = 1000000000 };

static struct task {
    int is_process, loops;
    atomic_bool is_told_to_end;
    size_t count;
    struct step *steps;
    pthread_t thread;
    pid_t pid;
} tasks[MOST_TASKS];

static struct object {
    pthread_mutex_t mutex;
    pthread_cond_t filled;
    long items;
    atomic_uint claims;
    int pipe[2];
} objects[MAX_OBJECTS];

static void *blocks[MOST_BLOCKS];

static void *perform(void *task);

static void require(bool holds)
{
    if (!holds)
        abort();
}

static void start(struct task *task)
{
    if (!task->is_process) {
        require(pthread_create(&task->thread, NULL, perform, task) == 0);
    } else if ((task->pid = fork()) == 0) {
        perform(task);
        _exit(0);
    }
}

static void sleep_until_tick(int64_t period)
{
    int64_t due = ((int64_t)(seconds_on(CLOCK_MONOTONIC) * NS_PER_S) / period + 1) * period;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                    &(struct timespec){due / NS_PER_S, due % NS_PER_S}, NULL);
}

static sem_t alarms;

static void post_alarm(int signal)
{
    (void)signal;
    sem_post(&alarms);
}

static void wait_for_alarm(int64_t ns)
{
    signal(SIGALRM, post_alarm);
    setitimer(ITIMER_REAL,
              &(struct itimerval){.it_value = {ns / NS_PER_S, ns % NS_PER_S / 1000 + 1}}, NULL);
    while (sem_wait(&alarms) != 0)
        continue;
}

static void change_queue(struct object *queue, int change)
{
    pthread_mutex_lock(&queue->mutex);
    while (queue->items + change < 0)
        pthread_cond_wait(&queue->filled, &queue->mutex);
    queue->items += change;
    pthread_mutex_unlock(&queue->mutex);
    if (change > 0)
        pthread_cond_signal(&queue->filled);
}

static void call_library(const struct step *step)
{
    static __thread char page[16 * PAGE];
    struct object *object = &objects[step->object % MAX_OBJECTS];
    switch (step->kind) {
    case STEP_SYSTEM_CALL:
        FOR_CPU_SECONDS((double)step->amount / NS_PER_S)
        require(getrandom(page, sizeof page, 0) > 0);
        break;
    case STEP_SLEEP:
        nanosleep(&(struct timespec){step->amount / NS_PER_S, step->amount % NS_PER_S}, NULL);
        break;
    case STEP_TICK:
        sleep_until_tick(step->amount);
        break;
    case STEP_LOCK:
        pthread_mutex_lock(&object->mutex);
        break;
    case STEP_UNLOCK:
        pthread_mutex_unlock(&object->mutex);
        break;
    case STEP_PUT:
    case STEP_TAKE:
        change_queue(object, step->kind == STEP_PUT ? 1 : -1);
        break;
    case STEP_WRITE:
        require(write(object->pipe[1], page, PAGE) == PAGE);
        break;
    case STEP_READ:
        require(read(object->pipe[0], page, PAGE) == PAGE);
        break;
    case STEP_START:
        start(&tasks[step->object]);
        break;
    case STEP_JOIN:
        require(tasks[step->object].is_process
                    ? waitpid(tasks[step->object].pid, NULL, 0) > 0
                    : pthread_join(tasks[step->object].thread, NULL) == 0);
        break;
    case STEP_ALLOCATE:
        blocks[step->object] = malloc((size_t)step->amount);
        break;
    case STEP_FREE:
        free(blocks[step->object]);
        break;
    case STEP_ALARM:
        wait_for_alarm(step->amount);
        break;
    case STEP_STOP:
        tasks[step->object].is_told_to_end = true;
        break;
    default:
        break;
    }
}

/* Asking the thread's CPU clock would be a system call. A long gap is time off the CPU. */
static inline __attribute__((always_inline)) void compute(double seconds)
{
    const double longest_turn = 50e-6;
    for (double last = seconds_on(CLOCK_MONOTONIC); seconds > 0;) {
        SPIN(2000);
        double now = seconds_on(CLOCK_MONOTONIC);
        seconds -= now - last < longest_turn ? now - last : 0;
        last = now;
    }
}

#define FUNCTION(name)                                \
    KEPT static void name(const struct step *step)    \
    {                                                 \
        if (step->kind == STEP_COMPUTE)               \
            compute((double)step->amount / NS_PER_S); \
        else                                          \
            call_library(step);                       \
    }
#define LISTED(name) name,
/* clang-format off */
#define EACH_FUNCTION(X) \
    X(f0) X(f1) X(f2) X(f3) X(f4) X(f5) X(f6) X(f7) X(f8) X(f9) X(f10) X(f11) X(f12) X(f13) X(f14) X(f15) \
    X(f16) X(f17) X(f18) X(f19) X(f20) X(f21) X(f22) X(f23) X(f24) X(f25) X(f26) X(f27) X(f28) X(f29) X(f30) X(f31)
/* clang-format on */

EACH_FUNCTION(FUNCTION)

static void *perform(void *argument)
{
    static void (*const functions[FUNCTION_COUNT])(const struct step *) = {EACH_FUNCTION(LISTED)};
    const struct task *task = argument;
    for (uint32_t next = 0; task->count && (next < task->count || task->loops);) {
        const struct step *step = &task->steps[next++ % task->count];
        if (step->kind == STEP_CHECK && task->is_told_to_end)
            break;
        if (step->kind == STEP_CLAIM)
            next = claimed_step(step, objects[step->object].claims++, task->count);
        functions[step->function](step);
    }
    return NULL;
}

/* NOLINTBEGIN(cert-err34-c): the simulator wrote these numbers */
static void read_script(FILE *script)
{
    for (struct task *task = tasks;
         task < tasks + MOST_TASKS &&
         fscanf(script, " task %d %d %zu", &task->is_process, &task->loops, &task->count) == 3;
         task++) {
        require((task->steps = calloc(task->count, sizeof *task->steps)));
        for (struct step *step = task->steps; step < task->steps + task->count; step++) {
            require(fscanf(script, "%u %u %u %ld", &step->kind, &step->function, &step->object,
                           &step->amount) == 4 &&
                    step->object < MOST_BLOCKS);
            if (step->kind == STEP_WRITE && !objects[step->object].pipe[1])
                require(pipe(objects[step->object].pipe) == 0);
        }
    }
}
/* NOLINTEND(cert-err34-c) */

int main(int argc, char **argv)
{
    FILE *script = argc == 2 ? fopen(argv[1], "r") : NULL;
    require(script);
    read_script(script);
    fclose(script);
    sem_init(&alarms, 0, 0);
    perform(tasks);
    _exit(0);
}
