/* Self-timing for one call of a measured function. The plugins use this too. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MEASURED __attribute__((noinline, used))
#define INLINED static inline __attribute__((always_inline))

/* A longer pause between two loop iterations means that the thread was off the CPU. */
#define MIN_STALL_NS 100000

struct timestamps {
    int64_t cpu, wall;
};

struct stalls {
    int64_t total, longest;
    int64_t squares_us; /* in microseconds, or the sum could overflow */
};

struct call {
    int64_t length;
    struct timestamps start, end;
    struct stalls stalls;
};

typedef void measured_function(struct call *call);

INLINED int64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

INLINED void record_pause(struct stalls *stalls, int64_t pause)
{
    if (pause < MIN_STALL_NS)
        return;
    stalls->total += pause;
    stalls->squares_us += (pause / 1000) * (pause / 1000);
    if (pause > stalls->longest)
        stalls->longest = pause;
}

/* Reading CPU time is a system call, and a thread is often preempted on return from one. */
INLINED struct timestamps read_clocks(struct call *call, int64_t wall_before)
{
    struct timestamps now;
    now.cpu = read_clock(CLOCK_THREAD_CPUTIME_ID);
    now.wall = read_clock(CLOCK_MONOTONIC);
    record_pause(&call->stalls, now.wall - wall_before);
    return now;
}

INLINED void begin(struct call *call)
{
    call->start.wall = read_clock(CLOCK_MONOTONIC);
    call->start.cpu = read_clocks(call, call->start.wall).cpu;
}

INLINED void end(struct call *call)
{
    call->end = read_clocks(call, read_clock(CLOCK_MONOTONIC));
}

/* Repeats `body` for the call's length in CPU time. Polls the wall clock, to avoid syscalls. */
INLINED void repeat(struct call *call, void (*body)(void))
{
    struct timestamps now = read_clocks(call, read_clock(CLOCK_MONOTONIC));
    for (int64_t until = now.cpu + call->length; now.cpu < until;) {
        for (int64_t due = now.wall + until - now.cpu; now.wall < due;) {
            int64_t before = now.wall;
            body();
            now.wall = read_clock(CLOCK_MONOTONIC);
            record_pause(&call->stalls, now.wall - before);
        }
        now = read_clocks(call, now.wall);
    }
}

INLINED void count_up(void)
{
    for (int i = 0; i < 3000; i++)
        __asm__ volatile("");
}

#define COMPUTING(name)                   \
    MEASURED void name(struct call *call) \
    {                                     \
        begin(call);                      \
        repeat(call, count_up);           \
        end(call);                        \
    }
