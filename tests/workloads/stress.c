/* stress SCENARIO: does what samplers tend to disturb, and fails if it notices anything. */
#include "burn.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

/* Prints how often it left its CPU. */
static void blocking_calls(void)
{
    struct epoll_event event;
    int set = epoll_create1(0);
    for (int i = 0; i < 300; i++) {
        SPIN(300000);
        /* The child's SIGCHLD, which is ignored, arrives during the wait. */
        if (i % 30 == 0 && fork() == 0)
            _exit(0);
        CHECK(epoll_wait(set, &event, 1, 1) == 0);
        CHECK(i % 3 || poll(NULL, 0, 1) == 0);
        CHECK(nanosleep(&(struct timespec){0, 50000}, NULL) == 0);
    }
    struct rusage usage;
    CHECK(getrusage(RUSAGE_SELF, &usage) == 0);
    printf("%ld\n", usage.ru_nvcsw + usage.ru_nivcsw);
}

static volatile sig_atomic_t alarms;

static void count_alarm(int number)
{
    (void)number;
    alarms++;
}

/* Each alarm must end the wait that lets it in, and nothing else may. */
static void handled_signals(void)
{
    sigset_t alarm, others;
    int set = epoll_create1(0);
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigprocmask(SIG_BLOCK, &alarm, &others);
    signal(SIGALRM, count_alarm);
    for (int i = 1; i <= 1000; i++) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 1 + i % 20 * 30}, NULL);
        SPIN(50000);
        CHECK(epoll_pwait(set, &(struct epoll_event){0}, 1, 20000, &others) < 0 && errno == EINTR);
        CHECK(alarms == i);
    }
}

static void slow_fork(void)
{
    size_t size = (size_t)512 << 20;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < size; i += 4096)
        CHECK(*(volatile char *)(memory + i) == 0);
    memory[0] = 1;
    for (int i = 0; i < 10; i++) {
        pid_t child = fork();
        if (child == 0)
            _exit(0);
        CHECK(child > 0 && waitpid(child, NULL, 0) == child);
    }
}

KEPT static void *echo(void *end)
{
    for (char byte; read(*(int *)end, &byte, 1) == 1;)
        CHECK(write(*(int *)end, &byte, 1) == 1);
    return NULL;
}

KEPT static void compute(void)
{
    SPIN(3000000);
}

/* Prints the percentage of the CPU time that compute() took. */
static void ping_pong(void)
{
    static int ends[2];
    double computed = 0;
    CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends) &&
          !pthread_create(&(pthread_t){0}, NULL, echo, &ends[1]));
    while (seconds_on(CLOCK_PROCESS_CPUTIME_ID) < 2) {
        double start = seconds_on(CLOCK_THREAD_CPUTIME_ID);
        compute();
        computed += seconds_on(CLOCK_THREAD_CPUTIME_ID) - start;
        for (int i = 0; i < 300; i++)
            CHECK(write(ends[0], "", 1) == 1 && read(ends[0], &(char){0}, 1) == 1);
    }
    printf("%f\n", 100 * computed / seconds_on(CLOCK_PROCESS_CPUTIME_ID));
}

static void affinity(void)
{
    cpu_set_t first, now;
    sched_getaffinity(0, sizeof first, &first);
    FOR_CPU_SECONDS(0.3)
    CHECK(sched_getaffinity(0, sizeof now, &now) == 0 && CPU_EQUAL(&first, &now));
}

KEPT static void in_ioctl(int fd)
{
    int waiting;
    CHECK(ioctl(fd, FIONREAD, &waiting) == 0);
}

KEPT static void between_calls(unsigned long turns)
{
    SPIN(turns);
}

/* Prints how many turns of the loop take as long as one call. */
static void time_ioctl(void)
{
    enum { CALLS = 100000, TURNS = 50000000 };
    int ends[2];
    CHECK(pipe(ends) == 0);
    double start = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < CALLS; i++)
        in_ioctl(ends[0]);
    double middle = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    between_calls(TURNS);
    double turn = (seconds_on(CLOCK_THREAD_CPUTIME_ID) - middle) / TURNS;
    printf("%.0f\n", (middle - start) / CALLS / turn);
}

static void around_ioctl(unsigned long turns)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    FOR_CPU_SECONDS(1)
    for (int i = 0; i < 1000; i++) {
        between_calls(turns);
        in_ioctl(ends[0]);
    }
}

KEPT static void in_long_call(void)
{
    size_t size = (size_t)64 << 20;
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    CHECK(memory != MAP_FAILED && munmap(memory, size) == 0);
}

/* Prints the percentage of its CPU time that the calls took. */
static void around_long_calls(void)
{
    double in_calls = 0;
    FOR_CPU_SECONDS(0.6)
    {
        double start = seconds_on(CLOCK_THREAD_CPUTIME_ID);
        in_long_call();
        in_calls += seconds_on(CLOCK_THREAD_CPUTIME_ID) - start;
        BURN(0.01);
    }
    printf("%f\n", 100 * in_calls / seconds_on(CLOCK_THREAD_CPUTIME_ID));
}

static void processes(int count)
{
    for (int i = 0; i < count; i++) {
        if (fork() == 0) {
            FOR_CPU_SECONDS(0.0005) SPIN(20000);
            _exit(0);
        }
        CHECK(wait(NULL) > 0);
    }
}

KEPT static void *worker(void *unused)
{
    BURN(0.004);
    return unused;
}

static void threads(int at_once, int rounds)
{
    pthread_t started[500];
    for (int round = 0; round < rounds; round++) {
        for (int i = 0; i < at_once; i++)
            CHECK(pthread_create(&started[i], NULL, worker, NULL) == 0);
        for (int i = 0; i < at_once; i++)
            pthread_join(started[i], NULL);
    }
}

static char *fresh_pages(size_t count)
{
    char *memory =
        mmap(NULL, count * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, count * 4096, MADV_NOHUGEPAGE);
    return memory;
}

KEPT static void touch_pages(size_t count)
{
    char *memory = fresh_pages(count);
    for (size_t i = 0; i < count; i++)
        memory[i * 4096] = 1;
}

static void read_into_pages(size_t count)
{
    CHECK(read(open("/dev/zero", O_RDONLY), fresh_pages(count), count * 4096) > 0);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } plain[] = {{"blocking", blocking_calls},     {"fork", slow_fork},
                 {"affinity", affinity},           {"ping-pong", ping_pong},
                 {"signals", handled_signals},     {"time-ioctl", time_ioctl},
                 {"long-calls", around_long_calls}};
    CHECK(argc > 1);
    int count = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
    for (size_t i = 0; i < sizeof plain / sizeof *plain; i++)
        if (!strcmp(argv[1], plain[i].name))
            plain[i].run();
    if (!strcmp(argv[1], "ioctl"))
        around_ioctl((unsigned long)count);
    if (!strcmp(argv[1], "processes"))
        processes(count);
    if (!strcmp(argv[1], "threads"))
        threads(500, 1);
    if (!strcmp(argv[1], "new-threads"))
        threads(1, count);
    if (!strcmp(argv[1], "faults"))
        touch_pages((size_t)count);
    if (!strcmp(argv[1], "kernel-faults"))
        read_into_pages((size_t)count);
    return 0;
}
