#include "machine_code.h"

#include "libsample/binary/module.h"

extern const char __executable_start[];

/* Criterion owns main(), and runs each test in a new process. */
__attribute__((constructor)) static void set_up_process(void)
{
    binary_set_up_process();
}

struct module *own_module(void)
{
    static const struct search_paths paths = {0};
    struct module *module;
    struct elf_file *file;
    assert_ok(elf_file_open("/proc/self/exe", &file));
    assert_ok(module_new(MODULE_FILE, "/proc/self/exe", "", &paths, &module));
    module_attach(module, file);
    return module;
}

uint64_t own_address(const struct module *module, const void *pointer)
{
    return (uintptr_t)pointer - (uintptr_t)__executable_start + module->elf->loads.items->p_vaddr;
}

static void add_register_rule(struct text *text, const struct register_rule *reg)
{
    text_add(text, reg->kind == CFI_OFFSET || reg->kind == CFI_EXPRESSION ? "@" : "=");
    if (reg->kind == CFI_UNDEFINED)
        text_add(text, "?");
    else if (reg->kind == CFI_REGISTER)
        text_printf(text, "r%d", reg->source_register);
    else if (reg->kind == CFI_OFFSET || reg->kind == CFI_VAL_OFFSET)
        text_printf(text, "%+d", reg->offset);
    else
        for (int32_t i = 0; i < reg->expression_size; i++)
            text_printf(text, "%02x", reg->expression[i]);
}

static void add_frame(struct text *text, const struct unwind_rule *rule)
{
    text_add(text, rule->signal_frame ? " signal cfa" : " cfa");
    if (rule->cfa.kind == CFI_VAL_EXPRESSION)
        add_register_rule(text, &rule->cfa);
    else
        text_printf(text, "=r%d%+d", rule->cfa.number, rule->cfa.offset);
    for (size_t i = 0; i < rule->reg_count; i++) {
        text_printf(text, " r%d", rule->regs[i].number);
        add_register_rule(text, &rule->regs[i]);
    }
}

void expect_rule(const struct unwind_rule *rule, const char *expected, const char *subject)
{
    static const char *const kinds[] = {
        [RULE_NONE] = "none",       [RULE_OUTERMOST] = "outermost", [RULE_TABLE] = "table",
        [RULE_CODE] = "code",       [RULE_JUMP] = "jump",           [RULE_SWITCH] = "switch",
        [RULE_ASSUMED] = "assumed", [RULE_BOTTOM] = "bottom"};
    SCOPED_TEXT text = {0};
    text_add(&text, kinds[rule->kind]);
    if (rule->kind != RULE_NONE && rule->kind != RULE_OUTERMOST && rule->kind != RULE_SWITCH &&
        rule->kind != RULE_BOTTOM)
        add_frame(&text, rule);
    cr_expect_str_eq(text_string(&text), expected, "%s: '%s', not '%s'", subject,
                     text_string(&text), expected);
}
