/* waits SCENARIO: waits in known places. Prints "NAME SECONDS" for the parts that it times. */
#include "burn.h"

#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int ends[2];

/* Prints the time since it was last called. */
static void lap(const char *name)
{
    static double last;
    double now = seconds_on(CLOCK_MONOTONIC);
    if (name)
        printf("%s %f\n", name, now - last);
    last = now;
}

KEPT static void in_user(void)
{
    BURN(0.02);
}

KEPT static void in_kernel(void)
{
    static char buffer[1 << 18];
    int zeros = open("/dev/zero", O_RDONLY);
    FOR_CPU_SECONDS(0.03)
    for (int i = 0; i < 8; i++)
        if (read(zeros, buffer, sizeof buffer) != sizeof buffer)
            abort();
    close(zeros);
}

KEPT static void in_epoll(void)
{
    struct epoll_event event;
    int set = epoll_create1(0);
    if (epoll_wait(set, &event, 1, 30) != 0) /* waits for epoll */
        abort();
    close(set);
}

KEPT static void in_sleep(void)
{
    usleep(20000);
}

KEPT static void in_variable_frame(size_t size)
{
    char *room = alloca(size);
    __asm__ volatile("" : : "r"(room) : "memory");
    usleep(300000);
}

static void *release_later(void *unused)
{
    pthread_mutex_lock(&lock);
    if (write(ends[1], "", 1) != 1)
        abort();
    usleep(200000);
    pthread_mutex_unlock(&lock);
    usleep(200000);
    close(ends[1]);
    return unused;
}

KEPT static int in_places(void)
{
    char byte;
    pthread_t thread;
    if (pipe(ends) != 0 || pthread_create(&thread, NULL, release_later, NULL) != 0 ||
        read(ends[0], &byte, 1) != 1)
        return 1;
    lap(NULL);
    pthread_mutex_lock(&lock); /* waits for the mutex */
    lap("mutex");
    ssize_t got = read(ends[0], &byte, 1); /* waits for the pipe */
    lap("pipe");
    int status = system("sleep 0.2"); /* waits for the shell */
    lap("shell");
    return got || status;
}

/* syscall() has no frame. These have frames of one size, so it waits at one stack pointer. */
#define BARE_CALL(name, result, ...)          \
    KEPT static void name(long argument)      \
    {                                         \
        if (syscall(__VA_ARGS__) != (result)) \
            abort();                          \
    }

static char plenty[1 << 20];

BARE_CALL(bare_sleep, 0, SYS_nanosleep, argument, 0)
BARE_CALL(bare_nap, 0, SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, argument, 0)
BARE_CALL(bare_epoll, 0, SYS_epoll_pwait, argument, plenty, 1, 100, 0, 0)
BARE_CALL(bare_write, sizeof plenty, SYS_write, argument, plenty, sizeof plenty)

KEPT static void in_bare_calls(void)
{
    if (pipe(ends) != 0)
        abort();
    lap(NULL);
    for (int i = 0; i < 3; i++) {
        bare_sleep((long)&(struct timespec){0, 120000000});
        lap("bare_sleep");
        bare_nap((long)&(struct timespec){0, 60000000});
        lap("bare_nap");
        bare_epoll(epoll_create1(0));
        lap("bare_epoll");
    }
    if (fork() == 0) {
        close(ends[1]);
        usleep(300000);
        while (read(ends[0], plenty, sizeof plenty) > 0)
            ;
        _exit(0);
    }
    lap(NULL);
    bare_write(ends[1]);
    lap("bare_write");
}

struct timed_thread {
    pthread_t id;
    sem_t may_end;
    double seconds;
};

KEPT static void *idle(void *context)
{
    struct timed_thread *thread = context;
    double start = seconds_on(CLOCK_MONOTONIC);
    sem_wait(&thread->may_end);
    thread->seconds = seconds_on(CLOCK_MONOTONIC) - start;
    return NULL;
}

static void beside_idle_threads(void)
{
    enum { COUNT = 500 };
    static struct timed_thread threads[COUNT];
    double seconds = 0;
    for (int i = 0; i < COUNT; i++)
        if (sem_init(&threads[i].may_end, 0, 0) != 0 ||
            pthread_create(&threads[i].id, NULL, idle, &threads[i]) != 0)
            abort();
    for (int i = 0; i < 25; i++)
        in_user();
    for (int i = 0; i < COUNT; i++) {
        sem_post(&threads[i].may_end);
        pthread_join(threads[i].id, NULL);
        seconds += threads[i].seconds;
    }
    printf("idle %f\n", seconds);
}

