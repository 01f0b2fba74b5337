#include "machine_code.h"

extern const char __executable_start[];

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

static void add_place(struct text *text, const struct place *place)
{
    text_add(text,
             place->kind == PLACE_AT_OFFSET || place->kind == PLACE_AT_EXPRESSION ? "@" : "=");
    if (place->kind == PLACE_UNDEFINED)
        text_add(text, "?");
    else if (place->kind == PLACE_IN_REGISTER)
        text_printf(text, "r%d", place->offset);
    else if (place->kind == PLACE_AT_OFFSET || place->kind == PLACE_IS_OFFSET)
        text_printf(text, "%+d", place->offset);
    else
        for (int32_t i = 0; i < place->offset; i++)
            text_printf(text, "%02x", place->expression[i]);
}

static void add_frame(struct text *text, const struct unwind_rule *rule)
{
    text_add(text, rule->signal_frame ? " signal cfa" : " cfa");
    if (rule->cfa.kind == PLACE_IS_EXPRESSION)
        add_place(text, &rule->cfa);
    else
        text_printf(text, "=r%d%+d", rule->cfa.number, rule->cfa.offset);
    for (size_t i = 0; i < rule->place_count; i++) {
        text_printf(text, " r%d", rule->places[i].number);
        add_place(text, &rule->places[i]);
    }
}

void expect_rule(const struct unwind_rule *rule, const char *expected, const char *subject)
{
    static const char *const kinds[] = {
        [RULE_NONE] = "none",      [RULE_OUTERMOST] = "outermost", [RULE_TABLE] = "table",
        [RULE_CODE] = "code",      [RULE_JUMP] = "jump",           [RULE_SWITCH] = "switch",
        [RULE_ASSUMED] = "assumed"};
    SCOPED_TEXT text = {0};
    text_add(&text, kinds[rule->kind]);
    if (rule->kind != RULE_NONE && rule->kind != RULE_OUTERMOST && rule->kind != RULE_SWITCH)
        add_frame(&text, rule);
    cr_expect_str_eq(text_string(&text), expected, "%s: '%s', not '%s'", subject,
                     text_string(&text), expected);
}
