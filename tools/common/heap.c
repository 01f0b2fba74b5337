#include "heap.h"

#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>

void tune_heap(void)
{
    enum { STEP = 32 << 20, HUGE_PAGE = 2 << 20 };
    /* Reuse the memory of one input for the next, instead of returning it to the kernel. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, STEP);
    mallopt(M_TRIM_THRESHOLD, 2 * STEP);
    /* Grow the heap in one step, and request huge pages for the new space. */
    void *volatile room = malloc(STEP - HUGE_PAGE);
    uintptr_t start = ((uintptr_t)room + HUGE_PAGE - 1) & -(uintptr_t)HUGE_PAGE;
    if (room)
        madvise((void *)start, STEP - 2 * HUGE_PAGE, MADV_HUGEPAGE);
    free(room);
}
