/* Reaches one leaf by jumps: along a single chain, by either of two ways, and out of a cycle. */
#include "burn.h"

#define JUMPS __attribute__((noinline))

volatile int choice;

KEPT void leaf(double seconds)
{
    BURN(seconds);
}

JUMPS void inner(double seconds)
{
    leaf(seconds / 2); /* the inner jump */
}

JUMPS void outer(double seconds)
{
    inner(seconds * 2);
}

JUMPS void left(double seconds)
{
    leaf(seconds / 3);
}

JUMPS void right(double seconds)
{
    leaf(seconds / 5);
}

JUMPS void forks(double seconds)
{
    if (choice)
        left(seconds * 3);
    else
        right(seconds * 5);
}

JUMPS void ping(double seconds);

JUMPS void pong(double seconds)
{
    ping(seconds * 7);
}

JUMPS void ping(double seconds)
{
    if (choice)
        pong(seconds / 7);
    else
        leaf(seconds);
}

KEPT int main(void)
{
    outer(0.1);
    forks(0.1);
    ping(0.1);
    return 0;
}
