#include "plain_rule.h"

struct plain_rule plain_rule_of(const struct arch *arch, const struct unwind_rule *rule)
{
    const struct plain_rule not_plain = {.base = PLAIN_NOT};
    if (rule->kind == RULE_OUTERMOST && !rule->signal_frame)
        return (struct plain_rule){.base = PLAIN_OUTERMOST};
    if (rule->kind != RULE_TABLE || rule->signal_frame || rule->cfa.kind == CFI_VAL_EXPRESSION ||
        (rule->cfa.number != arch->sp && rule->cfa.number != arch->fp))
        return not_plain;
    struct plain_rule compact = {.base = rule->cfa.number == arch->sp ? PLAIN_BY_SP : PLAIN_BY_FP,
                                 .cfa_offset = rule->cfa.offset};
    for (unsigned i = 0; i < rule->reg_count; i++) {
        const struct register_rule *reg = &rule->regs[i];
        bool is_saved = reg->kind == CFI_OFFSET && reg->offset < 0;
        if (reg->number == arch->return_column && is_saved && reg->offset >= INT8_MIN)
            compact.pc_offset = (int8_t)reg->offset;
        else if (reg->number == arch->fp && is_saved && reg->offset >= INT16_MIN)
            compact.fp_offset = (int16_t)reg->offset;
        else if (reg->number == arch->fp || reg->number == arch->sp)
            return not_plain;
    }
    return compact.pc_offset ? compact : not_plain;
}
