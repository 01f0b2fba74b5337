/* What a binary says of a frame at one address: where its caller's registers are. */
#pragma once

#include "arch/arch.h"

enum place_kind {
    PLACE_UNDEFINED,
    PLACE_AT_OFFSET,   /* in memory at CFA + offset */
    PLACE_IS_OFFSET,   /* CFA + offset itself */
    PLACE_IN_REGISTER, /* `offset` is its number */
    PLACE_AT_EXPRESSION,
    PLACE_IS_EXPRESSION,
};

/* Where the caller's value of a register is. Registers that a rule does not list are unchanged. */
struct place {
    const uint8_t *expression; /* `offset` bytes */
    int32_t offset;
    uint8_t number;
    uint8_t kind;
};

enum rule_kind {
    RULE_NONE,      /* the stack is cut here */
    RULE_OUTERMOST, /* the stack ends here, whole */
    RULE_TABLE,     /* from call-frame information */
    RULE_CODE,      /* from reading the code; the result needs checking */
    RULE_JUMP,      /* the same, but it gives the target of a jump, which is in the same frame */
    RULE_SWITCH,    /* the callers are on another stack, to which the frame pointer leads */
    RULE_ASSUMED,   /* a frame pointer is assumed; the result needs checking, and is counted */
};

struct unwind_rule {
    uint8_t kind;
    bool signal_frame; /* the caller's pc is where it was interrupted, not a return address */
    uint8_t place_count;
    struct place cfa; /* register `number` + offset, or PLACE_IS_EXPRESSION */
    struct place places[];
};

/* Room for any rule, while it is being made. */
union unwind_rule_buffer {
    struct unwind_rule rule;
    char room[sizeof(struct unwind_rule) + MAX_REGISTERS * sizeof(struct place)];
};

static inline size_t unwind_rule_size(const struct unwind_rule *rule)
{
    return sizeof *rule + rule->place_count * sizeof *rule->places;
}
