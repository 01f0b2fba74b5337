#include "arch.h"

static const struct arch *const supported[] = {&arch_x86_64, &arch_aarch64};

const struct arch *arch_of_machine(uint16_t elf_machine)
{
    for (size_t i = 0; i < COUNT_OF(supported); i++)
        if (supported[i]->elf_machine == elf_machine)
            return supported[i];
    return NULL;
}

const struct arch *arch_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(supported); i++)
        if (equal(supported[i]->name, name))
            return supported[i];
    return NULL;
}

const struct arch *arch_host(void)
{
#if defined(__x86_64__)
    return &arch_x86_64;
#elif defined(__aarch64__)
    return &arch_aarch64;
#else
#error "libsample runs on x86-64 and AArch64"
#endif
}

void registers_from_perf(const struct arch *arch, uint64_t mask, struct cursor values,
                         struct registers *registers)
{
    uint64_t by_number[64] = {0};
    for (uint64_t rest = mask; rest; rest &= rest - 1)
        by_number[__builtin_ctzll(rest)] = cursor_u64(&values);
    registers->pc = by_number[arch->perf_pc];
    registers->known = 0;
    for (unsigned i = 0; i < arch->register_count; i++)
        if (mask >> arch->perf_of_dwarf[i] & 1)
            register_set(registers, i, by_number[arch->perf_of_dwarf[i]]);
}

struct registers registers_of_compat(const struct arch *compat, const struct registers *native)
{
    struct registers registers = {.pc = (uint32_t)native->pc, .is_compat = true};
    for (unsigned i = 0; i < compat->register_count; i++)
        if (register_known(native, compat->native_of_dwarf[i]))
            register_set(&registers, i, (uint32_t)native->values[compat->native_of_dwarf[i]]);
    return registers;
}
