#pragma once

#include "libsample/base/cursor.h"

/* A copy of a thread's stack, upwards from the stack pointer or the red zone below it. */
struct stack_copy {
    uint64_t start;
    struct bytes bytes;
};

enum { RED_ZONE = 128, STACK_COPY_REACH = 1 << 16 };

enum step_result {
    STEP_DONE,
    STEP_NEEDS_REGISTER, /* the rule needs a register whose value is unknown */
    STEP_PAST_COPY,
    STEP_BELOW_COPY, /* in the red zone, which the kernel does not copy */
    STEP_OTHER_STACK,
    STEP_FAILED,
};

static inline bool stack_holds(const struct stack_copy *stack, uint64_t address, size_t size)
{
    uint64_t offset = address - stack->start;
    return offset < stack->bytes.size && stack->bytes.size - offset >= size;
}

/* For an address that was loaded from the stack, and not computed from a frame's size: whether it
 * is below the copy, or so far above that no copy could reach it. */
static inline bool is_on_other_stack(const struct stack_copy *stack, uint64_t address)
{
    return address - (stack->start - RED_ZONE) > RED_ZONE + stack->bytes.size + STACK_COPY_REACH;
}

static inline bool stack_read_sized(const struct stack_copy *stack, uint64_t address, size_t size,
                                    uint64_t *value)
{
    if (!stack_holds(stack, address, size))
        return false;
    struct cursor in = cursor_at(stack->bytes, address - stack->start, HOST_BIG_ENDIAN);
    *value = cursor_uint(&in, size);
    return true;
}

static inline bool stack_read(const struct stack_copy *stack, uint64_t address, uint64_t *value)
{
    if (!stack_holds(stack, address, sizeof *value))
        return false;
    memcpy(value, stack->bytes.data + (address - stack->start), sizeof *value);
    return true;
}
