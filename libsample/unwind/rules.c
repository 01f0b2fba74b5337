#include "rules.h"

/* The bytes of code that are examined to recognize each. */
enum { MAX_CALL_SIZE = 7, SIGNAL_RETURN_SIZE = 9, ENTRY_STUB_SIZE = 128 };
enum { CALL_ALIGNMENT = 16 }; /* of sp, by the ABI */

const struct arch *module_arch(const struct module *module, const struct arch *native)
{
    const struct arch *compat = native->compat;
    return compat && module->elf && module->elf->header.e_machine == compat->elf_machine ? compat
                                                                                         : native;
}

static const struct arch *arch_of(const struct rule_request *request)
{
    return module_arch(request->module, request->follower->arch);
}

/* On every processor the frame pointer points at the caller's, with the return address above. */
void by_frame_pointer(const struct arch *arch, enum rule_kind kind, struct unwind_rule *rule)
{
    rule_begin(rule, kind, arch->fp, 2 * arch->word_size);
    rule_add_register(rule, arch->fp, CFI_OFFSET, -2 * arch->word_size);
    rule_add_register(rule, arch->return_column, CFI_OFFSET, -arch->word_size);
    /* On AArch64 the frame record may be anywhere in the frame, so the caller's sp is unknown. */
    if (!arch->call_pushes_return_address)
        rule_add_register(rule, arch->sp, CFI_UNDEFINED, 0);
}

static void by_stack_pointer(const struct arch *arch, struct frame_shape shape,
                             struct unwind_rule *rule)
{
    rule_begin(rule, RULE_CODE, arch->sp, shape.sp_below);
    if (arch->call_pushes_return_address)
        rule_add_register(rule, arch->return_column, CFI_OFFSET, -arch->word_size);
    if (shape.saved_fp_below)
        rule_add_register(rule, arch->fp, CFI_OFFSET, -shape.saved_fp_below);
    else if (shape.fp_overwritten)
        rule_add_register(rule, arch->fp, CFI_UNDEFINED, 0);
}

/* The shape is all zeros if the function cannot be analysed. */
static sp_error *read_shape(struct module *module, const struct arch *arch, struct symbol function,
                            uint64_t address, struct frame_shape *shape)
{
    SCOPED_MEMORY byte_vec code = {0};
    if (arch->read_frame_shape && function.end)
        TRY(module_code_between(module, function.start, function.end, &code));
    if (!code.count || !arch->read_frame_shape(bytes_of(&code), address - function.start, shape))
        *shape = (struct frame_shape){0};
    return NULL;
}

/* Go's tables mark neither the outermost frames nor stack switches. */
static sp_error *apply_go_conventions(const struct rule_request *request, struct unwind_rule *rule)
{
    static const char *const roots[] = {"goexit", "mstart", "rt0_go", "mcall", "morestack"};
    static const char *const switches[] = {"systemstack", "asmcgocall", "cgocallback", "nanotime1",
                                           "walltime"};
    struct symbol symbol;
    TRY(module_symbol(request->module, request->address, &symbol));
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
            rule->kind = RULE_SWITCH;
    if (symbol.name[0] == 't' && !request->is_leaf)
        rule->kind = RULE_SWITCH;
    return NULL;
}

/* The entry code of the dynamic loader, or of a Pascal program, has no FDE. */
static sp_error *is_entry_stub(const struct rule_request *request, struct symbol function,
                               bool *is_stub)
{
    const struct module *module = request->module;
    uint64_t entry = module->elf->header.e_entry;
    *is_stub = entry && request->address - entry < ENTRY_STUB_SIZE &&
               (!function.name || function.start <= entry || !function.is_sized);
    for (uint64_t between = entry; *is_stub && between < request->address; between++)
        *is_stub = !frame_table_function(module->frame_tables[EH_FRAME], between);
    return *is_stub && arch_of(request)->read_effect
               ? follow_straight(request->follower, &request->code, entry, request->address,
                                 is_stub)
               : NULL;
}

static struct bytes read_module(void *module, uint64_t address, uint8_t *buffer, size_t size)
{
    return module_code(module, address, buffer, size);
}

struct code_source module_code_source(struct module *module, struct decoded_code *decoded)
{
    return (struct code_source){module, read_module, decoded};
}

static sp_error *follow(const struct rule_request *request, enum follow_limit limit,
                        struct unwind_rule *rule)
{
    if (!arch_of(request)->read_effect)
        return NULL;
    return follow_to_return(request->follower, &request->code, request->address + !request->is_leaf,
                            request->is_leaf, limit, rule);
}

/* Scans from the function's start to the address, so it also works for noreturn functions. */
static sp_error *rule_from_function(const struct rule_request *request, struct symbol function,
                                    struct unwind_rule *rule)
{
    const struct arch *arch = arch_of(request);
    struct frame_shape shape;
    TRY(read_shape(request->module, arch, function, request->address, &shape));
    /* Without a symbol the start may be that of a mere block, whose sp is already aligned. Taking
     * that for a function's entry leaves every call in it misaligned by a return address. */
    if (!function.name && (request->is_leaf || !shape.sp_below || shape.sp_below % CALL_ALIGNMENT))
        return NULL;
    bool has_frame_pointer = shape.fp_below == 2 * WORD_SIZE;
    by_frame_pointer(arch, has_frame_pointer ? RULE_CODE : RULE_NONE, rule);
    if (!has_frame_pointer && shape.sp_below)
        by_stack_pointer(arch, shape, rule);
    return NULL;
}

