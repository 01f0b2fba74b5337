/*
 * Parallel programs whose critical path is known: `major` (or `nap`) and `minor` are on it, and
 * `decoy` is not. Each function runs for the given elapsed seconds, split over ROUNDS. The program
 * prints the CPU time and elapsed time of the first two.
 *
 * parallel SHAPE [ROUNDS MAJOR MINOR DECOY]
 */
#include "../../workloads/burn.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAJOR, MINOR, DECOY, PARTS };

static int rounds = 30;
static double seconds[PARTS] = {0.45, 0.15, 0.15};
static struct spent {
    double cpu, elapsed;
} * spent;
static __thread int is_twin; /* duplicates another thread's work, so its time is not counted */

#define WORK(name, part)                                                                       \
    KEPT static void name(int pieces)                                                          \
    {                                                                                          \
        double start = seconds_on(CLOCK_MONOTONIC), cpu = seconds_on(CLOCK_THREAD_CPUTIME_ID); \
        while (seconds_on(CLOCK_MONOTONIC) < start + seconds[part] / pieces)                   \
            SPIN(5000);                                                                        \
        if (is_twin)                                                                           \
            return;                                                                            \
        spent[part].cpu += seconds_on(CLOCK_THREAD_CPUTIME_ID) - cpu;                          \
        spent[part].elapsed += seconds_on(CLOCK_MONOTONIC) - start;                            \
    }

WORK(major, MAJOR)
WORK(minor, MINOR)
WORK(decoy, DECOY)

KEPT static void nap(int pieces)
{
    double start = seconds_on(CLOCK_MONOTONIC);
    usleep((useconds_t)(seconds[MAJOR] / pieces * 1e6));
    spent[MAJOR].cpu += seconds[MAJOR] / pieces;
    spent[MAJOR].elapsed += seconds_on(CLOCK_MONOTONIC) - start;
}

static void *call(void *function)
{
    ((void (*)(void))function)();
    return NULL;
}

static pthread_t start(void (*function)(void))
{
    pthread_t thread;
    pthread_create(&thread, NULL, call, (void *)function);
    return thread;
}

static void in_pair(void (*first)(void), void (*second)(void), int joined_first)
{
    pthread_t threads[] = {start(first), start(second)};
    pthread_join(threads[joined_first], NULL);
    pthread_join(threads[!joined_first], NULL);
}

static void long_thread(void)
{
    major(1);
}

static void twin_thread(void)
{
    is_twin = 1;
    major(1);
}

static void short_thread(void)
{
    decoy(1);
}

static void phases(void)
{
    minor(1);
    in_pair(long_thread, twin_thread, 0);
}

static void long_first(void)
{
    in_pair(long_thread, short_thread, 0);
    minor(1);
}

static void short_first(void)
{
    in_pair(long_thread, short_thread, 1);
    minor(1);
}

static volatile int is_over;

static void bystander(void)
{
    while (!is_over)
        decoy(100);
}

static void detached(void)
{
    start(bystander);
    long_first();
}

static void stopped(void)
{
    pthread_t busy = start(bystander);
    major(1);
    minor(1);
    is_over = 1;
    pthread_join(busy, NULL);
}

static sem_t turns[2];

static void partner(void)
{
    for (int i = 0; i < rounds; i++) {
        sem_wait(&turns[1]);
        major(rounds);
        sem_post(&turns[0]);
    }
}

static void handoff(void)
{
    sem_init(&turns[0], 0, 0);
    sem_init(&turns[1], 0, 0);
    start(bystander);
    pthread_t other = start(partner);
    for (int i = 0; i < rounds; i++) {
        minor(rounds);
        sem_post(&turns[1]);
        sem_wait(&turns[0]);
    }
    pthread_join(other, NULL);
}

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t is_filled = PTHREAD_COND_INITIALIZER;
static int filled;

static void producer(void)
{
    for (int i = 0; i < rounds; i++) {
        major(rounds);
        pthread_mutex_lock(&queue_lock);
        filled++;
        pthread_mutex_unlock(&queue_lock);
        pthread_cond_signal(&is_filled);
    }
}

