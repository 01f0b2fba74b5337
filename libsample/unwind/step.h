/* One step from a frame to its caller. Nothing here knows a processor. */
#pragma once

#include "libsample/binary/unwind_rule.h"

/* A copy of a thread's stack, from its stack pointer, or the red zone below that, up. */
struct stack_copy {
    uint64_t start;
    struct bytes bytes;
};

enum { RED_ZONE = 128 };

enum step_result {
    STEP_DONE,
    STEP_NEEDS_REGISTER, /* the frame is found through a register whose value is not known */
    STEP_PAST_COPY,
    STEP_BELOW_COPY, /* in the red zone, which the kernel does not copy */
    STEP_FAILED,
};

/* Turns a frame's registers into its caller's. They are left as they were unless it is done. */
enum step_result unwind_step(const struct arch *arch, const struct unwind_rule *rule,
                             const struct stack_copy *stack, struct registers *registers);

/* Evaluates a DWARF expression, with *initial on its stack if that is given. */
enum step_result expression_evaluate(struct bytes code, const uint64_t *initial,
                                     const struct registers *registers,
                                     const struct stack_copy *stack, uint64_t *result);

static inline bool stack_holds(const struct stack_copy *stack, uint64_t address, size_t size)
{
    uint64_t offset = address - stack->start;
    return offset < stack->bytes.size && stack->bytes.size - offset >= size;
}

static inline bool stack_read(const struct stack_copy *stack, uint64_t address, uint64_t *value)
{
    if (!stack_holds(stack, address, sizeof *value))
        return false;
    memcpy(value, stack->bytes.data + (address - stack->start), sizeof *value);
    return true;
}
