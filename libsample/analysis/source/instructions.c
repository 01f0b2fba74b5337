#include "instructions.h"

#include "libsample/binary/arch/disassembler.h"

typedef VEC(struct instruction) instruction_vec;

static sp_error *open_module(struct machine_code *code, sp_mapping_id id)
{
    struct module **module = &code->modules.items[id];
    sp_mapping mapping = sp_profile_mapping(code->stacks->profile, id);
    if (*module)
        return NULL;
    TRY(module_new(MODULE_FILE, mapping.file, mapping.build_id, code->paths, module));
    module_find_file(*module, (struct binary_identity){.is_program = id == 0});
    return NULL;
}

/* False if the location is not in the module's file. */
static bool address_in(const struct machine_code *code, const struct module *module,
                       sp_location location, uint64_t *address)
{
    if (location.mapping == SP_NONE)
        return false;
    sp_mapping mapping = sp_profile_mapping(code->stacks->profile, location.mapping);
    return equal(mapping.file, module->path) &&
           (!*mapping.build_id || build_ids_match(mapping.build_id, module->build_id)) &&
           module_address_of(module, mapping, location.address, address);
}

static sp_error *add_range(struct machine_code *code, const struct frame *frame,
                           struct module **unusable)
{
    const struct stacks *stacks = code->stacks;
    sp_location location = frame->location == stacks->no_stack
                               ? (sp_location){.mapping = SP_NONE}
                               : selected_location(&stacks->selection, frame->location);
    if (location.mapping == SP_NONE)
        return NULL;
    TRY(open_module(code, location.mapping));
    struct code_range range = {
        .module = code->modules.items[location.mapping],
        .row = stacks->frames.items[stacks->first_frame.items[frame->location + 1] - 1].row};
    uint64_t address;
    if (!address_in(code, range.module, location, &address)) {
        *unusable = *unusable ? *unusable : range.module;
        return NULL;
    }
    TRY(module_function(range.module, address, &range.extent));
    vec_each (known, &code->ranges)
        if (known->extent.start == range.extent.start &&
            equal(known->module->path, range.module->path))
            return NULL;
    return range.extent.end ? vec_push(&code->ranges, range) : NULL;
}

static sp_error *find_ranges(struct machine_code *code, const id_vec *rows, const char *regex,
                             struct warnings *warnings)
{
    struct module *unusable = NULL;
    vec_each (row, rows)
        vec_each (frame, &code->stacks->frames)
            if (frame->row == *row)
                TRY(add_range(code, frame, &unusable));
    const char *problem =
        unusable && !unusable->elf ? module_problem(unusable) : "lacks the sampled addresses";
    if (unusable && code->ranges.count)
        return warn(warnings, "binary", "some matches are left out: %s %s", unusable->path,
                    problem);
    if (unusable)
        return error_argument("cannot disassemble: %s %s", unusable->path, problem);
    return code->ranges.count
               ? NULL
               : error_argument("the profile has no addresses of code for '%s'", regex);
}

sp_error *machine_code_query(const struct stacks *stacks, const struct search_paths *paths,
                             const char *regex, struct warnings *warnings,
                             struct machine_code *code)
{
    SCOPED_MEMORY total_vec totals = {0};
    SCOPED_MEMORY id_vec rows = {0};
    *code = (struct machine_code){.stacks = stacks, .paths = paths};
    TRY(vec_extend_to(&code->modules, sp_profile_mapping_count(stacks->profile)));
    TRY(totals_by_row(stacks, &totals));
    TRY(rank_matching_rows(stacks, regex, totals.items, &rows));
    TRY(find_ranges(code, &rows, regex, warnings));
    vec_each (range, &code->ranges)
        range->total = totals.items[range->row];
    return NULL;
}

void machine_code_free(struct machine_code *code)
{
    vec_each (module, &code->modules)
        module_release(module);
    vec_free(&code->modules);
    vec_free(&code->ranges);
}

static sp_error *decode(const struct code_range *range, instruction_vec *decoded)
{
    const struct arch *arch = arch_of_machine(range->module->elf->header.e_machine);
    if (!arch)
        return error_argument("cannot disassemble %s: it is for neither x86-64 nor AArch64",
                              range->module->path);
    SCOPED(disassembler_close) struct disassembler disassembler = {0};
    TRY(disassembler_open(&disassembler, arch));
    SCOPED_MEMORY byte_vec copy = {0};
    TRY(module_code_between(range->module, range->extent.start, range->extent.end, &copy));
    struct bytes code = bytes_of(&copy);
    const char *problem = code.size ? NULL : module_problem(range->module);
    if (problem)
        return error_argument("cannot disassemble %s, which %s", range->module->path, problem);
    for (uint64_t address = range->extent.start; code.size;)
        TRY(vec_push(decoded, disassembler_read(&disassembler, arch, &code, &address)));
    return NULL;
}

static sp_error *total_by_instruction(const struct machine_code *code,
                                      const struct code_range *range,
                                      const instruction_vec *decoded, total_vec *totals)
{
    const struct stacks *stacks = code->stacks;
    SCOPED_MEMORY id_vec keys = {0};
    vec_each (frame, &stacks->frames) {
        uint64_t address;
        bool is_here =
            frame->location != stacks->no_stack &&
            address_in(code, range->module, selected_location(&stacks->selection, frame->location),
                       &address) &&
            address < range->extent.end;
        const struct instruction *instruction =
            is_here ? vec_floor(decoded, address, address) : NULL;
        TRY(vec_push(&keys, (uint32_t)(instruction ? (size_t)(instruction - decoded->items)
                                                   : decoded->count)));
    }
    return totals_by_key(stacks, keys.items, decoded->count + 1, NULL, totals);
}

static sp_error *add_row(struct instructions *instructions, const struct code_range *range,
                         const struct instruction *instruction, const struct total *total)
{
    SCOPED_MEMORY source_frame_vec frames = {0};
    if (instruction->target &&
        (instruction->target <= range->extent.start || instruction->target >= range->extent.end))
        TRY(module_symbolize(range->module, instruction->target, &frames));
    const char *text = frames.count ? arena_printf(&instructions->arena, "%s <%s>",
                                                   instruction->text, vec_last(&frames)->name)
                                    : arena_string(&instructions->arena, instruction->text);
    TRY(allocated(text));
    TRY(module_symbolize(range->module, instruction->address, &frames));
    struct source_frame place = frames.count ? frames.items[0] : (struct source_frame){.file = ""};
    return vec_push(&instructions->rows,
                    (struct instruction_row){instruction->address, text, place.file, place.line,
                                             total->self, total->inclusive});
}

sp_error *instructions_query(const struct machine_code *code, const struct code_range *range,
                             struct instructions *instructions)
{
    SCOPED_MEMORY instruction_vec decoded = {0};
    SCOPED_MEMORY total_vec totals = {0};
    TRY(decode(range, &decoded));
    TRY(total_by_instruction(code, range, &decoded, &totals));
    for (size_t i = 0; i < decoded.count; i++)
        TRY(add_row(instructions, range, &decoded.items[i], &totals.items[i]));
    return NULL;
}

void instructions_free(struct instructions *instructions)
{
    vec_free(&instructions->rows);
    arena_free(&instructions->arena);
}
