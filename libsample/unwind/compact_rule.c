#include "compact_rule.h"

struct compact_rule compact_rule_of(const struct arch *arch, const struct unwind_rule *rule)
{
    const struct compact_rule not_compact = {.base = COMPACT_NONE};
    if (rule->kind == RULE_OUTERMOST && !rule->signal_frame)
        return (struct compact_rule){.base = COMPACT_OUTERMOST};
    if (rule->kind != RULE_TABLE || rule->signal_frame || rule->cfa.kind == CFI_VAL_EXPRESSION ||
        (rule->cfa.number != arch->sp && rule->cfa.number != arch->fp))
        return not_compact;
    struct compact_rule compact = {.base =
                                       rule->cfa.number == arch->sp ? COMPACT_BY_SP : COMPACT_BY_FP,
                                   .cfa_offset = rule->cfa.offset};
    for (unsigned i = 0; i < rule->reg_count; i++) {
        const struct register_rule *reg = &rule->regs[i];
        bool is_saved = reg->kind == CFI_OFFSET && reg->offset < 0;
        if (reg->number == arch->return_column && is_saved && reg->offset >= INT8_MIN)
            compact.pc_offset = (int8_t)reg->offset;
        else if (reg->number == arch->fp && is_saved && reg->offset >= INT16_MIN)
            compact.fp_offset = (int16_t)reg->offset;
        else if (reg->number == arch->fp || reg->number == arch->sp)
            return not_compact;
    }
    return compact.pc_offset ? compact : not_compact;
}
