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
#define SPIN(turns)                                           \
    for (unsigned long turn = 0; turn < TURNS(turns); turn++) \
    __asm__ volatile("" : "+r"(turn))

#ifdef SELF_SAMPLED
/* No time passes. BURN is sampled once for each millisecond, and a loop's body at each instruction.
 */
#include "self_sampling.h"

#define TURNS(turns) ((turns) < 3 ? (turns) : 3)
#define BURN(seconds) ASK_FOR_SAMPLES(1000 * (seconds) + 0.5)
#define FOR_CPU_SECONDS(seconds)                   \
    for (int once = ({                             \
             ASK_FOR_SAMPLES(START_STEPPING);      \
             1;                                    \
         });                                       \
         once; once = ({                           \
                   ASK_FOR_SAMPLES(STOP_STEPPING); \
                   0;                              \
               }))
#else
#define TURNS(turns) (turns)
#define BURN(seconds) FOR_CPU_SECONDS(seconds) SPIN(400000)
#define FOR_CPU_SECONDS(seconds)                                       \
    for (double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + (seconds); \
         seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;)
#endif
