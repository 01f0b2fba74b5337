/*
 * The DWARF expression evaluator. Programs are generated as lists of instructions: the evaluator
 * gets their bytes, and a model written from DWARF 5, 2.5.1 runs the list itself.
 */
#include "support.h"

#include "libsample/unwind/step.h"

#include <dwarf.h>

enum {
    PROGRAMS = 40000,
    MAX_PROGRAM_LENGTH = 16,
    MAX_INSTRUCTION_SIZE = 12,
    STACK_START = 0x7000,
    STACK_SIZE = 64,
    KNOWN_REGISTERS = 28,
    MAX_VALUES = 32, /* the evaluator's two limits */
    MAX_STEPS = 256,
};

enum operand { NONE, UNSIGNED, SIGNED, ULEB, SLEB, TARGET };

static const struct operation {
    uint8_t code, takes, leaves;
    enum operand operand;
    uint8_t size;
} operations[] = {
    {DW_OP_lit0, 0, 1},
    {DW_OP_const1u, 0, 1, UNSIGNED, 1},
    {DW_OP_const1s, 0, 1, SIGNED, 1},
    {DW_OP_const2u, 0, 1, UNSIGNED, 2},
    {DW_OP_const2s, 0, 1, SIGNED, 2},
    {DW_OP_const4u, 0, 1, UNSIGNED, 4},
    {DW_OP_const4s, 0, 1, SIGNED, 4},
    {DW_OP_const8u, 0, 1, UNSIGNED, 8},
    {DW_OP_const8s, 0, 1, SIGNED, 8},
    {DW_OP_constu, 0, 1, ULEB},
    {DW_OP_consts, 0, 1, SLEB},
    {DW_OP_breg0, 0, 1, SLEB},
    {DW_OP_bregx, 0, 1, SLEB},
    {DW_OP_nop, 0, 0},
    {DW_OP_dup, 1, 2},
    {DW_OP_drop, 1, 0},
    {DW_OP_over, 2, 3},
    {DW_OP_pick, 1, 2, UNSIGNED, 1},
    {DW_OP_swap, 2, 2},
    {DW_OP_deref, 1, 1},
    {DW_OP_neg, 1, 1},
    {DW_OP_not, 1, 1},
    {DW_OP_plus_uconst, 1, 1, ULEB},
    {DW_OP_and, 2, 1},
    {DW_OP_or, 2, 1},
    {DW_OP_xor, 2, 1},
    {DW_OP_plus, 2, 1},
    {DW_OP_minus, 2, 1},
    {DW_OP_mul, 2, 1},
    {DW_OP_shl, 2, 1},
    {DW_OP_shr, 2, 1},
    {DW_OP_shra, 2, 1},
    {DW_OP_eq, 2, 1},
    {DW_OP_ne, 2, 1},
    {DW_OP_lt, 2, 1},
    {DW_OP_le, 2, 1},
    {DW_OP_gt, 2, 1},
    {DW_OP_ge, 2, 1},
    {DW_OP_skip, 0, 0, TARGET, 2},
    {DW_OP_bra, 1, 0, TARGET, 2},
    {DW_OP_abs, 1, 1},
    {DW_OP_rot, 3, 3},
    {DW_OP_div, 2, 1},
    {DW_OP_mod, 2, 1},
    {DW_OP_deref_size, 1, 1, UNSIGNED, 1},
};

struct instruction_model {
    const struct operation *operation;
    uint8_t number; /* of a literal or a register */
    uint64_t operand;
};

struct program {
    struct instruction_model list[MAX_PROGRAM_LENGTH];
    size_t count, starts[MAX_PROGRAM_LENGTH + 1];
    uint8_t code[MAX_PROGRAM_LENGTH * MAX_INSTRUCTION_SIZE];
    bool has_initial;
    uint64_t initial;
    struct registers registers;
    uint8_t stack[STACK_SIZE];
};

static uint64_t below(struct random *random, uint64_t limit)
{
    return random_next(random) % limit;
}

