/* Reaches a library's functions by jumps on either side of a stub. -DLIBRARY gives the library. */
#include "burn.h"

#define JUMPS __attribute__((noinline))

void leaf(double seconds);
void leafs_alias(double seconds);
void entry(double seconds);
void other(double seconds);

#ifdef LIBRARY
KEPT void leaf(double seconds)
{
    BURN(seconds);
}

void leafs_alias(double seconds) __attribute__((weak, alias("leaf")));

KEPT static void hidden(double seconds)
{
    BURN(seconds);
}

void entry(double seconds)
{
    hidden(seconds / 2);
}

void other(double seconds)
{
    BURN(seconds);
}
#else
volatile int choice;

JUMPS void by_name(double seconds)
{
    leaf(seconds / 2);
}

JUMPS void by_other_name(double seconds)
{
    other(seconds / 3);
}

/* Only one way leads to a stub of the sampled function's name. */
JUMPS void chooses(double seconds)
{
    if (choice)
        by_other_name(seconds * 3);
    else
        by_name(seconds * 2);
}

JUMPS void by_alias(double seconds)
{
    leafs_alias(seconds / 5);
}

/* No way does, but there is only one. */
JUMPS void wraps(double seconds)
{
    by_alias(seconds * 5);
}

KEPT int main(void)
{
    entry(0.002);
    leafs_alias(0.002);
    chooses(0.003);
    wraps(0.004);
    return 0;
}
#endif
