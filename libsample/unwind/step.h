/* Applies an unwind rule, independently of the processor. */
#pragma once

#include "expression.h"

/* Replaces a frame's registers with its caller's. They are unchanged unless STEP_DONE. */
enum step_result unwind_step(const struct arch *arch, const struct unwind_rule *rule,
                             const struct stack_copy *stack, struct registers *registers);
