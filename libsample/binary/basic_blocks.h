/*
 * A function's machine code, divided into basic blocks. A call does not end a block. The targets of
 * a jump table are not read, so a case that another falls into shares that one's block.
 */
#pragma once

#include "module.h"

#include "libsample/binary/arch/effect.h"

struct block_instruction {
    uint64_t address; /* the search key, so it must come first */
    struct effect effect;
    uint32_t block;
};

/* Successors that are not blocks. NO_ID stands for none. */
#define LEAVES_FUNCTION (NO_ID - 1)
#define JUMPS_INDIRECTLY (NO_ID - 2)

struct basic_block {
    uint32_t first, count; /* of the function's instructions */
    uint32_t successors[2];
};

/* Both lists are in order of address. Alignment padding is left out. */
struct basic_blocks {
    VEC(struct block_instruction) instructions;
    VEC(struct basic_block) list;
};

/* Fills an empty `blocks`. The disassembler must be open for the module's processor. */
MUST_USE sp_error *basic_blocks_find(struct module *module, struct disassembler *disassembler,
                                     struct symbol function, struct basic_blocks *blocks);
void basic_blocks_free(struct basic_blocks *blocks);
