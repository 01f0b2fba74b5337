/*
 * A fast path for unwind_step(), which takes half of the recorder's time if used for every frame.
 * Nearly all rules involve only the stack and frame pointers, and fit in eight bytes.
 */
#pragma once

#include "step.h"

enum compact_base { COMPACT_NONE, COMPACT_OUTERMOST, COMPACT_BY_SP, COMPACT_BY_FP };

struct compact_rule {
    int32_t cfa_offset;
    int16_t fp_offset; /* from the CFA; 0 if the frame pointer is unchanged */
    int8_t pc_offset;
    uint8_t base;
};

struct compact_frame {
    uint64_t pc, sp, fp;
};

/* The base is COMPACT_NONE if the rule has no compact form. */
struct compact_rule compact_rule_of(const struct arch *arch, const struct unwind_rule *rule);

/* On success, unwind_step() would also succeed, with the same result. */
static inline bool compact_step(struct compact_rule rule, const struct stack_copy *stack,
                                struct compact_frame *frame)
{
    uint64_t cfa =
        (rule.base == COMPACT_BY_FP ? frame->fp : frame->sp) + (uint64_t)(int64_t)rule.cfa_offset;
    uint64_t saved_fp = cfa + (uint64_t)(int64_t)rule.fp_offset;
    if (rule.base < COMPACT_BY_SP || cfa <= frame->sp)
        return false;
    frame->sp = cfa;
    /* A slot below the copy has already been popped by the epilogue. */
    if (rule.fp_offset && saved_fp >= stack->start && !stack_read(stack, saved_fp, &frame->fp))
        return false;
    return stack_read(stack, cfa + (uint64_t)(int64_t)rule.pc_offset, &frame->pc);
}
