#include "shapes.h"

#include "steps.h"
#include "truth.h"

#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_CONCURRENT_TASKS 4096
#define STACK_BYTES (256 << 10)

static struct thread threads[MAX_CONCURRENT_TASKS];

static struct {
    int size;
    _Atomic int started;
    _Atomic int tasks_left[MAX_CONCURRENT_TASKS];
    sem_t wakers[MAX_CONCURRENT_TASKS], idle;
} pool;
static _Thread_local int worker;

static void *thread_main(void *thread)
{
    int64_t start = read_clock(CLOCK_MONOTONIC);
    ((struct thread *)thread)->body();
    add_lifetime_from_inside(start);
    return NULL;
}

void thread_start(struct thread *thread, void (*body)(void))
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    *thread = (struct thread){.created = read_clock(CLOCK_MONOTONIC), .body = body};
    errno = pthread_create(&thread->id, &attributes, thread_main, thread);
    require(!errno, "pthread_create");
    pthread_attr_destroy(&attributes);
}

void thread_join(struct thread *thread)
{
    require(!pthread_join(thread->id, NULL), "pthread_join");
    add_lifetime_from_outside(thread->created);
}

void run_in_threads(int tasks, int width)
{
    for (int i = 0; i < tasks + width; i++) {
        if (i >= width)
            thread_join(&threads[i % width]);
        if (i < tasks)
            thread_start(&threads[i % width], steps_run);
    }
}

void run_task_process(int64_t start)
{
    steps_run();
    add_lifetime_from_inside(start);
    add_process_cpu();
    _exit(0);
}

static pid_t start_process(char **exec_arguments)
{
    pid_t child = fork();
    require(child >= 0, "fork");
    if (child)
        return child;
    if (exec_arguments)
        require(!execv(exec_arguments[0], exec_arguments), "execv");
    run_task_process(read_clock(CLOCK_MONOTONIC));
}

void run_in_processes(int tasks, int width, char **exec_arguments)
{
    static struct child {
        pid_t pid;
        int64_t created;
    } children[MAX_CONCURRENT_TASKS];
    for (int i = 0; i < tasks + width; i++) {
        struct child *child = &children[i % width];
        if (i >= width) {
            /* With SIGCHLD ignored, waitpid() still blocks, and then fails with ECHILD. */
            int status = 0;
            require((waitpid(child->pid, &status, 0) > 0 || errno == ECHILD) && !status, "waitpid");
            add_lifetime_from_outside(child->created);
        }
        if (i < tasks) {
            child->created = read_clock(CLOCK_MONOTONIC);
            child->pid = start_process(exec_arguments);
        }
    }
}

MEASURED void await_task(struct call *call)
{
    begin(call);
    require(!sem_wait(&pool.wakers[worker]), "sem_wait");
    end(call);
}

/* A worker ends when it is woken with no task left. */
static void worker_main(void)
{
    worker = pool.started++;
    for (;;) {
        sem_post(&pool.idle);
        measure("await_task", await_task, 0);
        if (pool.tasks_left[worker]-- == 0)
            return;
        steps_run();
    }
}

static void await_idle_workers(int count)
{
    while (count--)
        require(!sem_wait(&pool.idle), "sem_wait");
}

void pool_start(int size)
{
    require(size <= MAX_CONCURRENT_TASKS, "pool size");
    pool.size = size;
    sem_init(&pool.idle, 0, 0);
    for (int i = 0; i < size; i++)
        sem_init(&pool.wakers[i], 0, 0);
    for (int i = 0; i < size; i++)
        thread_start(&threads[i], worker_main);
    await_idle_workers(size);
}

void run_in_pool(int tasks, int width)
{
    for (int i = 0; i < tasks + width; i++) {
        if (i >= width)
            await_idle_workers(1);
        if (i < tasks) {
            pool.tasks_left[i % pool.size]++;
            sem_post(&pool.wakers[i % pool.size]);
        }
    }
    for (int i = 0; i < pool.size; i++)
        sem_post(&pool.wakers[i]);
    for (int i = 0; i < pool.size; i++)
        thread_join(&threads[i]);
}