/* Mostly boundary values: of signs, widths, shifts and the stack. */
static uint64_t telling_value(struct random *random)
{
    uint64_t power = UINT64_C(1) << below(random, 64), nearby = below(random, 3) - 1;
    uint64_t choices[] = {nearby, 64 + nearby, power + nearby, nearby - power, random_next(random)};
    return below(random, 3) ? choices[below(random, COUNT_OF(choices))]
                            : STACK_START - 32 + below(random, STACK_SIZE + 34);
}

static uint64_t random_operand(struct random *random, const struct operation *operation,
                               size_t depth, size_t count)
{
    if (operation->operand == TARGET)
        return below(random, count + 1);
    if (operation->code == DW_OP_pick)
        return below(random, depth + 1);
    if (operation->code == DW_OP_deref_size)
        return below(random, 10);
    int unused = operation->size ? 64 - 8 * operation->size : 0;
    uint64_t value = telling_value(random) << unused;
    return operation->operand == SIGNED ? (uint64_t)((int64_t)value >> unused) : value >> unused;
}

static uint8_t *put_leb(uint8_t *out, __int128 value, bool is_signed)
{
    for (; is_signed ? value < -64 || value > 63 : value > 127; value >>= 7)
        *out++ = 0x80 | (value & 0x7f);
    *out = value & 0x7f;
    return out + 1;
}

/* Jump distances depend on `starts`, so they are correct only on the second call. */
static void encode(struct program *program)
{
    uint8_t *out = program->code;
    for (size_t i = 0; i < program->count; i++) {
        struct instruction_model one = program->list[i];
        uint8_t code = one.operation->code;
        enum operand kind = one.operation->operand;
        *out++ = code + (code == DW_OP_lit0 || code == DW_OP_breg0 ? one.number : 0);
        if (code == DW_OP_bregx)
            out = put_leb(out, one.number, false);
        if (kind == ULEB)
            out = put_leb(out, one.operand, false);
        if (kind == SLEB)
            out = put_leb(out, (int64_t)one.operand, true);
        if (kind == TARGET)
            one.operand = program->starts[one.operand] - program->starts[i + 1];
        for (size_t byte = 0, size = one.operation->size; byte < size; byte++)
            *out++ = one.operand >> 8 * (HOST_BIG_ENDIAN ? size - 1 - byte : byte);
        program->starts[i + 1] = out - program->code;
    }
}

static void generate(struct random *random, struct program *program)
{
    *program = (struct program){.count = 1 + below(random, MAX_PROGRAM_LENGTH)};
    program->has_initial = below(random, 2);
    program->initial = telling_value(random);
    for (unsigned i = 0; i < KNOWN_REGISTERS; i++)
        register_set(&program->registers, i, telling_value(random));
    for (size_t i = 0; i < STACK_SIZE; i++)
        program->stack[i] = random_next(random);
    size_t depth = program->has_initial;
    for (size_t i = 0; i < program->count; i++) {
        const struct operation *operation;
        do /* occasionally underflow the stack */
            operation = &operations[below(random, COUNT_OF(operations))];
        while (operation->takes > depth && below(random, 50));
        uint8_t number = below(random, operation->code == DW_OP_bregx ? 70 : 32);
        program->list[i] = (struct instruction_model){
            operation, number, random_operand(random, operation, depth, program->count)};
        depth = MAX(depth, (size_t)operation->takes) - operation->takes + operation->leaves;
    }
    encode(program);
    encode(program);
}

static uint64_t shifted(uint8_t code, uint64_t value, uint64_t places)
{
    for (uint64_t i = 0; i < places && i < 100; i++)
        value = code == DW_OP_shl ? value * 2
                                  : value / 2 + (code == DW_OP_shra ? value & INT64_MIN : 0);
    return value;
}

