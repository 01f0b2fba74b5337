/* The two fast paths of unwinding, against the general ones, on the libraries of this process. */
#include "support.h"

#include "libsample/binary/module.h"
#include "libsample/unwind/compact_rule.h"

#include <link.h>

enum { ADDRESSES_PER_FILE = 20000, STACK_WORDS = 512 };

struct agreement {
    size_t described, agreed;
    bool (*agrees)(struct module *, uint64_t address, const struct unwind_rule *, struct random *);
};

static int visit_library(struct dl_phdr_info *library, size_t size, void *context)
{
    struct agreement *agreement = context;
    struct search_paths paths = {0};
    struct elf_file *file = NULL;
    struct frame_table *table;
    struct random random = {size};
    SCOPED(module_release) struct module *module = NULL;
    if (!succeeded(elf_file_open(library->dlpi_name, &file)))
        return 0;
    assert_ok(module_new(MODULE_FILE, library->dlpi_name, "", &paths, &module));
    module_attach(module, file);
    assert_ok(module_frame_table(module, EH_FRAME, &table));
    for (size_t i = 0; i < ADDRESSES_PER_FILE; i++) {
        uint64_t address =
            file->code_start + random_next(&random) % (file->code_end - file->code_start);
        union unwind_rule_buffer buffer;
        bool is_described = frame_table_rule(table, arch_host(), address, &buffer.rule);
        agreement->described += is_described;
        agreement->agreed +=
            agreement->agrees(module, address, is_described ? &buffer.rule : NULL, &random);
    }
    return 0;
}

static void expect_most_to_agree(struct agreement agreement)
{
    dl_iterate_phdr(visit_library, &agreement);
    cr_assert_gt(agreement.described, 3 * ADDRESSES_PER_FILE);
    cr_assert_gt(agreement.agreed, agreement.described * 8 / 10, "%zu of %zu", agreement.agreed,
                 agreement.described);
}

static bool same_register_rule(const struct register_rule *a, const struct register_rule *b)
{
    return a->kind == b->kind && a->expression == b->expression &&
           (a->kind == CFI_UNDEFINED || a->offset == b->offset);
}

static bool index_agrees(struct module *module, uint64_t address,
                         const struct unwind_rule *expected, struct random *random)
{
    (void)random;
    union unwind_rule_buffer buffer;
    const struct unwind_rule *rule = &buffer.rule;
    if (!frame_index_rule(&module->frame_index, arch_host(), address, &buffer.rule))
        return false;
    bool same =
        expected && rule->kind == expected->kind && rule->signal_frame == expected->signal_frame &&
        rule->reg_count == expected->reg_count && same_register_rule(&rule->cfa, &expected->cfa) &&
        (rule->cfa.expression || rule->cfa.number == expected->cfa.number);
    for (size_t i = 0; same && i < rule->reg_count; i++)
        same = rule->regs[i].number == expected->regs[i].number &&
               same_register_rule(&rule->regs[i], &expected->regs[i]);
    if (!same)
        cr_assert_fail("%s at %#" PRIx64, module->path, address);
    return true;
}

Test(unwind, the_frame_index_gives_the_rules_that_libdwarf_gives)
{
    expect_most_to_agree((struct agreement){.agrees = index_agrees});
}

static bool compact_step_agrees(struct module *module, uint64_t address,
                                const struct unwind_rule *rule, struct random *random)
{
    const struct arch *arch = arch_host();
    uint64_t words[STACK_WORDS], salt = random_next(random) >> 20;
    for (size_t i = 0; i < STACK_WORDS; i++)
        words[i] = salt + i;
    struct stack_copy stack = {1 << 20, {(uint8_t *)words, sizeof words}};
    struct compact_frame frame = {address, stack.start, stack.start + salt % 64 * 8};
    struct registers registers = {.pc = address};
    register_set(&registers, arch->sp, frame.sp);
    register_set(&registers, arch->fp, frame.fp);
    if (!rule || !compact_step(compact_rule_of(arch, rule), &stack, &frame))
        return false;
    if (unwind_step(arch, rule, &stack, &registers) != STEP_DONE || registers.pc != frame.pc ||
        registers.values[arch->sp] != frame.sp || registers.values[arch->fp] != frame.fp ||
        !register_known(&registers, arch->fp))
        cr_assert_fail("%s at %#" PRIx64, module->path, address);
    return true;
}

Test(unwind, a_compact_step_agrees_with_the_general_step)
{
    expect_most_to_agree((struct agreement){.agrees = compact_step_agrees});
}