static sp_error *leads_to_halt(const struct rule_request *request, bool *halts)
{
    *halts = false;
    return arch_of(request)->read_effect
               ? follow_to_halt(request->follower, &request->code,
                                request->address + !request->is_leaf, halts)
               : NULL;
}

/* For code from which no return can be found. */
static sp_error *rule_without_return(const struct rule_request *request, struct unwind_rule *rule)
{
    struct symbol function;
    bool halts = false;
    TRY(module_function(request->module, request->address, &function));
    TRY(rule_from_function(request, function, rule));
    if (rule->kind != RULE_CODE)
        TRY(leads_to_halt(request, &halts));
    if (halts)
        rule->kind = RULE_OUTERMOST;
    return NULL;
}

static sp_error *rule_from_code(const struct rule_request *request, struct unwind_rule *rule)
{
    const struct arch *arch = arch_of(request);
    if (request->is_leaf &&
        is_plt_section(elf_section_at(request->module->elf, request->address))) {
        int32_t pushed = arch->call_pushes_return_address ? arch->word_size : 0;
        by_stack_pointer(arch, (struct frame_shape){.sp_below = pushed}, rule);
        return NULL;
    }
    struct symbol function;
    bool is_stub;
    TRY(module_symbol(request->module, request->address, &function));
    TRY(is_entry_stub(request, function, &is_stub));
    if (is_stub) {
        rule->kind = RULE_OUTERMOST;
        return NULL;
    }
    /* A leaf may have no frame record yet, and using the frame pointer would skip its caller. */
    if (request->is_leaf && !arch->call_pushes_return_address)
        rule->kind = RULE_NONE;
    TRY(follow(request, FOLLOW_FAR, rule));
    return rule->kind == RULE_ASSUMED && arch->read_frame_shape ? rule_without_return(request, rule)
                                                                : NULL;
}

/* makecontext() and its like store a return address that no call precedes. */
static sp_error *is_stack_bottom(const struct rule_request *request, bool *is_bottom)
{
    *is_bottom = false;
    return request->is_leaf ||
                   may_be_return_address(request->module, arch_of(request), request->address + 1)
               ? NULL
               : leads_to_halt(request, is_bottom);
}

sp_error *rule_for_address(const struct rule_request *request, struct unwind_rule *rule)
{
    struct module *module = request->module;
    const struct arch *arch = arch_of(request);
    /* JIT compilers keep frame pointers. Nothing can be assumed about a missing library. */
    by_frame_pointer(arch, module->kind == MODULE_JIT || module->elf ? RULE_ASSUMED : RULE_NONE,
                     rule);
    /* JIT trampolines have no frame pointer, but analysing all generated code is too slow. */
    if (module->kind == MODULE_JIT)
        return follow(request, FOLLOW_EPILOGUE, rule);
    if (!module->elf)
        return NULL;
    uint8_t buffer[SIGNAL_RETURN_SIZE];
    if (arch->signal_frame_rule &&
        arch->signal_frame_rule(
            module_code(module, request->address + !request->is_leaf, buffer, sizeof buffer), rule))
        return NULL;
    bool found;
    TRY(is_stack_bottom(request, &found));
    if (found) {
        *rule = (struct unwind_rule){.kind = RULE_BOTTOM};
        return NULL;
    }
    TRY(module_rule(module, arch, request->address, rule, &found));
    if (!found)
        TRY(rule_from_code(request, rule));
    return module->is_go ? apply_go_conventions(request, rule) : NULL;
}

sp_error *fallback_rule_for_address(const struct rule_request *request,
                                    const struct unwind_rule *first, struct unwind_rule *rule)
{
    struct module *module = request->module;
    const struct arch *arch = arch_of(request);
    *rule = (struct unwind_rule){.kind = RULE_NONE};
    if (module->kind == MODULE_JIT && first->kind == RULE_CODE)
        by_frame_pointer(arch, RULE_ASSUMED, rule);
    else if (module->kind == MODULE_JIT)
        return follow(request, FOLLOW_NEAR, rule);
    if (!module->elf || module->is_go || first->signal_frame)
        return NULL;
    /* Hand-written CFI has mistakes, and inline assembly moves sp without updating the CFI. */
    if (first->kind == RULE_TABLE)
        return follow(request, FOLLOW_FAR, rule);
    struct symbol function;
    TRY(module_symbol(module, request->address, &function));
    return function.name && function.is_sized ? rule_from_function(request, function, rule) : NULL;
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
    TRY(read_shape(module, arch, function, address, &shape));
    if (shape.fp_below && shape.sp_below >= shape.fp_below)
        *distance = shape.sp_below - shape.fp_below;
    return NULL;
}

sp_error *has_frame_record(struct module *module, const struct arch *arch, uint64_t address,
                           bool *has_record)
{
    struct frame_shape shape = {0};
    struct symbol function = {0};
    if (module->elf)
        TRY(module_function(module, address, &function));
    TRY(read_shape(module, arch, function, address, &shape));
    *has_record = shape.fp_below == 2 * WORD_SIZE;
    return NULL;
}

bool may_be_return_address(struct module *module, const struct arch *arch, uint64_t address)
{
    if (!module->elf)
        return true;
    uint8_t buffer[MAX_CALL_SIZE];
    struct bytes code = module_code(module, address - MAX_CALL_SIZE, buffer, sizeof buffer);
    return code.size == MAX_CALL_SIZE && arch->ends_in_call(code);
}
