/* One step from a frame to its caller. Nothing here knows a processor. */
#pragma once

#include "libsample/binary/unwind_rule.h"

/* A copy of a thread's stack, from its stack pointer up. */
struct stack_copy {
    uint64_t start;
    struct bytes bytes;
};

enum step_result {
    STEP_DONE,
    STEP_NEEDS_REGISTER, /* the frame is found through a register whose value is not known */
    STEP_PAST_COPY,
    STEP_FAILED,
};

/* Turns a frame's registers into its caller's. They are left as they were unless it is done. */
enum step_result unwind_step(const struct arch *arch, const struct unwind_rule *rule,
                             const struct stack_copy *stack, struct registers *registers);

/* Evaluates a DWARF expression, with *initial on its stack if that is given. */
enum step_result expression_evaluate(struct bytes code, const uint64_t *initial,
                                     const struct registers *registers,
                                     const struct stack_copy *stack, uint64_t *result);

static inline bool stack_read(const struct stack_copy *stack, uint64_t address, uint64_t *value)
{
    uint64_t offset = address - stack->start;
    if (offset >= stack->bytes.size || stack->bytes.size - offset < sizeof *value)
        return false;
    memcpy(value, stack->bytes.data + offset, sizeof *value);
    return true;
}
