#include "functions.h"

#include "counts.h"

struct sampled_function {
    struct symbol symbol;
    struct basic_blocks blocks;
    struct block_counts counts;
};

/* A function's entries, divided among its callers by its samples under each. */
struct observed_call {
    uint64_t site; /* the sort key, so it must come first */
    uint64_t callee;
    double count;
};

struct binary_reader {
    struct module *module;
    struct sample_tree *tree;
    struct disassembler disassembler;
    VEC(struct sampled_function) functions;
    VEC(struct observed_call) calls;
    source_frame_vec frames, callee_frames;
};

static void binary_reader_free(struct binary_reader *reader)
{
    disassembler_close(&reader->disassembler);
    vec_each (function, &reader->functions) {
        basic_blocks_free(&function->blocks);
        vec_free(&function->counts.of_block);
    }
    vec_free(&reader->functions);
    vec_free(&reader->calls);
    vec_free(&reader->frames);
    vec_free(&reader->callee_frames);
}

static sp_error *estimate_function(struct binary_reader *reader, struct symbol symbol,
                                   const struct hit *hits, size_t hit_count)
{
    TRY(vec_push(&reader->functions, (struct sampled_function){.symbol = symbol}));
    struct sampled_function *function = vec_last(&reader->functions);
    TRY(basic_blocks_find(reader->module, &reader->disassembler, symbol, &function->blocks));
    TRY(estimate_counts(&function->blocks, hits, hit_count, &function->counts));
    double samples = 0;
    for (size_t i = 0; i < hit_count; i++)
        samples += hits[i].samples;
    for (size_t i = 0; i < hit_count; i++)
        if (hits[i].caller && function->counts.entries > 0)
            TRY(vec_push(&reader->calls, (struct observed_call){hits[i].caller, symbol.start,
                                                                function->counts.entries *
                                                                    hits[i].samples / samples}));
    return NULL;
}

/* Blocks that did not run are added too: their count of 0 tells the compiler that they are cold. */
static sp_error *add_instructions(struct binary_reader *reader,
                                  const struct sampled_function *function)
{
    vec_each (instruction, &function->blocks.instructions) {
        TRY(module_debug_frames(reader->module, instruction->address, &reader->frames));
        TRY(sample_tree_add(reader->tree, &reader->frames,
                            function->counts.of_block.items[instruction->block]));
    }
    TRY(module_debug_frames(reader->module, function->symbol.start, &reader->frames));
    return sample_tree_add_entries(reader->tree, &reader->frames, function->counts.entries);
}

/* The call is at the position in `reader->frames`. */
static sp_error *add_callee(struct binary_reader *reader, uint64_t callee, double count)
{
    source_frame_vec *frames = &reader->callee_frames;
    TRY(module_debug_frames(reader->module, callee, frames));
    return frames->count ? sample_tree_add_calls(reader->tree, &reader->frames,
                                                 vec_last(frames)->system_name, count)
                         : NULL;
}

struct call_range {
    size_t first, end;
};

static sp_error *add_observed_callees(struct binary_reader *reader, struct call_range range,
                                      double count)
{
    const struct observed_call *calls = reader->calls.items;
    double total = 0;
    for (size_t i = range.first; i < range.end; i++)
        total += calls[i].count;
    for (size_t i = range.first; i < range.end; i++)
        TRY(add_callee(reader, calls[i].callee, count * calls[i].count / total));
    return NULL;
}

/* Loads the frames of the block's last instruction before `end` that has a line, if any has. */
static sp_error *find_last_line(struct binary_reader *reader, const struct basic_blocks *blocks,
                                const struct basic_block *block, uint64_t end, bool *found)
{
    *found = false;
    for (size_t i = block->first + block->count; i-- > block->first && !*found;) {
        uint64_t address = blocks->instructions.items[i].address;
        if (address >= end)
            continue;
        TRY(module_debug_frames(reader->module, address, &reader->frames));
        *found = reader->frames.count && reader->frames.items->line;
    }
    return NULL;
}

/* The last line before the call set up its arguments, or else was the test that leads to it. The
 * compiler ignores callees on a line that has no call. */
static sp_error *guess_call_line(struct binary_reader *reader, struct call_range range,
                                 double count)
{
    TRY(add_observed_callees(reader, range, count));
    reader->frames.items->line++;
    reader->frames.items->discriminator = 0;
    return add_observed_callees(reader, range, count);
}

/* When clang merges equal calls from several lines, the result has no line. */
static sp_error *add_merged_call(struct binary_reader *reader,
                                 const struct sampled_function *function,
                                 const struct block_instruction *call, struct call_range range)
{
    const struct basic_blocks *blocks = &function->blocks;
    const double *counts = function->counts.of_block.items;
    bool found;
    TRY(find_last_line(reader, blocks, &blocks->list.items[call->block], call->address, &found));
    if (found)
        TRY(guess_call_line(reader, range, counts[call->block]));
    vec_each (block, &blocks->list) {
        if (block->successors[0] != call->block && block->successors[1] != call->block)
            continue;
        TRY(find_last_line(reader, blocks, block, UINT64_MAX, &found));
        if (found)
            TRY(guess_call_line(reader, range,
                                MIN(counts[block - blocks->list.items], counts[call->block])));
    }
    return NULL;
}

/* Given the targets of an indirect call, the compiler can test for the usual one and inline it. */
static sp_error *add_call(struct binary_reader *reader, const struct sampled_function *function,
                          const struct block_instruction *call)
{
    struct effect effect = call->effect;
    double count = function->counts.of_block.items[call->block];
    bool is_tail_call = effect.kind == EFFECT_JUMP &&
                        function->blocks.list.items[call->block].successors[1] == LEAVES_FUNCTION;
    if (effect.kind != EFFECT_CALL && !is_tail_call)
        return NULL;
    TRY(module_debug_frames(reader->module, call->address, &reader->frames));
    if (effect.target)
        return add_callee(reader, effect.target, count);
    struct call_range range = {
        vec_upper_bound(&reader->calls, site, call->address - 1),
        vec_upper_bound(&reader->calls, site, call->address + effect.size - 1)};
    if (range.first == range.end || !reader->frames.count)
        return NULL;
    return reader->frames.items->line ? add_observed_callees(reader, range, count)
                                      : add_merged_call(reader, function, call, range);
}

sp_error *add_sampled_functions(struct sample_tree *tree, const struct sampled_binary *binary)
{
    const hit_vec *hits = &binary->hits;
    SCOPED(binary_reader_free) struct binary_reader reader = {binary->module, .tree = tree};
    TRY(disassembler_open(&reader.disassembler,
                          arch_of_machine(binary->module->elf->header.e_machine)));
    for (size_t first = 0, end; first < hits->count; first = end) {
        struct symbol symbol;
        TRY(module_function(binary->module, hits->items[first].address, &symbol));
        end = MAX(symbol.end ? vec_upper_bound(hits, address, symbol.end - 1) : 0, first + 1);
        if (symbol.end)
            TRY(estimate_function(&reader, symbol, hits->items + first, end - first));
    }
    vec_sort(&reader.calls, compare_leading_u64);
    vec_each (function, &reader.functions) {
        TRY(add_instructions(&reader, function));
        vec_each (instruction, &function->blocks.instructions)
            TRY(add_call(&reader, function, instruction));
    }
    const char *problem = module_problem(binary->module);
    return problem ? error_argument("%s %s", binary->module->path, problem) : NULL;
}
