#include "step.h"

static enum step_result evaluate(const struct register_rule *reg, const uint64_t *cfa,
                                 const struct registers *registers, const struct stack_copy *stack,
                                 uint64_t *value)
{
    struct bytes code = {reg->expression, (size_t)reg->expression_size};
    return expression_evaluate(code, cfa, registers, stack, value);
}

static enum step_result fetch(const struct register_rule *reg, uint64_t cfa,
                              const struct registers *registers, const struct stack_copy *stack,
                              uint64_t *value)
{
    uint64_t address = cfa + (uint64_t)(int64_t)reg->offset, source = reg->number;
    switch (reg->kind) {
    case CFI_EXPRESSION:
        if (evaluate(reg, &cfa, registers, stack, &address) != STEP_DONE)
            return STEP_FAILED;
        /* fall through */
    case CFI_OFFSET:
        if (stack_read_sized(stack, address, register_size(registers), value))
            return STEP_DONE;
        if (address >= stack->start)
            return STEP_PAST_COPY;
        /* Already popped: compilers leave the rule in effect throughout the epilogue. */
        break;
    case CFI_REGISTER:
        source = (uint64_t)reg->source_register;
        break;
    case CFI_VAL_OFFSET:
        *value = address;
        return STEP_DONE;
    case CFI_VAL_EXPRESSION:
        return evaluate(reg, &cfa, registers, stack, value);
    default:
        return STEP_FAILED;
    }
    if (!register_known(registers, source))
        return STEP_FAILED;
    *value = registers->values[source];
    return STEP_DONE;
}

enum step_result unwind_step(const struct arch *arch, const struct unwind_rule *rule,
                             const struct stack_copy *stack, struct registers *registers)
{
    uint64_t cfa;
    if (rule->cfa.kind == CFI_VAL_EXPRESSION) {
        enum step_result result = evaluate(&rule->cfa, NULL, registers, stack, &cfa);
        if (result != STEP_DONE)
            return result;
    } else if (register_known(registers, rule->cfa.number)) {
        cfa = registers->values[rule->cfa.number] + (uint64_t)(int64_t)rule->cfa.offset;
    } else {
        return STEP_NEEDS_REGISTER;
    }
    /* Stacks grow down. Only a signal handler on an alternate stack may be above its caller. */
    if (!rule->signal_frame && cfa < registers->values[arch->sp])
        return STEP_FAILED;

    /* An expression may load a stack pointer, and so may the signal frame before this one. */
    uint64_t loaded = rule->cfa.kind == CFI_VAL_EXPRESSION ? cfa : registers->values[arch->sp];
    bool has_switched = is_on_other_stack(stack, loaded);

    uint64_t values[MAX_REGISTERS], found = 0, listed = 0;
    for (unsigned i = 0; i < rule->reg_count; i++) {
        const struct register_rule *reg = &rule->regs[i];
        enum step_result result = has_switched && reg->kind == CFI_OFFSET
                                      ? STEP_OTHER_STACK
                                      : fetch(reg, cfa, registers, stack, &values[i]);
        if (result != STEP_DONE && reg->number == arch->return_column)
            return result;
        listed |= UINT64_C(1) << reg->number;
        found |= (uint64_t)(result == STEP_DONE) << reg->number;
    }
    bool in_link_register = !(listed >> arch->return_column & 1);
    if (in_link_register &&
        (arch->call_pushes_return_address || !register_known(registers, arch->return_column)))
        return STEP_FAILED;

    register_set(registers, arch->sp, cfa);
    for (unsigned i = 0; i < rule->reg_count; i++)
        if (found >> rule->regs[i].number & 1)
            registers->values[rule->regs[i].number] = values[i];
    registers->known = (registers->known & ~listed) | found;
    registers->pc = registers->values[arch->return_column] & arch->code_address_mask;
    /* The call clobbered the link register. A signal frame may save both it and the pc. */
    if (!arch->call_pushes_return_address)
        registers->known &= ~(UINT64_C(1) << arch->return_column);
    if (rule->signal_frame && arch->register_count < MAX_REGISTERS &&
        found >> arch->register_count & 1) {
        register_set(registers, arch->return_column, registers->pc);
        registers->pc = registers->values[arch->register_count];
    }
    return STEP_DONE;
}
