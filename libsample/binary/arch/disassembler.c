#include "disassembler.h"

#include "libsample/base/text.h"

#include <dlfcn.h>
#include <elf.h>
#include <stdio.h>

#define STRINGIFY(x) #x
#define SONAME_OF(major) "libcapstone.so." STRINGIFY(major)
#define LOAD(library, name) ((__typeof__(name) *)dlsym(library, #name))

sp_error *disassembler_open(struct disassembler *disassembler, const struct arch *arch)
{
    void *library = dlopen(SONAME_OF(CS_API_MAJOR), RTLD_LAZY | RTLD_NODELETE);
    if (!library)
        return sp_error_new(SP_ERROR_SYSTEM, "cannot disassemble: %s", dlerror());
    *disassembler = (struct disassembler){.library = library,
                                          .next = LOAD(library, cs_disasm_iter),
                                          .free = LOAD(library, cs_free),
                                          .close = LOAD(library, cs_close)};
    if (LOAD(library, cs_open)((cs_arch)arch->capstone_arch, (cs_mode)arch->capstone_mode,
                               &disassembler->handle) != CS_ERR_OK)
        return sp_error_new(SP_ERROR_SYSTEM, "this capstone cannot disassemble %s", arch->name);
    LOAD(library, cs_option)(disassembler->handle, CS_OPT_DETAIL, CS_OPT_ON);
    return allocated(disassembler->current = LOAD(library, cs_malloc)(disassembler->handle));
}

void disassembler_close(struct disassembler *disassembler)
{
    if (disassembler->current)
        disassembler->free(disassembler->current, 1);
    if (disassembler->handle)
        disassembler->close(&disassembler->handle);
    if (disassembler->library)
        dlclose(disassembler->library);
}

bool disassembler_step(struct disassembler *disassembler, struct bytes *code, uint64_t *address)
{
    return disassembler->next(disassembler->handle, &code->data, &code->size, address,
                              disassembler->current);
}

/* A direct branch ends in its target, as "0x1234" or "#0x1234". */
static uint64_t branch_target(const cs_insn *decoded)
{
    bool branches = false;
    for (size_t i = 0; i < decoded->detail->groups_count; i++) {
        uint8_t group = decoded->detail->groups[i];
        branches |= group == CS_GRP_JUMP || group == CS_GRP_CALL || group == CS_GRP_BRANCH_RELATIVE;
    }
    const char *last = strrchr(decoded->op_str, ' ');
    last = last ? last + 1 : decoded->op_str;
    last += *last == '#';
    if (!branches || !starts_with(last, "0x"))
        return 0;
    last += 2;
    uint64_t target;
    return parse_hex(&last, &target) && !*last ? target : 0;
}

struct instruction disassembler_read(struct disassembler *disassembler, const struct arch *arch,
                                     struct bytes *code, uint64_t *address)
{
    struct instruction instruction = {.address = *address};
    const cs_insn *decoded = disassembler->current;
    if (disassembler_step(disassembler, code, address)) {
        instruction.size = decoded->size;
        instruction.target = branch_target(decoded);
        snprintf(instruction.text, sizeof instruction.text, *decoded->op_str ? "%-7s %s" : "%s",
                 decoded->mnemonic, decoded->op_str);
        return instruction;
    }
    instruction.size = (uint32_t)MIN(code->size, (size_t)(arch->elf_machine == EM_X86_64 ? 1 : 4));
    char digits[9];
    format_hex(digits, code->data, instruction.size);
    snprintf(instruction.text, sizeof instruction.text, "(not decoded: %s)", digits);
    *code = (struct bytes){code->data + instruction.size, code->size - instruction.size};
    *address += instruction.size;
    return instruction;
}
