/* calls [TURNS]: 75% of the work under a() and 25% under b(), through sharing and recursion. */
#include "burn.h"

#include <stdlib.h>

static unsigned long turns = 30000000;

KEPT static void shared(void)
{
    SPIN(turns); /* hot line */
}

KEPT static void odd(int depth);

KEPT static void even(int depth)
{
    shared();
    if (depth)
        odd(depth - 1);
}

KEPT static void odd(int depth)
{
    shared();
    even(depth - 1);
}

KEPT static void countdown(int depth)
{
    shared();
    SPIN(turns / 10);
    if (depth)
        countdown(depth - 1);
}

KEPT static void a(void)
{
    for (int i = 0; i < 25; i++)
        shared();
    even(4);
}

KEPT static void b(void)
{
    for (int i = 0; i < 7; i++)
        shared();
    countdown(2);
}

int main(int argc, char **argv)
{
    turns = argc > 1 ? strtoul(argv[1], NULL, 10) : turns;
    a();
    b();
    return 0;
}