/* An operation's result, given the top two values. */
static uint64_t calculate(struct instruction_model one, uint64_t second, uint64_t top)
{
    __int128 difference = (__int128)(int64_t)second - (int64_t)top;
    uint8_t code = one.operation->code;
    if (code >= DW_OP_const1u && code <= DW_OP_consts)
        return one.operand;
    if (code == DW_OP_shl || code == DW_OP_shr || code == DW_OP_shra)
        return shifted(code, second, top);
    const uint64_t results[] = {
        [DW_OP_lit0] = one.number,
        [DW_OP_abs] = (int64_t)top < 0 ? 0 - top : top,
        [DW_OP_neg] = 0 - top,
        [DW_OP_not] = UINT64_MAX - top,
        [DW_OP_and] = second & top,
        [DW_OP_or] = second | top,
        [DW_OP_xor] = second ^ top,
        [DW_OP_plus] = second + top,
        [DW_OP_minus] = second - top,
        [DW_OP_plus_uconst] = top + one.operand,
        [DW_OP_mul] = second * top,
        [DW_OP_eq] = difference == 0,
        [DW_OP_ne] = difference != 0,
        [DW_OP_lt] = difference<0, [DW_OP_le] = difference <= 0, [DW_OP_gt] = difference> 0,
        [DW_OP_ge] = difference >= 0,
    };
    return results[code];
}

struct model {
    uint64_t values[MAX_VALUES + 1]; /* the top comes first */
    size_t depth, next;
    bool has_loaded;
};

static enum step_result model_step(struct model *model, const struct program *program)
{
    struct instruction_model one = program->list[model->next++];
    const struct operation *operation = one.operation;
    uint64_t was[COUNT_OF(model->values)], *now = model->values;
    if (operation->takes > model->depth ||
        (operation->code == DW_OP_pick && one.operand >= model->depth))
        return STEP_FAILED;
    memcpy(was, now, sizeof was);
    memcpy(now + operation->leaves, was + operation->takes,
           (model->depth - operation->takes) * sizeof *was);
    model->depth += operation->leaves - operation->takes;
    switch (operation->code) {
    case DW_OP_nop:
    case DW_OP_drop:
        break;
    case DW_OP_skip:
    case DW_OP_bra:
        model->next = operation->code == DW_OP_skip || was[0] ? one.operand : model->next;
        break;
    case DW_OP_swap:
    case DW_OP_rot:
        for (size_t i = 0; i < operation->takes; i++)
            now[i] = was[(i + 1) % operation->takes];
        break;
    case DW_OP_dup:
    case DW_OP_over:
    case DW_OP_pick:
        memcpy(now + 1, was, operation->takes * sizeof *was);
        now[0] = was[operation->code == DW_OP_pick ? one.operand : operation->takes - 1u];
        break;
    case DW_OP_breg0:
    case DW_OP_bregx:
        if (one.number >= KNOWN_REGISTERS)
            return STEP_NEEDS_REGISTER;
        now[0] = program->registers.values[one.number] + one.operand;
        break;
    case DW_OP_deref:
    case DW_OP_deref_size: {
        size_t size = operation->code == DW_OP_deref ? sizeof *now : one.operand;
        if (size < 1 || size > sizeof *now)
            return STEP_FAILED;
        if (was[0] < STACK_START && was[0] >= STACK_START - 128)
            return STEP_BELOW_COPY;
        if (model->has_loaded &&
            (was[0] < STACK_START || was[0] > STACK_START + STACK_SIZE + STACK_COPY_REACH))
            return STEP_OTHER_STACK;
        if (was[0] < STACK_START || was[0] > STACK_START + STACK_SIZE - size)
            return STEP_PAST_COPY;
        model->has_loaded = true;
        now[0] = 0;
        memcpy((char *)now + (HOST_BIG_ENDIAN ? sizeof *now - size : 0),
               program->stack + (was[0] - STACK_START), size);
        break;
    }
    case DW_OP_div:
    case DW_OP_mod:
        if (!was[0])
            return STEP_FAILED;
        now[0] = operation->code == DW_OP_div ? (__int128)(int64_t)was[1] / (int64_t)was[0]
                                              : was[1] - was[1] / was[0] * was[0];
        break;
    default:
        now[0] = calculate(one, was[1], was[0]);
    }
    return model->depth > MAX_VALUES ? STEP_FAILED : STEP_DONE;
}