static void queue(void)
{
    start(producer);
    for (int taken = 0; taken < rounds; taken++) {
        pthread_mutex_lock(&queue_lock);
        while (filled == taken)
            pthread_cond_wait(&is_filled, &queue_lock);
        pthread_mutex_unlock(&queue_lock);
        decoy(rounds);
    }
    minor(1);
}

/* Forks a stage and returns its output descriptor. With no input, it emits one item per round. */
static int stage(int input, void (*work)(int), int pieces)
{
    int ends[2];
    char item = 0;
    if (pipe(ends) != 0)
        exit(1);
    if (fork() == 0) {
        close(ends[0]);
        for (int i = 0; input < 0 ? i < rounds : read(input, &item, 1) == 1; i++) {
            work(pieces);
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
    stage(stage(stage(-1, decoy, 2 * rounds), major, rounds), decoy, 2 * rounds);
    while (wait(NULL) > 0)
        continue;
    minor(1);
}

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t index_lock = PTHREAD_RWLOCK_INITIALIZER;
static void (*held)(int) = major;

static void locker(void)
{
    for (int i = 0; i < rounds / 2; i++) {
        pthread_mutex_lock(&table_lock);
        held(rounds);
        pthread_mutex_unlock(&table_lock);
        decoy(rounds);
    }
}

static void writer(void)
{
    for (int i = 0; i < rounds / 2; i++) {
        pthread_rwlock_wrlock(&index_lock);
        major(rounds);
        pthread_rwlock_unlock(&index_lock);
        decoy(rounds);
    }
}

static void lock(void)
{
    in_pair(locker, locker, 0);
    minor(1);
}

static void sleepy_lock(void)
{
    held = nap;
    lock();
}

static void rwlock(void)
{
    in_pair(writer, writer, 0);
    minor(1);
}

static pthread_barrier_t meeting;
static int steppers;

static void stepper(void)
{
    int own = __atomic_fetch_add(&steppers, 1, __ATOMIC_RELAXED);
    for (int i = 0; i < rounds; i++) {
        (own == i % 2 ? major : decoy)(rounds);
        pthread_barrier_wait(&meeting);
    }
}

static void barrier(void)
{
    pthread_barrier_init(&meeting, NULL, 2);
    in_pair(stepper, stepper, 0);
    minor(1);
}

static void loops(int count)
{
    for (int round = 0; round < count; round++) {
        minor(count);
#pragma omp parallel for num_threads(2) schedule(static)
        for (int part = 0; part < 2; part++)
            (part ? major : decoy)(count);
    }
}

static void openmp(void)
{
    loops(1);
}

static void openmp_spinning(void)
{
    loops(rounds);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } shapes[] = {{"phases", phases},
                  {"long_first", long_first},
                  {"short_first", short_first},
                  {"detached", detached},
                  {"stopped", stopped},
                  {"handoff", handoff},
                  {"queue", queue},
                  {"pipeline", pipeline},
                  {"lock", lock},
                  {"sleepy_lock", sleepy_lock},
                  {"rwlock", rwlock},
                  {"barrier", barrier},
                  {"openmp", openmp},
                  {"openmp_spinning", openmp_spinning}};
    spent = mmap(NULL, PARTS * sizeof *spent, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
                 -1, 0);
    rounds = argc > 2 ? (int)strtol(argv[2], NULL, 10) : rounds;
    for (int part = 0; part < PARTS && 3 + part < argc; part++)
        seconds[part] = strtod(argv[3 + part], NULL);
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
        if (strcmp(argv[1], shapes[i].name) == 0)
            shapes[i].run();
    printf("%s %f %f\nminor %f %f\n", held == nap ? "nap" : "major", spent[MAJOR].cpu,
           spent[MAJOR].elapsed, spent[MINOR].cpu, spent[MINOR].elapsed);
    return 0;
}
