/* An ELF file: its symbols, debug data and unwind tables, with the input itself as the stack. */
#include "libsample/binary/rules.h"

enum { ADDRESSES = 24 };

static sp_error *examine(struct module *module, uint64_t address, struct bytes stack)
{
    const struct arch *arch = arch_of_machine(module->elf->header.e_machine);
    SCOPED_MEMORY source_frame_vec frames = {0};
    TRY(module_symbolize(module, address, &frames));
    if (!arch)
        return NULL;
    union unwind_rule_buffer buffer;
    struct registers registers = {.pc = address,
                                  .known = (UINT64_C(1) << arch->register_count) - 1};
    int32_t distance;
    TRY(rule_for_address(module, arch, address, address & 1, &buffer.rule));
    if (buffer.rule.kind >= RULE_TABLE &&
        unwind_step(arch, &buffer.rule, &(struct stack_copy){0, stack}, &registers) == STEP_DONE)
        may_be_return_address(module, arch, registers.pc);
    return address % 8 ? NULL : frame_pointer_distance(module, arch, address, &distance);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct search_paths paths = {0};
    struct elf_file *file = NULL;
    SCOPED(module_release) struct module *module = NULL;
    if (!succeeded(module_new(MODULE_FILE, "/nonexistent/input", "", &paths, &module)) ||
        !succeeded(elf_file_from_bytes((struct bytes){data, size}, module->path, &file)))
        return 0;
    module_attach(module, file);
    for (uint64_t i = 0; i < ADDRESSES; i++)
        succeeded(examine(module,
                          file->code_start + (file->code_end - file->code_start) / ADDRESSES * i,
                          (struct bytes){data, size}));
    module_problem(module);
    return 0;
}
