/* What one instruction does to the general registers, the stack and the flow of control. */
#pragma once

#include "disassembler.h"

enum { MAX_INSTRUCTION_SIZE = 15, NO_REGISTER = UINT8_MAX };

enum effect_kind {
    EFFECT_NONE,    /* only `clobbers` */
    EFFECT_PADDING, /* a nop, as found between functions and before loops */
    EFFECT_SET,     /* reg = base + offset */
    EFFECT_ADDRESS, /* reg = target */
    EFFECT_LOAD,    /* reg = the word at base + offset */
    EFFECT_STORE,   /* the word at base + offset = reg, or something unknown for NO_REGISTER */
    EFFECT_PUSH,    /* reg, which may be NO_REGISTER */
    EFFECT_POP,
    EFFECT_LEAVE,
    EFFECT_CALL,   /* `target` is 0 unless it is direct */
    EFFECT_BRANCH, /* to `target`, or falls through */
    /* These do not fall through: */
    EFFECT_JUMP,
    EFFECT_JUMP_INDIRECT, /* to reg; with NO_REGISTER, through memory */
    EFFECT_JUMP_AWAY,     /* through a global pointer, as to another library's function */
    EFFECT_RETURN,        /* and pops `offset` bytes more */
    EFFECT_STOP,          /* a trap, or an undecodable instruction */
};

struct effect {
    uint64_t target;
    int32_t offset;
    uint32_t clobbers; /* a bit for each register that receives an unknown value */
    uint8_t kind, size;
    uint8_t reg, base;
    bool halts; /* an EFFECT_STOP by hlt */
};

struct effect x86_64_read_effect(struct disassembler *disassembler, struct bytes code,
                                 uint64_t address);
