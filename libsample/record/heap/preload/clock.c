#include "clock.h"

#include "connection.h"
#include "symbols.h"

#include <time.h>

#ifdef __x86_64__
#define VDSO_CLOCK "__vdso_clock_gettime"
#else
#define VDSO_CLOCK "__kernel_clock_gettime"
#endif

static __typeof__(&clock_gettime) vdso_clock;
static uint64_t last_coarse; /* 0 while the cycle counter is readable */

void clock_start(void)
{
    vdso_clock = (__typeof__(vdso_clock))find_from(first_object(), VDSO_CLOCK).address;
}

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now = {0};
    if (vdso_clock)
        vdso_clock(clock, &now);
    else
        system_call(SYS_clock_gettime, clock, (long)&now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t clock_now(void)
{
    uint64_t last = load_relaxed(&last_coarse);
    if (!last)
        return read_clock(CLOCK_MONOTONIC);
    uint64_t now = vdso_clock ? read_clock(CLOCK_MONOTONIC_COARSE) : 0;
    /* A timestamp from before a read in progress could overtake a message in another ring. */
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    uint64_t read_at = control ? load_relaxed(&control->read_at) : 0;
    now = now > read_at ? now : read_at + 1;
    do
        now = now > last ? now : last + 1;
    while (!__atomic_compare_exchange_n(&last_coarse, &last, now, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED));
    return now;
}

void clock_avoid_counter(uint64_t last_reading)
{
    store_relaxed(&last_coarse, last_reading);
}
