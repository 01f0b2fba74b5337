#include "basic_blocks.h"

static bool ends_block(struct effect effect)
{
    return effect.kind >= EFFECT_BRANCH;
}

static sp_error *decode(struct module *module, struct disassembler *disassembler,
                        struct symbol function, struct basic_blocks *blocks)
{
    const struct arch *arch = arch_of_machine(module->elf->header.e_machine);
    SCOPED_MEMORY byte_vec code = {0};
    TRY(module_code_between(module, function.start, function.end, &code));
    for (size_t at = 0; at < code.count;) {
        struct effect effect = arch->read_flow(
            disassembler, (struct bytes){code.items + at, code.count - at}, function.start + at);
        if (effect.kind != EFFECT_PADDING)
            TRY(vec_push(&blocks->instructions,
                         (struct block_instruction){function.start + at, .effect = effect}));
        at += effect.size;
    }
    return NULL;
}

/* The index of the first instruction from an address on; their count if it is outside. */
static size_t instruction_at(const struct basic_blocks *blocks, struct symbol function,
                             uint64_t address)
{
    return address < function.start ? blocks->instructions.count
                                    : vec_upper_bound(&blocks->instructions, address, address - 1);
}

static uint32_t block_of(const struct basic_blocks *blocks, size_t instruction)
{
    return instruction < blocks->instructions.count ? blocks->instructions.items[instruction].block
                                                    : LEAVES_FUNCTION;
}

static void link_block(const struct basic_blocks *blocks, struct symbol function,
                       struct basic_block *block)
{
    size_t end = block->first + block->count;
    struct effect last = blocks->instructions.items[end - 1].effect;
    bool has_target = last.kind == EFFECT_BRANCH || last.kind == EFFECT_JUMP;
    block->successors[0] = last.kind <= EFFECT_BRANCH ? block_of(blocks, end) : NO_ID;
    block->successors[1] = has_target
                               ? block_of(blocks, instruction_at(blocks, function, last.target))
                           : last.kind == EFFECT_JUMP_INDIRECT ? JUMPS_INDIRECTLY
                           : ends_block(last)                  ? LEAVES_FUNCTION
                                                               : NO_ID;
}

sp_error *basic_blocks_find(struct module *module, struct disassembler *disassembler,
                            struct symbol function, struct basic_blocks *blocks)
{
    __typeof__(&blocks->instructions) instructions = &blocks->instructions;
    SCOPED_VEC(bool) starts_block = {0};
    TRY(decode(module, disassembler, function, blocks));
    TRY(vec_extend_to(&starts_block, instructions->count + 1));
    for (size_t i = 0; i < instructions->count; i++) {
        struct effect effect = instructions->items[i].effect;
        starts_block.items[i + 1] |= ends_block(effect);
        if (effect.kind == EFFECT_BRANCH || effect.kind == EFFECT_JUMP)
            starts_block.items[instruction_at(blocks, function, effect.target)] = true;
    }
    for (uint32_t i = 0; i < instructions->count; i++) {
        if (!i || starts_block.items[i])
            TRY(vec_push(&blocks->list, (struct basic_block){.first = i}));
        vec_last(&blocks->list)->count++;
        instructions->items[i].block = (uint32_t)blocks->list.count - 1;
    }
    vec_each (block, &blocks->list)
        link_block(blocks, function, block);
    return NULL;
}

void basic_blocks_free(struct basic_blocks *blocks)
{
    vec_free(&blocks->instructions);
    vec_free(&blocks->list);
}
