#include "heap.h"

#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>

void tune_heap(void)
{
    enum { STEP = 32 << 20, HUGE_PAGE = 2 << 20 };
    /* What one input has freed should serve the next, not go back to the kernel. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, STEP);
    mallopt(M_TRIM_THRESHOLD, 2 * STEP);
    /* This leaves free room at the heap's end, for which huge pages are asked. */
    void *volatile room = malloc(STEP - HUGE_PAGE);
    uintptr_t start = ((uintptr_t)room + HUGE_PAGE - 1) & -(uintptr_t)HUGE_PAGE;
    if (room)
        madvise((void *)start, STEP - 2 * HUGE_PAGE, MADV_HUGEPAGE);
    free(room);
}
