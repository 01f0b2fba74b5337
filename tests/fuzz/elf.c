/*
 * Fuzzes the parsers of an ELF file's symbols, debug data and unwind tables. The input also serves
 * as the stack to unwind. Input that is not ELF is parsed as a JIT compiler's symbol map.
 */
#include "libsample/binary/module.h"
#include "libsample/binary/symbols/perf_map.h"
#include "libsample/unwind/compact_rule.h"
#include "libsample/unwind/rules.h"

#include <sys/mman.h>
#include <unistd.h>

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
    SCOPED(follower_free) struct follower follower = {.arch = arch};
    SCOPED(decoded_code_free) struct decoded_code decoded = {0};
    struct rule_request request = {module, address, address & 1, &follower,
                                   module_code_source(module, &decoded)};
    TRY(rule_for_address(&request, &buffer.rule));
    compact_step(compact_rule_of(arch, &buffer.rule), &(struct stack_copy){0, stack},
                 &(struct compact_frame){0});
    if (buffer.rule.kind >= RULE_TABLE &&
        unwind_step(arch, &buffer.rule, &(struct stack_copy){0, stack}, &registers) == STEP_DONE)
        may_be_return_address(module, arch, registers.pc);
    return address % 8 ? NULL : frame_pointer_distance(module, arch, address, &distance);
}

static sp_error *read_jit_map(struct bytes text)
{
    SCOPED(perf_map_free) struct perf_map map = {0};
    SCOPED_FD fd = memfd_create("map", 0);
    size_t half = text.size / 2;
    if (write(fd, text.data, half) < 0)
        abort();
    TRY(perf_map_read(&map, fd, 1));
    if (pwrite(fd, text.data + half, text.size - half, (off_t)half) < 0)
        abort();
    TRY(perf_map_read(&map, fd, 2));
    jit_log_find(&map.log, text.size, 2, &(struct jit_match){0});
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    binary_set_up_process(); /* here, so that it comes after libFuzzer's signal handlers */
    if (!bytes_start_with((struct bytes){data, size}, ELFMAG)) {
        succeeded(read_jit_map((struct bytes){data, size}));
        return 0;
    }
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
    /* A crash that the module recovered from is still a finding. */
    for (enum module_part part = 0; part < PART_COUNT; part++)
        if (part_crash(module, part))
            abort();
    return 0;
}
