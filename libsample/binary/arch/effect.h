/* What one instruction does to the general registers, the stack and the flow of control. */
#pragma once

#include "disassembler.h"

enum { LONGEST_INSTRUCTION = 15, NO_REGISTER = UINT8_MAX };

enum effect_kind {
    EFFECT_NONE,    /* only `clobbers` */
    EFFECT_PADDING, /* what fills the gaps between functions, and before loops */
    EFFECT_SET,     /* reg = base + offset */
    EFFECT_ADDRESS, /* reg = target */
    EFFECT_LOAD,    /* reg = the word at base + offset */
    EFFECT_STORE,   /* the word at base + offset = reg, or something unknown for NO_REGISTER */
    EFFECT_PUSH,    /* reg, which may be NO_REGISTER */
    EFFECT_POP,
    EFFECT_LEAVE,
    EFFECT_CALL,   /* `target` is 0 unless it is direct */
    EFFECT_BRANCH, /* to `target`, or else on */
    /* These do not go on to the next instruction: */
    EFFECT_JUMP,
    EFFECT_JUMP_INDIRECT, /* to reg; with NO_REGISTER, through memory */
    EFFECT_JUMP_AWAY,     /* through a global pointer, as to another library's function */
    EFFECT_RETURN,        /* and pops `offset` bytes more */
    EFFECT_STOP,          /* a trap, or bytes that are not understood */
};

struct effect {
    uint64_t target;
    int32_t offset;
    uint32_t clobbers; /* a bit for each register that gets a value not described here */
    uint8_t kind, size;
    uint8_t reg, base;
};

struct effect x86_64_read_effect(struct disassembler *disassembler, struct bytes code,
                                 uint64_t address);
