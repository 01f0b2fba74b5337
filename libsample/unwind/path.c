#include "path.h"

#include <dwarf.h>

enum { MAX_EXPRESSION_SIZE = 2 + 7 * (MAX_LOADS + 1) };

static struct value plus(struct value value, int32_t offset)
{
    value.offsets[value.loads] += (uint32_t)offset;
    return value;
}

static struct value unknown(struct path *path)
{
    return (struct value){.root = FIRST_UNKNOWN_ROOT + path->unknowns++};
}

bool value_distance(struct value a, struct value b, int32_t *a_above_b)
{
    *a_above_b = (int32_t)(a.offsets[a.loads] - b.offsets[b.loads]);
    return a.root == b.root && a.loads == b.loads &&
           memcmp(a.offsets, b.offsets, a.loads * sizeof *a.offsets) == 0;
}

static size_t find_store(const struct path *path, struct value address)
{
    size_t at = 0;
    while (at < path->store_count &&
           memcmp(&path->stores[at].address, &address, sizeof address) != 0)
        at++;
    return at;
}

static struct value load(struct path *path, struct value address)
{
    size_t at = find_store(path, address);
    if (at < path->store_count)
        return path->stores[at].value;
    if (!value_is_known(address) || address.loads == MAX_LOADS)
        return unknown(path);
    address.loads++;
    return address;
}

/* Prologues save registers first, so a store that does not fit holds only local data. */
static void store(struct path *path, struct value address, uint8_t reg)
{
    size_t at = find_store(path, address);
    if (at == MAX_STORES)
        return;
    path->store_count += at == path->store_count;
    path->stores[at].address = address;
    path->stores[at].value = reg == NO_REGISTER ? unknown(path) : path->registers[reg];
}

void path_begin(struct path *path, uint64_t pc)
{
    *path = (struct path){.start = pc, .pc = pc};
    for (uint32_t i = 0; i < PATH_REGISTERS; i++)
        path->registers[i].root = i;
}

struct value path_pop(struct path *path, const struct arch *arch)
{
    struct value *sp = &path->registers[arch->sp], top = load(path, *sp);
    *sp = plus(*sp, WORD_SIZE);
    return top;
}

static bool is_in_frame(const struct path *path, const struct arch *arch, uint8_t base)
{
    int32_t distance;
    return base == arch->fp || path->registers[base].root == arch->sp ||
           value_distance(path->registers[base], path->registers[arch->sp], &distance);
}

void path_apply(struct path *path, const struct arch *arch, const struct effect *effect)
{
    struct value *registers = path->registers, *sp = &registers[arch->sp], popped;
    switch (effect->kind) {
    case EFFECT_SET:
        registers[effect->reg] = plus(registers[effect->base], effect->offset);
        break;
    case EFFECT_ADDRESS:
        registers[effect->reg] =
            (struct value){ROOT_START, .offsets = {(uint32_t)(effect->target - path->start)}};
        break;
    case EFFECT_LOAD:
        registers[effect->reg] = load(path, plus(registers[effect->base], effect->offset));
        break;
    case EFFECT_STORE:
        if (is_in_frame(path, arch, effect->base))
            store(path, plus(registers[effect->base], effect->offset), effect->reg);
        break;
    case EFFECT_PUSH:
        store(path, plus(*sp, -WORD_SIZE), effect->reg);
        *sp = plus(*sp, -WORD_SIZE);
        break;
    case EFFECT_POP:
        popped = path_pop(path, arch);
        if (effect->reg != NO_REGISTER)
            registers[effect->reg] = popped;
        break;
    case EFFECT_LEAVE:
        *sp = registers[arch->fp];
        registers[arch->fp] = path_pop(path, arch);
        break;
    default:
        break;
    }
    for (uint32_t rest = effect->clobbers; rest; rest &= rest - 1)
        registers[__builtin_ctz(rest)] = unknown(path);
}

static sp_error *rule_by_expression(struct value value, enum register_rule_kind kind,
                                    struct arena *arena, struct register_rule *reg)
{
    uint8_t code[MAX_EXPRESSION_SIZE], *out = code;
    *out++ = (uint8_t)(DW_OP_breg0 + value.root);
    *out++ = 0;
    for (size_t i = 0; i <= value.loads; i++) {
        if (i)
            *out++ = DW_OP_deref;
        *out++ = DW_OP_const4s;
        out = mempcpy(out, &value.offsets[i], sizeof *value.offsets);
        *out++ = DW_OP_plus;
    }
    reg->kind = (uint8_t)kind;
    reg->expression_size = (int32_t)(out - code);
    return allocated(reg->expression = arena_copy(arena, code, (size_t)(out - code)));
}

static sp_error *add_register_rule(struct unwind_rule *rule, uint8_t number, struct value value,
                                   struct value cfa, struct arena *arena)
{
    struct register_rule *reg = &rule->regs[rule->reg_count++];
    *reg = (struct register_rule){.number = number, .kind = CFI_UNDEFINED};
    if (!value_is_known(value))
        return NULL;
    if (value.loads && !value.offsets[value.loads]) {
        struct value address = value;
        address.loads--;
        reg->kind = CFI_OFFSET;
        if (value_distance(address, cfa, &reg->offset))
            return NULL;
    }
    return rule_by_expression(value, CFI_VAL_EXPRESSION, arena, reg);
}

sp_error *path_rule(const struct path *path, const struct arch *arch, struct value pc,
                    struct arena *arena, struct unwind_rule *rule)
{
    struct value cfa = path->registers[arch->sp];
    rule_begin(rule, RULE_CODE, (uint8_t)cfa.root, (int32_t)cfa.offsets[0]);
    if (cfa.loads)
        TRY(rule_by_expression(cfa, CFI_VAL_EXPRESSION, arena, &rule->cfa));
    for (size_t i = 0; i < PATH_REGISTERS; i++) {
        struct value value = path->registers[i];
        bool is_unchanged = value.root == i && !value.loads && !value.offsets[0];
        if (i != arch->sp && !is_unchanged)
            TRY(add_register_rule(rule, (uint8_t)i, value, cfa, arena));
    }
    return add_register_rule(rule, arch->return_column, pc, cfa, arena);
}
