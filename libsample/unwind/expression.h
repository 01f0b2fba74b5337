/* The DWARF expressions that CFI may use (DWARF 5, 2.5 and 6.4.2). */
#pragma once

#include "stack_copy.h"

#include "libsample/binary/arch/arch.h"

/* Pushes *initial first, unless it is NULL. */
enum step_result expression_evaluate(struct bytes code, const uint64_t *initial,
                                     const struct registers *registers,
                                     const struct stack_copy *stack, uint64_t *result);
