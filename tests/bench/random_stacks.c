/* random_stacks DEPTH SECONDS: recurses along a random path each time, so all stacks differ. */
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#define KEEP_FRAME() __asm__ volatile("")

static uint64_t state = 88172645463325252;

static int random_bit(void)
{
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state & 1;
}

static void descend(int depth);

__attribute__((noinline)) static void detour(int depth)
{
    descend(depth);
    KEEP_FRAME();
}

__attribute__((noinline)) static void descend(int depth)
{
    if (!depth)
        for (int i = 0; i < 200000; i++)
            KEEP_FRAME();
    else if (random_bit())
        descend(depth - 1);
    else
        detour(depth - 1);
    KEEP_FRAME();
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    while ((double)clock() / CLOCKS_PER_SEC < strtod(argv[2], NULL))
        descend((int)strtol(argv[1], NULL, 10));
    return 0;
}
