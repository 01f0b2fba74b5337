#include "rules.h"

enum { WORD = 8, LONGEST_CALL = 7, SIGNAL_RETURN_SIZE = 8, ENTRY_STUB_SIZE = 128 };

static void add_saved(struct unwind_rule *rule, uint8_t number, int32_t below_cfa)
{
    rule->places[rule->place_count++] =
        (struct place){.number = number, .kind = PLACE_AT_OFFSET, .offset = -below_cfa};
}

static void begin_rule(struct unwind_rule *rule, enum rule_kind kind, uint8_t base, int32_t offset)
{
    *rule = (struct unwind_rule){
        .kind = (uint8_t)kind, .cfa = {.number = base, .kind = PLACE_IS_OFFSET, .offset = offset}};
}

/* On both processors the frame pointer points at the caller's, with the return address above. */
static void by_frame_pointer(const struct arch *arch, enum rule_kind kind, struct unwind_rule *rule)
{
    begin_rule(rule, kind, arch->fp, 2 * WORD);
    add_saved(rule, arch->fp, 2 * WORD);
    add_saved(rule, arch->return_column, WORD);
    /* On AArch64 that pair may lie anywhere in the frame, so the stack pointer is lost. */
    if (!arch->call_pushes_return_address)
        rule->places[rule->place_count++] =
            (struct place){.number = arch->sp, .kind = PLACE_UNDEFINED};
}

static void by_stack_pointer(const struct arch *arch, struct frame_shape shape,
                             struct unwind_rule *rule)
{
    begin_rule(rule, RULE_CODE, arch->sp, shape.sp_below);
    if (arch->call_pushes_return_address)
        add_saved(rule, arch->return_column, WORD);
    if (shape.saved_fp_below)
        add_saved(rule, arch->fp, shape.saved_fp_below);
    else if (shape.fp_overwritten)
        rule->places[rule->place_count++] =
            (struct place){.number = arch->fp, .kind = PLACE_UNDEFINED};
}

static sp_error *read_shape(struct module *module, const struct arch *arch, struct symbol function,
                            uint64_t address, struct frame_shape *shape, bool *is_read)
{
    SCOPED_MEMORY byte_vec code = {0};
    *is_read = false;
    if (!arch->read_frame_shape || !function.end)
        return NULL;
    TRY(module_code_between(module, function.start, function.end, &code));
    *is_read =
        code.count && arch->read_frame_shape(bytes_of(&code), address - function.start, shape);
    return NULL;
}

/* Go's tables do not mark where its stacks start, nor where it moves to another stack. */
static sp_error *apply_go_conventions(struct module *module, uint64_t address, bool is_leaf,
                                      struct unwind_rule *rule)
{
    static const char *const roots[] = {"goexit", "mstart", "rt0_go", "mcall", "morestack"};
    static const char *const switches[] = {"systemstack", "asmcgocall", "nanotime1", "walltime"};
    struct symbol symbol;
    TRY(module_symbol(module, address, &symbol));
    if (!symbol.name ||
        (!starts_with(symbol.name, "runtime.") && !starts_with(symbol.name, "time.now")))
        return NULL;
    const char *name = strchr(symbol.name, '.') + 1;
    size_t length = strcspn(name, ".");
    for (size_t i = 0; i < COUNT_OF(roots); i++)
        if (strlen(roots[i]) == length && starts_with(name, roots[i]))
            rule->kind = RULE_OUTERMOST;
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        if (strlen(switches[i]) == length && starts_with(name, switches[i]))
            rule->kind = RULE_NONE;
    if (symbol.name[0] == 't' && !is_leaf)
        rule->kind = RULE_NONE;
    return NULL;
}

/* The dynamic loader's first instructions have no unwind entry. */
static bool is_entry_stub(const struct module *module, const struct frame_table *table,
                          uint64_t address)
{
    uint64_t entry = module->elf->header.e_entry;
    if (!entry || address - entry >= ENTRY_STUB_SIZE)
        return false;
    for (uint64_t between = entry; between < address; between++)
        if (frame_table_function(table, between))
            return false;
    return true;
}

static sp_error *rule_from_code(struct module *module, const struct arch *arch, uint64_t address,
                                bool is_leaf, struct unwind_rule *rule)
{
    struct frame_shape shape = {.sp_below = arch->call_pushes_return_address ? WORD : 0};
    const struct elf_section *section = elf_section_at(module->elf, address);
    if (is_leaf && section && is_plt_section(section->name)) {
        by_stack_pointer(arch, shape, rule);
        return NULL;
    }
    struct symbol function;
    TRY(module_symbol(module, address, &function));
    if (is_entry_stub(module, module->frame_tables[0], address) &&
        (!function.name || function.start <= module->elf->header.e_entry || !function.is_sized)) {
        rule->kind = RULE_OUTERMOST;
    } else if (!function.name || !arch->read_frame_shape) {
        /* A leaf may not have made its frame, and its caller would be skipped. */
        if (is_leaf && !arch->call_pushes_return_address)
            rule->kind = RULE_NONE;
    } else {
        bool is_read;
        TRY(read_shape(module, arch, function, address, &shape, &is_read));
        bool has_frame_pointer = is_read && shape.fp_below == 2 * WORD;
        by_frame_pointer(arch, has_frame_pointer ? RULE_CODE : RULE_NONE, rule);
        if (is_read && !has_frame_pointer && shape.sp_below)
            by_stack_pointer(arch, shape, rule);
    }
    return NULL;
}

sp_error *rule_for_address(struct module *module, const struct arch *arch, uint64_t address,
                           bool is_leaf, struct unwind_rule *rule)
{
    /* JIT compilers keep frame pointers; a missing library gives no reason to think so. */
    by_frame_pointer(arch, module->kind == MODULE_JIT || module->elf ? RULE_ASSUMED : RULE_NONE,
                     rule);
    if (!module->elf)
        return NULL;
    uint8_t room[SIGNAL_RETURN_SIZE];
    if (arch->signal_frame_rule &&
        arch->signal_frame_rule(module_code(module, address + !is_leaf, room, sizeof room), rule))
        return NULL;
    bool found;
    TRY(module_rule(module, arch, address, rule, &found));
    if (!found)
        TRY(rule_from_code(module, arch, address, is_leaf, rule));
    return module->is_go ? apply_go_conventions(module, address, is_leaf, rule) : NULL;
}

sp_error *frame_pointer_distance(struct module *module, const struct arch *arch, uint64_t address,
                                 int32_t *distance)
{
    struct frame_shape shape;
    struct symbol function;
    *distance = -1;
    if (!module->elf)
        return NULL;
    TRY(module_function(module, address, &function));
    bool is_read;
    TRY(read_shape(module, arch, function, address, &shape, &is_read));
    if (is_read && shape.fp_below && shape.sp_below >= shape.fp_below)
        *distance = shape.sp_below - shape.fp_below;
    return NULL;
}

bool may_be_return_address(struct module *module, const struct arch *arch, uint64_t address)
{
    if (!module->elf)
        return true;
    uint8_t room[LONGEST_CALL];
    struct bytes code = module_code(module, address - LONGEST_CALL, room, sizeof room);
    return code.size == LONGEST_CALL && arch->ends_in_call(code);
}
