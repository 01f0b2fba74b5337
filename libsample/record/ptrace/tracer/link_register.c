#include "link_register.h"

#include "libsample/record/os/procfs.h"

#include <sys/syscall.h>

enum { INSTRUCTION_SIZE = 4, MAX_INSTRUCTIONS = 64, MAX_JUMPS = 4, LINK = 30 };

/* An ldp, stp, ldr or str of 64-bit registers. */
static bool moves_link(uint32_t instruction, bool *loads)
{
    bool is_pair = (instruction & 0xfe000000) == 0xa8000000,
         is_single = (instruction & 0xfe800000) == 0xf8000000;
    *loads = instruction >> 22 & 1;
    return (is_pair && (instruction >> 10 & 31) == LINK) ||
           ((is_pair || is_single) && (instruction & 31) == LINK);
}

bool link_register_is_needed(uint32_t tid, uint64_t pc)
{
    const struct arch *arch = arch_host();
    if (arch->call_pushes_return_address)
        return false;
    uint8_t buffer[MAX_INSTRUCTIONS * INSTRUCTION_SIZE];
    struct cursor code = cursor_over(read_stack(tid, pc, buffer, sizeof buffer), false);
    for (size_t jumps = 0; code.left && jumps < MAX_JUMPS; pc += INSTRUCTION_SIZE) {
        struct bytes bytes = cursor_take(&code, INSTRUCTION_SIZE);
        struct cursor word = cursor_over(bytes, false);
        struct jump jump;
        bool loads;
        uint32_t instruction = cursor_u32(&word);
        if (moves_link(instruction, &loads))
            return !loads;
        if (code.failed || (instruction & 0xfffff000) == 0xd65f0000) /* ret */
            return true;
        if (arch->ends_in_call(bytes))
            return false;
        if (arch->read_jump(bytes, pc, &jump)) {
            jumps++;
            pc = jump.target - INSTRUCTION_SIZE;
            code = cursor_over(read_stack(tid, jump.target, buffer, sizeof buffer), false);
        }
    }
    return true;
}

bool link_register_may_stop(const struct system_call *call)
{
    static const long waits[] = {
        SYS_futex,      SYS_nanosleep,     SYS_clock_nanosleep, SYS_restart_syscall,
        SYS_ppoll,      SYS_pselect6,      SYS_epoll_pwait,     SYS_wait4,
        SYS_waitid,     SYS_rt_sigsuspend, SYS_rt_sigtimedwait, SYS_semop,
        SYS_semtimedop, SYS_flock,         SYS_fcntl,           SYS_accept,
        SYS_accept4,    SYS_read,          SYS_readv,
    };
    for (size_t i = 0; i < COUNT_OF(waits); i++)
        if (call->number == waits[i])
            return true;
    return false;
}

bool link_register_complete(const struct stopped *thread, struct registers *sampled)
{
    struct registers registers;
    if (!thread->in_call || !stopped_registers(thread, &registers))
        return false;
    registers.pc = thread->return_pc;
    struct wait_position position = wait_position_of(&registers);
    return wait_position_complete(&position, sampled);
}