static enum step_result model_run(struct model *model, const struct program *program)
{
    *model = (struct model){{program->initial}, .depth = program->has_initial};
    for (int steps = 0; model->next < program->count; steps++) {
        enum step_result result = steps < MAX_STEPS ? model_step(model, program) : STEP_FAILED;
        if (result != STEP_DONE)
            return result;
    }
    return model->depth ? STEP_DONE : STEP_FAILED;
}

/* Uses exactly sized allocations, so that AddressSanitizer detects any over-read. */
static enum step_result evaluate(const struct program *program, size_t size, uint64_t *value)
{
    uint8_t *code = memcpy(malloc(size), program->code, size);
    uint8_t *stack = memcpy(malloc(STACK_SIZE), program->stack, STACK_SIZE);
    enum step_result result = expression_evaluate(
        (struct bytes){code, size}, program->has_initial ? &program->initial : NULL,
        &program->registers, &(struct stack_copy){STACK_START, {stack, STACK_SIZE}}, value);
    free(code);
    free(stack);
    return result;
}

Test(expression, generated_programs_agree_with_the_model)
{
    struct random random = {1};
    size_t outcomes[STEP_FAILED + 1] = {0};
    for (size_t i = 0; i < PROGRAMS; i++) {
        struct program program;
        struct model model;
        uint64_t value = 0;
        generate(&random, &program);
        enum step_result expected = model_run(&model, &program);
        enum step_result result = evaluate(&program, program.starts[program.count], &value);
        if (result != expected || (result == STEP_DONE && value != model.values[0]))
            cr_assert_fail("program %zu gave %d and %#" PRIx64 ", not %d and %#" PRIx64, i, result,
                           value, expected, model.values[0]);
        outcomes[result]++;
    }
    cr_assert_gt(outcomes[STEP_DONE], PROGRAMS / 4);
    /* Only a program with two loads can reach another stack. */
    for (size_t i = 0; i < COUNT_OF(outcomes); i++)
        cr_assert_gt(outcomes[i], PROGRAMS / (i == STEP_OTHER_STACK ? 2000 : 100),
                     "outcome %zu is hardly tested", i);
}

static bool has_jump(const struct program *program)
{
    for (size_t i = 0; i < program->count; i++)
        if (program->list[i].operation->operand == TARGET)
            return true;
    return false;
}

Test(expression, a_program_truncated_inside_an_instruction_fails)
{
    struct random random = {2};
    for (size_t i = 0; i < PROGRAMS; i++) {
        struct program program;
        uint64_t value;
        generate(&random, &program);
        size_t last = program.starts[program.count - 1], end = program.starts[program.count];
        for (size_t size = last + 1; size < end && !has_jump(&program); size++)
            if (evaluate(&program, size, &value) == STEP_DONE)
                cr_assert_fail("program %zu, cut to %zu bytes", i, size);
    }
}

Test(expression, a_jump_out_of_the_program_or_an_unknown_operation_fails)
{
    static const uint8_t cases[][4] = {
        {DW_OP_lit1, DW_OP_skip, 1, 1},
        {DW_OP_lit1, DW_OP_skip, 0xf0, 0xf0},
        {DW_OP_lit1, DW_OP_lit1, DW_OP_lit1, DW_OP_reg0},
        {DW_OP_lit1, DW_OP_lit1, DW_OP_lit1, DW_OP_call_frame_cfa},
        {DW_OP_lit1, DW_OP_lit1, DW_OP_lit1, DW_OP_hi_user},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct program program = {0};
        uint64_t value;
        memcpy(program.code, cases[i], sizeof cases[i]);
        cr_expect_eq(evaluate(&program, sizeof cases[i], &value), STEP_FAILED, "case %zu", i);
    }
}
