/* For LD_PRELOAD: the function VICTIM crashes, by calling CRASH, one of those below. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef VICTIM
#define VICTIM dwarf_child
#define CRASH abort
#endif

void fault(void)
{
    *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
}

void read_past_the_end(void)
{
    (void)*(volatile char *)mmap(NULL, 1, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
}

void recurse(void)
{
    static void (*volatile again)(void) = recurse;
    volatile char frame[1000] = {0};
    again();
    (void)frame[0];
}

void VICTIM(void)
{
    CRASH();
}