static pthread_barrier_t stages;
static double stage_seconds[2];

KEPT static void first_wait(void)
{
    pthread_barrier_wait(&stages);
}

KEPT static void second_wait(void)
{
    pthread_barrier_wait(&stages);
}

static void *wait_twice(void *unused)
{
    void (*const waits[])(void) = {first_wait, second_wait};
    double times[3] = {seconds_on(CLOCK_MONOTONIC)};
    for (int i = 0; i < 2; i++) {
        waits[i]();
        times[i + 1] = seconds_on(CLOCK_MONOTONIC);
    }
    pthread_mutex_lock(&lock);
    for (int i = 0; i < 2; i++)
        stage_seconds[i] += times[i + 1] - times[i];
    pthread_mutex_unlock(&lock);
    return unused;
}

/* Many threads go from one long wait straight into another. */
static void in_two_stages(void)
{
    enum { COUNT = 100 };
    pthread_t threads[COUNT];
    pthread_barrier_init(&stages, NULL, COUNT + 1);
    for (int i = 0; i < COUNT; i++)
        if (pthread_create(&threads[i], NULL, wait_twice, NULL) != 0)
            abort();
    for (unsigned i = 1; i <= 2; i++) {
        usleep(i * 400000);
        pthread_barrier_wait(&stages);
    }
    for (int i = 0; i < COUNT; i++)
        pthread_join(threads[i], NULL);
    printf("first_wait %f\nsecond_wait %f\n", stage_seconds[0], stage_seconds[1]);
}

KEPT static void *rival(void *context)
{
    struct timed_thread *thread = context;
    double start = seconds_on(CLOCK_MONOTONIC);
    BURN(0.4);
    thread->seconds = seconds_on(CLOCK_MONOTONIC) - start;
    return NULL;
}

/* Two threads share one CPU, while the main thread sleeps. */
static void rivals(void)
{
    struct timed_thread threads[2];
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one) != 0)
        abort();
    lap(NULL);
    for (int i = 0; i < 2; i++)
        if (pthread_create(&threads[i].id, NULL, rival, &threads[i]) != 0)
            abort();
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i].id, NULL);
    lap("sleeping");
    printf("running 0.8\nrunnable %f\n", threads[0].seconds + threads[1].seconds - 0.8);
}

KEPT static void in_vfork(void)
{
    lap(NULL);
    /* Until its child is done, the parent's sleep is of the uninterruptible kind. */
    if (vfork() == 0) { /* NOLINT */
        usleep(300000); /* NOLINT */
        _exit(0);
    }
    lap("disk");
}

static void mixed(void)
{
    void (*const parts[])(void) = {in_user, in_kernel, in_epoll, in_sleep};
    const char *const names[] = {"in_user", "in_kernel", "in_epoll", "in_sleep"};
    double seconds[4] = {0};
    for (int i = 0; i < 40; i++) {
        double start = seconds_on(CLOCK_MONOTONIC);
        parts[i % 4]();
        seconds[i % 4] += seconds_on(CLOCK_MONOTONIC) - start;
    }
    for (int i = 0; i < 4; i++)
        printf("%s %f\n", names[i], seconds[i]);
}

KEPT int main(int argc, char **argv)
{
    const char *scenario = argc > 1 ? argv[1] : "";
    if (!strcmp(scenario, "places"))
        return in_places();
    if (!strcmp(scenario, "mixed"))
        mixed();
    if (!strcmp(scenario, "bare"))
        in_bare_calls();
    if (!strcmp(scenario, "forever"))
        bare_sleep((long)&(struct timespec){1000, 0});
    /* A start can use up the tracer's allowance for calls, which takes half a second to come back.
     */
    if (!strcmp(scenario, "late-alloca"))
        for (double end = seconds_on(CLOCK_MONOTONIC) + 0.7; seconds_on(CLOCK_MONOTONIC) < end;)
            SPIN(400000);
    if (!strcmp(scenario, "alloca") || !strcmp(scenario, "late-alloca"))
        in_variable_frame(strlen(scenario) * 100);
    if (!strcmp(scenario, "vfork"))
        in_vfork();
    if (!strcmp(scenario, "idle"))
        beside_idle_threads();
    if (!strcmp(scenario, "stages"))
        in_two_stages();
    if (!strcmp(scenario, "rivals"))
        rivals();
    return 0;
}
