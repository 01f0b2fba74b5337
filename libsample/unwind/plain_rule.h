/*
 * A fast path beside unwind_step(), which takes half of a recorder's time when it does every
 * frame. Nearly all rules need only the stack and frame pointers; those fit in a few bytes.
 */
#pragma once

#include "step.h"

enum plain_base { PLAIN_NOT, PLAIN_OUTERMOST, PLAIN_BY_SP, PLAIN_BY_FP };

struct plain_rule {
    int32_t cfa_offset;
    int16_t fp_offset; /* from the CFA; 0 if the frame pointer is unchanged */
    int8_t pc_offset;
    uint8_t base;
};

struct plain_frame {
    uint64_t pc, sp, fp;
};

/* Its base is PLAIN_NOT if the rule says more than a plain one can. */
struct plain_rule plain_rule_of(const struct arch *arch, const struct unwind_rule *rule);

/* True only where unwind_step() would be done too, with the same result. */
static inline bool plain_step(struct plain_rule rule, const struct stack_copy *stack,
                              struct plain_frame *frame)
{
    uint64_t cfa =
        (rule.base == PLAIN_BY_FP ? frame->fp : frame->sp) + (uint64_t)(int64_t)rule.cfa_offset;
    uint64_t saved_fp = cfa + (uint64_t)(int64_t)rule.fp_offset;
    if (rule.base < PLAIN_BY_SP || cfa <= frame->sp)
        return false;
    frame->sp = cfa;
    /* Below the copy, an epilogue has popped it already. */
    if (rule.fp_offset && saved_fp >= stack->start && !stack_read(stack, saved_fp, &frame->fp))
        return false;
    return stack_read(stack, cfa + (uint64_t)(int64_t)rule.pc_offset, &frame->pc);
}
