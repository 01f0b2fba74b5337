#include "step.h"

static enum step_result evaluate(const struct place *place, const uint64_t *cfa,
                                 const struct registers *registers, const struct stack_copy *stack,
                                 uint64_t *value)
{
    return expression_evaluate((struct bytes){place->expression, (size_t)place->offset}, cfa,
                               registers, stack, value);
}

static enum step_result fetch(const struct place *place, uint64_t cfa,
                              const struct registers *registers, const struct stack_copy *stack,
                              uint64_t *value)
{
    uint64_t address = cfa + (uint64_t)(int64_t)place->offset, source = place->number;
    switch (place->kind) {
    case PLACE_AT_EXPRESSION:
        if (evaluate(place, &cfa, registers, stack, &address) != STEP_DONE)
            return STEP_FAILED;
        /* fall through */
    case PLACE_AT_OFFSET:
        if (stack_read(stack, address, value))
            return STEP_DONE;
        if (address >= stack->start)
            return STEP_PAST_COPY;
        /* An epilogue has popped it: compilers leave the old rule standing until the return. */
        break;
    case PLACE_IN_REGISTER:
        source = (uint64_t)place->offset;
        break;
    case PLACE_IS_OFFSET:
        *value = address;
        return STEP_DONE;
    case PLACE_IS_EXPRESSION:
        return evaluate(place, &cfa, registers, stack, value);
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
    if (rule->cfa.kind == PLACE_IS_EXPRESSION) {
        enum step_result result = evaluate(&rule->cfa, NULL, registers, stack, &cfa);
        if (result != STEP_DONE)
            return result;
    } else if (register_known(registers, rule->cfa.number)) {
        cfa = registers->values[rule->cfa.number] + (uint64_t)(int64_t)rule->cfa.offset;
    } else {
        return STEP_NEEDS_REGISTER;
    }
    /* Stacks grow down. Only a signal handler, on a stack of its own, may sit above its caller. */
    if (!rule->signal_frame && cfa < registers->values[arch->sp])
        return STEP_FAILED;

    uint64_t values[MAX_REGISTERS], found = 0, listed = 0;
    for (unsigned i = 0; i < rule->place_count; i++) {
        const struct place *place = &rule->places[i];
        enum step_result result = fetch(place, cfa, registers, stack, &values[i]);
        if (result != STEP_DONE && place->number == arch->return_column)
            return result;
        listed |= UINT64_C(1) << place->number;
        found |= (uint64_t)(result == STEP_DONE) << place->number;
    }
    bool in_link_register = !(listed >> arch->return_column & 1);
    if (in_link_register &&
        (arch->call_pushes_return_address || !register_known(registers, arch->return_column)))
        return STEP_FAILED;

    register_set(registers, arch->sp, cfa);
    for (unsigned i = 0; i < rule->place_count; i++)
        if (found >> rule->places[i].number & 1)
            registers->values[rule->places[i].number] = values[i];
    registers->known = (registers->known & ~listed) | found;
    registers->pc = registers->values[arch->return_column] & arch->code_address_mask;
    /* The call used up the link register; a signal frame may hold both it and the pc. */
    if (!arch->call_pushes_return_address)
        registers->known &= ~(UINT64_C(1) << arch->return_column);
    if (rule->signal_frame && arch->register_count < MAX_REGISTERS &&
        found >> arch->register_count & 1) {
        register_set(registers, arch->return_column, registers->pc);
        registers->pc = registers->values[arch->register_count];
    }
    return STEP_DONE;
}
