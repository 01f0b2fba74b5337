#include "debug_registers.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/user.h>

enum { CONTROL_REGISTER = 7 };

/* A slot's other bits stay 0, which means an instruction. */
static uint64_t enable_bit(size_t slot)
{
    return UINT64_C(1) << 2 * slot;
}

static bool write_register(uint32_t tid, size_t number, uint64_t value, uint64_t *copy)
{
    if (value == *copy)
        return true;
#ifdef __x86_64__
    if (ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, u_debugreg) + number * sizeof value,
               value) != 0)
        return false;
    *copy = value;
    return true;
#else
    (void)tid, (void)number;
    errno = ENOSYS;
    return false;
#endif
}

bool debug_registers_set(uint32_t tid, struct debug_registers *registers,
                         const uint64_t wanted[BREAKPOINT_SLOTS])
{
    uint64_t control = 0;
    bool is_complete = true;
    for (size_t slot = 0; slot < BREAKPOINT_SLOTS; slot++)
        if (wanted[slot] && write_register(tid, slot, wanted[slot], &registers->addresses[slot]))
            control |= enable_bit(slot);
        else
            is_complete &= !wanted[slot];
    return write_register(tid, CONTROL_REGISTER, control, &registers->control) && is_complete;
}

bool debug_registers_watch(const struct debug_registers *registers, uint64_t address)
{
    for (size_t slot = 0; slot < BREAKPOINT_SLOTS; slot++)
        if (registers->control & enable_bit(slot) && registers->addresses[slot] == address)
            return true;
    return false;
}
