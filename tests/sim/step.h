/* The instructions of a generated program. tests/workloads/actor.c executes them natively. */
#pragma once

#include <stdint.h>

enum step_kind {
    STEP_COMPUTE,     /* for `amount` nanoseconds */
    STEP_SYSTEM_CALL, /* the same in the kernel */
    STEP_SLEEP,
    STEP_TICK, /* sleeps until the clock reads a multiple of `amount` */
    STEP_LOCK, /* the mutex `object` */
    STEP_UNLOCK,
    STEP_PUT, /* an item into the unbounded queue `object` */
    STEP_TAKE,
    STEP_WRITE, /* a page into the pipe `object` */
    STEP_READ,
    STEP_START, /* the task `object` */
    STEP_JOIN,
    STEP_ALLOCATE, /* `amount` bytes, as the block `object` */
    STEP_FREE,
    STEP_ALARM, /* waits on a semaphore, which a timer's signal posts after `amount` */
    STEP_STOP,  /* sets the stop flag of the task `object` */
    STEP_CHECK, /* ends the thread if its stop flag is set */
    STEP_CLAIM, /* jumps to the next unclaimed job; see claimed_step() */
    STEP_KIND_COUNT
};

enum { FUNCTION_COUNT = 32, MAX_OBJECTS = 1024, PIPE_PAGES = 16 };

struct step {
    enum step_kind kind;
    uint32_t function; /* the function that executes the step: f0, f1 and so on */
    uint32_t object;
    int64_t amount;
};

/* The next step to run. Jobs of `amount` steps each lie between a task's first and last steps. */
static inline uint32_t claimed_step(const struct step *claim, uint32_t claims, uint32_t step_count)
{
    int64_t position = 1 + claims * claim->amount;
    return position < step_count ? (uint32_t)position : step_count - 1;
}
