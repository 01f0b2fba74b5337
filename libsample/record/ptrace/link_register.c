#include "link_register.h"

#include "libsample/record/procfs.h"

enum { INSTRUCTION_SIZE = 4, MOST_INSTRUCTIONS = 64, MOST_JUMPS = 4, LINK = 30 };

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
    uint8_t room[MOST_INSTRUCTIONS * INSTRUCTION_SIZE];
    struct cursor code = cursor_over(read_stack(tid, pc, room, sizeof room), false);
    for (size_t jumps = 0; code.left && jumps < MOST_JUMPS; pc += INSTRUCTION_SIZE) {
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
            code = cursor_over(read_stack(tid, jump.target, room, sizeof room), false);
        }
    }
    return true;
}
