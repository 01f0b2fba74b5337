#include "truth.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct range {
    _Atomic int64_t low, high;
};

struct aggregate {
    _Atomic int64_t calls;
    struct range cpu, wall;
};

static const char *const names[] = {
    "compute_a",  "compute_b",    "compute_c",    "compute_d",    "call_kernel",  "sleep_a",
    "sleep_b",    "ask_by_pipe",  "await_asker",  "answer",       "hold_lock",    "raise_signal",
    "in_handler", "use_plugin_a", "use_plugin_b", "plugin_a_hot", "plugin_b_hot", "await_task"};
#define FUNCTION_COUNT (sizeof names / sizeof *names)

static struct truth {
    struct aggregate functions[FUNCTION_COUNT], total;
    _Atomic int64_t stalled, longest_stall, stall_squares_us;
    _Atomic int64_t launched, gate_opened;
    pthread_mutex_t lock;
} * truth;

void truth_inherit(void)
{
    truth = mmap(NULL, sizeof *truth, PROT_READ | PROT_WRITE, MAP_SHARED, TRUTH_FD, 0);
    require(truth != MAP_FAILED, "mmap");
}

void truth_create(void)
{
    require(dup2(memfd_create("truth", MFD_CLOEXEC), TRUTH_FD) == TRUTH_FD, "memfd_create");
    require(!ftruncate(TRUTH_FD, sizeof *truth), "ftruncate");
    truth_inherit();

    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(&truth->lock, &attributes);
}

pthread_mutex_t *shared_lock(void)
{
    return &truth->lock;
}

void truth_close_gate(void)
{
    truth->total.wall.low = truth->total.wall.high = 0;
    truth->total.cpu.high = -read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

void truth_open_gate(int64_t launched)
{
    truth->launched = launched;
    truth->gate_opened = read_clock(CLOCK_MONOTONIC);
    truth->total.cpu.low = -read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

static int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static struct aggregate *aggregate_of(const char *name)
{
    size_t i = 0;
    while (i < FUNCTION_COUNT && strcmp(names[i], name) != 0)
        i++;
    require(i < FUNCTION_COUNT, name);
    return &truth->functions[i];
}

static void add_stalls(const struct stalls *stalls)
{
    truth->stalled += stalls->total;
    truth->stall_squares_us += stalls->squares_us;
    int64_t longest = truth->longest_stall;
    while (stalls->longest > longest &&
           !atomic_compare_exchange_weak(&truth->longest_stall, &longest, stalls->longest))
        continue;
}

void measure(const char *name, measured_function *function, int64_t length)
{
    struct call inside = {.length = length}, outside;
    outside.start.cpu = read_clock(CLOCK_THREAD_CPUTIME_ID);
    outside.start.wall = read_clock(CLOCK_MONOTONIC);
    function(&inside);
    outside.end.wall = read_clock(CLOCK_MONOTONIC);
    outside.end.cpu = read_clock(CLOCK_THREAD_CPUTIME_ID);

    struct aggregate *aggregate = aggregate_of(name);
    aggregate->calls++;
    if (inside.start.wall >= truth->gate_opened)
        aggregate->cpu.low += inside.end.cpu - inside.start.cpu;
    aggregate->cpu.high += outside.end.cpu - outside.start.cpu;
    aggregate->wall.low += inside.end.wall - later(inside.start.wall, truth->gate_opened);
    aggregate->wall.high += outside.end.wall - later(outside.start.wall, truth->launched);
    add_stalls(&inside.stalls);
}

void add_lifetime_from_inside(int64_t start)
{
    truth->total.wall.low += read_clock(CLOCK_MONOTONIC) - later(start, truth->gate_opened);
}

void add_lifetime_from_outside(int64_t start)
{
    truth->total.wall.high += read_clock(CLOCK_MONOTONIC) - later(start, truth->launched);
}

void add_process_cpu(void)
{
    int64_t used = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    truth->total.cpu.low += used;
    truth->total.cpu.high += used;
}

static void print_aggregate(const char *name, const struct aggregate *row)
{
    printf("%s %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 "\n", name, row->calls,
           row->cpu.low, row->cpu.high, row->wall.low, row->wall.high);
}

void truth_print(void)
{
    for (size_t i = 0; i < FUNCTION_COUNT; i++)
        print_aggregate(names[i], &truth->functions[i]);
    print_aggregate("total", &truth->total);
    printf("stalls %" PRId64 " %" PRId64 " %" PRId64 "\n", truth->stalled, truth->longest_stall,
           truth->stall_squares_us);
}
