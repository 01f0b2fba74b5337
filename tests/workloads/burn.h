/* Spending a known amount of CPU time, in the caller's own code. */
#pragma once

#include <time.h>

/* A function that stays a frame of its own, under its own name. */
#ifdef __clang__
#define KEPT __attribute__((noinline, disable_tail_calls))
#else
#define KEPT __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

static inline double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* A macro, so that the time belongs to the line that uses it. */
#define SPIN(turns)                                      \
    for (unsigned long turn = 0; turn < (turns); turn++) \
    __asm__ volatile("" : "+r"(turn))

#define FOR_CPU_SECONDS(seconds)                                       \
    for (double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + (seconds); \
         seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;)

#define BURN(seconds) FOR_CPU_SECONDS(seconds) SPIN(400000)
