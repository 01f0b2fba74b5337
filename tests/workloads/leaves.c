/* Spends its time where a caller is easily skipped: tiny leaves, PLT stubs, libc and the vdso. */
#include "burn.h"

#include <stdlib.h>
#include <string.h>

static char buffer[1 << 14];

KEPT static int tiny(int value)
{
    __asm__ volatile("" : "+r"(value));
    return (int)((double)value / 3 * 3 + 1.5);
}

KEPT static void calls_tiny(void)
{
    for (int i = 0; i < TURNS(100000);)
        i = tiny(i);
}

KEPT static void calls_through_plt(void)
{
    for (int i = 0; i < TURNS(100000); i++)
        buffer[0] = (char)strlen(buffer + 1);
}

KEPT static void calls_memset(void)
{
    for (int i = 0; i < TURNS(1000); i++)
        memset(buffer, i, TURNS(sizeof buffer));
}

KEPT static void calls_vdso(void)
{
    for (int i = 0; i < TURNS(20000); i++)
        seconds_on(CLOCK_MONOTONIC);
}

static inline __attribute__((always_inline)) void inner_helper(void)
{
    SPIN(3000000);
}

static inline __attribute__((always_inline)) void outer_helper(void)
{
    inner_helper();
}

KEPT static void has_helpers(void)
{
    outer_helper();
}

/* gcc makes clones of this, for the constant and for the unlikely part. */
__attribute__((noinline)) static void cloned(unsigned long turns, int is_rare)
{
    if (__builtin_expect(is_rare, 0))
        abort();
    SPIN(turns);
}

KEPT int main(int argc, char **argv)
{
    (void)argv;
    FOR_CPU_SECONDS(0.5)
    {
        calls_tiny();
        calls_through_plt();
        calls_memset();
        calls_vdso();
        has_helpers();
        cloned(3000000, argc > 1);
    }
    return 0;
}
