/* Code whose counts are known, for a compiler's profile: branches ITERATIONS. */
#include <stdio.h>
#include <stdlib.h>

static volatile unsigned sink;

static inline unsigned mix(unsigned value)
{
    return (value ^ value >> 7) * 2654435761u + sink; /* inlined line */
}

__attribute__((noinline)) unsigned usual(unsigned value)
{
    return mix(mix(value));
}

__attribute__((noinline)) unsigned rare(unsigned value)
{
    return mix(value) / 3 + sink;
}

unsigned (*volatile steps[])(unsigned) = {usual, rare};

int main(int argc, char **argv)
{
    unsigned value = 1;
    for (long i = argc > 1 ? atol(argv[1]) : 0; i > 0; i--) {
        value = steps[i % 16 == 0](value); /* indirect call */
        if (sink)
            puts("never");  /* cold line */
        value = mix(value); /* hot line */
    }
    printf("%u\n", value);
    return 0;
}
