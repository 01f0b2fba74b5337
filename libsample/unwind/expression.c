#include "expression.h"

#include <dwarf.h>

enum { MAX_DEPTH = 32, MAX_OPERATIONS = 256 }; /* an expression may loop forever */

struct machine {
    uint64_t values[MAX_DEPTH];
    size_t depth;
    enum step_result result;
    bool has_loaded;
};

static void push(struct machine *machine, uint64_t value)
{
    if (machine->depth < MAX_DEPTH)
        machine->values[machine->depth++] = value;
    else
        machine->result = STEP_FAILED;
}

static uint64_t peek(struct machine *machine, size_t below_top)
{
    if (below_top < machine->depth)
        return machine->values[machine->depth - 1 - below_top];
    machine->result = STEP_FAILED;
    return 0;
}

static uint64_t pop(struct machine *machine)
{
    uint64_t top = peek(machine, 0);
    machine->depth -= machine->depth > 0;
    return top;
}

static void apply_binary(struct machine *machine, uint8_t operation)
{
    uint64_t b = pop(machine), a = pop(machine);
    int order = COMPARE((int64_t)a, (int64_t)b);
    switch (operation) {
    case DW_OP_and:
        return push(machine, a & b);
    case DW_OP_or:
        return push(machine, a | b);
    case DW_OP_xor:
        return push(machine, a ^ b);
    case DW_OP_plus:
        return push(machine, a + b);
    case DW_OP_minus:
        return push(machine, a - b);
    case DW_OP_mul:
        return push(machine, a * b);
    case DW_OP_div: /* signed; the one quotient that overflows wraps around */
        if (b)
            return push(machine, b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b));
        break;
    case DW_OP_mod: /* unsigned, as in libgcc and gdb */
        if (b)
            return push(machine, a % b);
        break;
    case DW_OP_shl:
        return push(machine, b < 64 ? a << b : 0);
    case DW_OP_shr:
        return push(machine, b < 64 ? a >> b : 0);
    case DW_OP_shra:
        return push(machine, (uint64_t)((int64_t)a >> MIN(b, UINT64_C(63))));
    case DW_OP_eq:
        return push(machine, order == 0);
    case DW_OP_ne:
        return push(machine, order != 0);
    case DW_OP_ge:
        return push(machine, order >= 0);
    case DW_OP_gt:
        return push(machine, order > 0);
    case DW_OP_le:
        return push(machine, order <= 0);
    case DW_OP_lt:
        return push(machine, order < 0);
    case DW_OP_swap:
        push(machine, b);
        return push(machine, a);
    case DW_OP_rot: {
        uint64_t third = pop(machine);
        push(machine, b);
        push(machine, third);
        return push(machine, a);
    }
    default:
        break;
    }
    machine->result = STEP_FAILED;
}

static void dereference(struct machine *machine, const struct stack_copy *stack, size_t size)
{
    uint64_t address = pop(machine), offset = address - stack->start, value;
    if (machine->result != STEP_DONE || !size || size > sizeof address) {
        machine->result = STEP_FAILED;
    } else if (stack_read_sized(stack, address, size, &value)) {
        push(machine, value);
        machine->has_loaded = true;
    } else if (machine->has_loaded && is_on_other_stack(stack, address)) {
        machine->result = STEP_OTHER_STACK;
    } else {
        machine->result = offset >= -(uint64_t)RED_ZONE ? STEP_BELOW_COPY : STEP_PAST_COPY;
    }
}

static void apply(struct machine *machine, uint8_t operation, struct cursor *in)
{
    if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31)
        return push(machine, (uint64_t)(operation - DW_OP_lit0));
    if (operation >= DW_OP_const1u && operation <= DW_OP_const8s) {
        size_t size = (size_t)1 << (operation - DW_OP_const1u) / 2;
        return push(machine,
                    operation & 1 ? (uint64_t)cursor_int(in, size) : cursor_uint(in, size));
    }
    switch (operation) {
    case DW_OP_nop:
        return;
    case DW_OP_constu:
        return push(machine, cursor_varint(in));
    case DW_OP_consts:
        return push(machine, (uint64_t)cursor_sleb128(in));
    case DW_OP_dup:
        return push(machine, peek(machine, 0));
    case DW_OP_over:
        return push(machine, peek(machine, 1));
    case DW_OP_pick:
        return push(machine, peek(machine, cursor_u8(in)));
    case DW_OP_drop:
        return (void)pop(machine);
    case DW_OP_neg:
        return push(machine, -pop(machine));
    case DW_OP_abs: {
        uint64_t value = pop(machine);
        return push(machine, (int64_t)value < 0 ? -value : value);
    }
    case DW_OP_not:
        return push(machine, ~pop(machine));
    case DW_OP_plus_uconst:
        return push(machine, pop(machine) + cursor_varint(in));
    default:
        return apply_binary(machine, operation);
    }
}

enum step_result expression_evaluate(struct bytes code, const uint64_t *initial,
                                     const struct registers *registers,
                                     const struct stack_copy *stack, uint64_t *result)
{
    struct machine machine = {.result = STEP_DONE};
    struct cursor in = cursor_over(code, HOST_BIG_ENDIAN);
    if (initial)
        push(&machine, *initial);
    for (int done = 0; in.left && done < MAX_OPERATIONS && machine.result == STEP_DONE; done++) {
        uint8_t operation = cursor_u8(&in);
        if ((operation >= DW_OP_breg0 && operation <= DW_OP_breg31) || operation == DW_OP_bregx) {
            uint64_t number =
                operation == DW_OP_bregx ? cursor_varint(&in) : (uint64_t)(operation - DW_OP_breg0);
            if (!register_known(registers, number))
                return STEP_NEEDS_REGISTER;
            push(&machine, registers->values[number] + (uint64_t)cursor_sleb128(&in));
        } else if (operation == DW_OP_deref || operation == DW_OP_deref_size) {
            dereference(&machine, stack,
                        operation == DW_OP_deref ? register_size(registers) : cursor_u8(&in));
        } else if (operation == DW_OP_skip || operation == DW_OP_bra) {
            uint64_t distance = (uint64_t)cursor_int(&in, 2);
            if (!in.failed && (operation == DW_OP_skip || pop(&machine)))
                in = cursor_at(code, code.size - in.left + distance, HOST_BIG_ENDIAN);
        } else {
            apply(&machine, operation, &in);
        }
    }
    if (machine.result != STEP_DONE)
        return machine.result;
    *result = pop(&machine);
    return in.failed || in.left ? STEP_FAILED : machine.result;
}
