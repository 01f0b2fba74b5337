/* How to recover the caller's registers at one address: a row of the CFI table (DWARF 5, 6.4). */
#pragma once

#include "processor.h"

enum register_rule_kind {
    CFI_UNDEFINED,
    CFI_OFFSET,     /* in memory at CFA + offset */
    CFI_VAL_OFFSET, /* CFA + offset itself */
    CFI_REGISTER,   /* in `source_register` */
    CFI_EXPRESSION,
    CFI_VAL_EXPRESSION,
};

/* A DWARF register rule. Registers that an unwind rule does not list are unchanged. */
struct register_rule {
    const uint8_t *expression;
    union {
        int32_t offset, source_register, expression_size; /* selected by `kind` */
    };
    uint8_t number;
    uint8_t kind;
};

enum rule_kind {
    RULE_NONE,      /* no rule; the stack is truncated here */
    RULE_OUTERMOST, /* the stack is complete */
    RULE_BOTTOM,    /* no frame: the return address that a coroutine's stack was set up with */
    RULE_TABLE,     /* from CFI or Go's table */
    RULE_CODE,      /* from code analysis; the result needs validation */
    RULE_JUMP,      /* like RULE_CODE, but yields a jump target within the same frame */
    RULE_SWITCH,    /* the frame pointer leads to callers on another stack */
    RULE_ASSUMED,   /* assumes a frame pointer; the result is validated, and counted */
};

struct unwind_rule {
    uint8_t kind;
    bool signal_frame; /* the caller's pc is the interrupted one, not a return address */
    uint8_t reg_count;
    struct register_rule cfa; /* register `number` + offset, or CFI_VAL_EXPRESSION */
    struct register_rule regs[];
};

/* Storage for a rule of the maximum size. */
union unwind_rule_buffer {
    struct unwind_rule rule;
    char storage[sizeof(struct unwind_rule) + MAX_REGISTERS * sizeof(struct register_rule)];
};

/* Starts a rule whose CFA is the register `base` plus an offset. */
static inline void rule_begin(struct unwind_rule *rule, enum rule_kind kind, uint8_t base,
                              int32_t offset)
{
    *rule = (struct unwind_rule){.kind = (uint8_t)kind,
                                 .cfa = {.number = base, .kind = CFI_VAL_OFFSET, .offset = offset}};
}

static inline void rule_add_register(struct unwind_rule *rule, uint8_t number, uint8_t kind,
                                     int32_t offset)
{
    rule->regs[rule->reg_count++] = (struct register_rule){.offset = offset, number, kind};
}

static inline size_t unwind_rule_size(const struct unwind_rule *rule)
{
    return sizeof *rule + rule->reg_count * sizeof *rule->regs;
}
