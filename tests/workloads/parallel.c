/*
 * Parallel programs whose critical path is known: `major` (or `nap`) has 0.45 s of it, `minor` 0.15
 * s and `decoy` none. They spend elapsed time, so that this holds on a busy machine too. parallel
 * SHAPE [FUNCTION SCALE]
 */
#include "burn.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *scaled_name = "";
static double scale = 1;

#define WORK(name)                                                                                 \
    KEPT static void name(double seconds)                                                          \
    {                                                                                              \
        double end =                                                                               \
            seconds_on(CLOCK_MONOTONIC) + seconds * (strcmp(scaled_name, #name) == 0 ? scale : 1); \
        while (seconds_on(CLOCK_MONOTONIC) < end)                                                  \
            SPIN(5000);                                                                            \
    }

WORK(major)
WORK(minor)
WORK(decoy)

KEPT static void nap(double seconds)
{
    usleep((useconds_t)(seconds * 1e6));
}

static pthread_t start(void *(*function)(void *))
{
    pthread_t thread;
    pthread_create(&thread, NULL, function, NULL);
    return thread;
}

#define THREAD(name, ...)           \
    static void *name(void *unused) \
    {                               \
        __VA_ARGS__;                \
        return unused;              \
    }

THREAD(long_thread, major(0.45))
THREAD(short_thread, decoy(0.15))

static void phases(void)
{
    minor(0.15);
    pthread_t threads[] = {start(long_thread), start(long_thread)};
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}

static void unequal(int first)
{
    pthread_t threads[] = {start(long_thread), start(short_thread)};
    pthread_join(threads[first], NULL);
    pthread_join(threads[!first], NULL);
    minor(0.15);
}

static void long_first(void)
{
    unequal(0);
}

static void short_first(void)
{
    unequal(1);
}

static volatile int is_over;

THREAD(bystander, while (!is_over) decoy(0.002))

static void detached(void)
{
    start(bystander);
    long_first();
}

static void stopped(void)
{
    pthread_t busy = start(bystander);
    major(0.45);
    minor(0.15);
    is_over = 1;
    pthread_join(busy, NULL);
}

static sem_t turns[2];

THREAD(
    partner, for (int i = 0; i < 30; i++) {
        sem_wait(&turns[1]);
        major(0.015);
        sem_post(&turns[0]);
    })

static void handoff(void)
{
    sem_init(&turns[0], 0, 0);
    sem_init(&turns[1], 0, 0);
    start(bystander);
    pthread_t other = start(partner);
    for (int i = 0; i < 30; i++) {
        minor(0.005);
        sem_post(&turns[1]);
        sem_wait(&turns[0]);
    }
    pthread_join(other, NULL);
}

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t is_filled = PTHREAD_COND_INITIALIZER;
static int filled;

THREAD(
    producer, for (int i = 0; i < 90; i++) {
        major(0.005);
        pthread_mutex_lock(&queue_lock);
        filled++;
        pthread_mutex_unlock(&queue_lock);
        pthread_cond_signal(&is_filled);
    })

static void queue(void)
{
    start(producer);
    for (int taken = 0; taken < 90; taken++) {
        pthread_mutex_lock(&queue_lock);
        while (filled == taken)
            pthread_cond_wait(&is_filled, &queue_lock);
        pthread_mutex_unlock(&queue_lock);
        decoy(0.001);
    }
    minor(0.15);
}

/* Gives the descriptor that the stage writes to. Without an input, it makes 90 items. */
static int stage(int input, void (*work)(double), double seconds)
{
    int ends[2];
    char item = 0;
    if (pipe(ends) != 0)
        exit(1);
    if (fork() == 0) {
        close(ends[0]);
        for (int i = 0; input < 0 ? i < 90 : read(input, &item, 1) == 1; i++) {
            work(seconds);
            if (write(ends[1], &item, 1) != 1)
                _exit(1);
        }
        _exit(0);
    }
    close(ends[1]);
    close(input);
    return ends[0];
}

static void pipeline(void)
{
    stage(stage(stage(-1, decoy, 0.001), major, 0.005), decoy, 0.001);
    while (wait(NULL) > 0)
        continue;
    minor(0.15);
}

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t index_lock = PTHREAD_RWLOCK_INITIALIZER;
static void (*held)(double);

THREAD(
    locker, for (int i = 0; i < 15; i++) {
        pthread_mutex_lock(&table_lock); /* waits for the mutex */
        held(0.015);
        pthread_mutex_unlock(&table_lock);
        decoy(0.004);
    })

THREAD(
    writer, for (int i = 0; i < 15; i++) {
        pthread_rwlock_wrlock(&index_lock);
        major(0.015);
        pthread_rwlock_unlock(&index_lock);
        decoy(0.004);
    })

static void in_pair(void *(*function)(void *))
{
    pthread_t threads[] = {start(function), start(function)};
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    minor(0.15);
}

static void lock(void)
{
    held = major;
    in_pair(locker);
}

static void sleepy_lock(void)
{
    held = nap;
    in_pair(locker);
}

static void rwlock(void)
{
    in_pair(writer);
}

static pthread_barrier_t meeting;

static int steppers;

THREAD(
    stepper, int own = __atomic_fetch_add(&steppers, 1, __ATOMIC_RELAXED);
    for (int i = 0; i < 30; i++) {
        if (own == i % 2)
            major(0.015);
        else
            decoy(0.005);
        pthread_barrier_wait(&meeting);
    })

static void barrier(void)
{
    pthread_barrier_init(&meeting, NULL, 2);
    in_pair(stepper);
}

static void loops(int rounds)
{
    for (int round = 0; round < rounds; round++) {
        minor(0.15 / rounds);
#pragma omp parallel for num_threads(2) schedule(static)
        for (int part = 0; part < 2; part++)
            (part ? major : decoy)((part ? 0.45 : 0.15) / rounds);
    }
}

static void openmp(void)
{
    loops(1);
}

static void openmp_spinning(void)
{
    loops(30);
}

int main(int argc, char **argv)
{
#define SHAPE(name) \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } shapes[] = {SHAPE(phases),  SHAPE(long_first),     SHAPE(short_first), SHAPE(detached),
                  SHAPE(stopped), SHAPE(handoff),        SHAPE(queue),       SHAPE(pipeline),
                  SHAPE(lock),    SHAPE(sleepy_lock),    SHAPE(rwlock),      SHAPE(barrier),
                  SHAPE(openmp),  SHAPE(openmp_spinning)};
    scaled_name = argc > 3 ? argv[2] : "";
    scale = argc > 3 ? strtod(argv[3], NULL) : 1;
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
        if (strcmp(argv[1], shapes[i].name) == 0)
            shapes[i].run();
    return 0;
}
