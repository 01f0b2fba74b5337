#include "plain_rule.h"

struct plain_rule plain_rule_of(const struct arch *arch, const struct unwind_rule *rule)
{
    const struct plain_rule not_plain = {.base = PLAIN_NOT};
    if (rule->kind == RULE_OUTERMOST && !rule->signal_frame)
        return (struct plain_rule){.base = PLAIN_OUTERMOST};
    if (rule->kind != RULE_TABLE || rule->signal_frame || rule->cfa.kind == PLACE_IS_EXPRESSION ||
        (rule->cfa.number != arch->sp && rule->cfa.number != arch->fp))
        return not_plain;
    struct plain_rule plain = {.base = rule->cfa.number == arch->sp ? PLAIN_BY_SP : PLAIN_BY_FP,
                               .cfa_offset = rule->cfa.offset};
    for (unsigned i = 0; i < rule->place_count; i++) {
        const struct place *place = &rule->places[i];
        bool is_saved = place->kind == PLACE_AT_OFFSET && place->offset < 0;
        if (place->number == arch->return_column && is_saved && place->offset >= INT8_MIN)
            plain.pc_offset = (int8_t)place->offset;
        else if (place->number == arch->fp && is_saved && place->offset >= INT16_MIN)
            plain.fp_offset = (int16_t)place->offset;
        else if (place->number == arch->fp || place->number == arch->sp)
            return not_plain;
    }
    return plain.pc_offset ? plain : not_plain;
}
