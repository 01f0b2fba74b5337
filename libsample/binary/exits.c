#include "exits.h"

#include "libsample/binary/arch/effect.h"

/* Longer chains of tail calls have more returns than a processor has breakpoints. */
enum { MAX_BODIES = 16 };
enum { DIRECT_CALL = 0xe8, DIRECT_CALL_SIZE = 5 };

struct exit_search {
    struct module *module;
    const struct arch *arch;
    struct function_exits *exits;
    struct disassembler disassembler;
    address_vec bodies; /* the starts of the functions and cold parts that a call may run in */
    byte_vec code;
};

static void exit_search_free(struct exit_search *search)
{
    disassembler_close(&search->disassembler);
    vec_free(&search->bodies);
    vec_free(&search->code);
}

static struct effect effect_at(struct exit_search *search, uint64_t start, uint64_t address)
{
    size_t offset = (size_t)(address - start);
    return search->arch->read_effect(
        &search->disassembler,
        (struct bytes){search->code.items + offset, search->code.count - offset}, address);
}

static sp_error *follow_jump(struct exit_search *search, uint64_t target)
{
    struct symbol body;
    TRY(module_function(search->module, target, &body));
    if (addresses_contain(&search->bodies, body.start))
        return NULL;
    bool is_lost = !body.end || is_plt_section(elf_section_at(search->module->elf, target)) ||
                   search->bodies.count == MAX_BODIES;
    search->exits->has_other_exits |= is_lost;
    return is_lost ? NULL : vec_push(&search->bodies, body.start);
}

/* A Go function that finds its stack too small starts again. So its calls begin after the checks,
 * which are its first branch, and any other with the same target. */
static uint64_t after_stack_checks(struct exit_search *search, uint64_t start, uint64_t end)
{
    uint64_t entry = start, grows_at = 0;
    for (uint64_t at = start; at < end;) {
        struct effect effect = effect_at(search, start, at);
        at += effect.size;
        grows_at = !grows_at && effect.kind == EFFECT_BRANCH ? effect.target : grows_at;
        if (effect.kind == EFFECT_BRANCH && effect.target == grows_at)
            entry = at;
    }
    return entry;
}

/* `entry` is NULL unless the body is the function's own. */
static sp_error *read_body(struct exit_search *search, uint64_t start, uint64_t *entry)
{
    struct function_exits *exits = search->exits;
    struct symbol body, callee = {0};
    TRY(module_function(search->module, start, &body));
    TRY(module_code_between(search->module, start, MAX(body.end, start), &search->code));
    for (uint64_t at = start; at < start + search->code.count;) {
        struct effect effect = effect_at(search, start, at);
        bool jumps = effect.kind == EFFECT_JUMP || effect.kind == EFFECT_BRANCH;
        if (effect.kind == EFFECT_RETURN)
            TRY(vec_push(&exits->returns, at));
        if (effect.kind == EFFECT_CALL && search->module->is_go)
            TRY(module_symbol(search->module, effect.target, &callee));
        if (jumps && (effect.target < start || effect.target >= body.end))
            TRY(follow_jump(search, effect.target));
        exits->has_other_exits |=
            effect.kind == EFFECT_JUMP_AWAY || effect.kind == EFFECT_JUMP_INDIRECT;
        if (jumps && entry && effect.target == start) {
            if (callee.name && starts_with(callee.name, "runtime.morestack"))
                *entry = after_stack_checks(search, start, at);
            else
                exits->loops_to_entry = true;
        }
        at += effect.size;
    }
    return NULL;
}

/* Bytes that only look like a call waste a breakpoint at worst. */
static sp_error *find_call_sites(struct exit_search *search, const address_vec *starts)
{
    const struct elf_section *text = elf_section_at(search->module->elf, starts->items[0]);
    if (!text)
        return NULL;
    uint64_t base = text->header.sh_addr;
    TRY(module_code_between(search->module, base, base + text->header.sh_size, &search->code));
    const uint8_t *code = search->code.items;
    for (size_t end = DIRECT_CALL_SIZE; end <= search->code.count; end++) {
        struct bytes call = {code + end - DIRECT_CALL_SIZE, DIRECT_CALL_SIZE};
        if (*call.data == DIRECT_CALL &&
            addresses_contain(starts, search->arch->call_target(call, base + end)))
            TRY(vec_push(&search->exits->call_sites, base + end));
    }
    return NULL;
}

sp_error *function_exits_find(struct module *module, const address_vec *starts,
                              struct function_exits *exits)
{
    SCOPED(exit_search_free)
    struct exit_search search = {module, arch_of_machine(module->elf->header.e_machine),
                                 .exits = exits};
    TRY(disassembler_open(&search.disassembler, search.arch));
    TRY(vec_append(&exits->entries, starts->items, starts->count));
    TRY(vec_append(&search.bodies, starts->items, starts->count));
    for (size_t i = 0; i < search.bodies.count; i++)
        TRY(read_body(&search, search.bodies.items[i],
                      i < starts->count ? &exits->entries.items[i] : NULL));
    return find_call_sites(&search, starts);
}

void function_exits_free(struct function_exits *exits)
{
    vec_free(&exits->entries);
    vec_free(&exits->returns);
    vec_free(&exits->call_sites);
}
