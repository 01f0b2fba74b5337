/* The interface that each processor implements. Registers are identified by DWARF number. */
#pragma once

#include "libsample/base/cursor.h"

enum { MAX_REGISTERS = 33, WORD_SIZE = 8 };

struct registers {
    uint64_t pc;
    uint64_t known; /* a bit for each entry of `values` */
    uint64_t values[MAX_REGISTERS];
    bool is_compat; /* the thread runs 32-bit code; a sample still uses the 64-bit numbering */
};

static inline size_t register_size(const struct registers *registers)
{
    return registers->is_compat ? sizeof(uint32_t) : sizeof(uint64_t);
}

static inline void register_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= UINT64_C(1) << number;
}

static inline bool register_known(const struct registers *registers, uint64_t number)
{
    return number < MAX_REGISTERS && registers->known >> number & 1;
}

/*
 * A frame at one instruction, as read from the function's code. Distances are in bytes below the
 * CFA, the stack pointer before the call:
 *
 *     CFA ->  the caller's frame
 *             return address
 *             the caller's frame pointer   <- saved_fp_below, and fp_below once fp points here
 *             ...
 *     sp  ->                               <- sp_below
 */
struct frame_shape {
    int32_t sp_below;       /* 0 if it is not fixed, as after alloca */
    int32_t fp_below;       /* 0 if the function has no frame pointer here */
    int32_t saved_fp_below; /* 0 if the caller's is not on the stack */
    bool fp_overwritten;
};

struct instruction {
    uint64_t address;
    uint32_t size;
    uint64_t target; /* of a direct call or jump, or 0 */
    char text[200];
};

/* A possible jump, recognized without decoding the surrounding instructions. */
struct jump {
    uint64_t address;
    uint64_t target; /* 0 if it is indirect */
};

struct disassembler;
struct effect;
struct unwind_rule;

struct arch {
    const char *name; /* as uname(1) prints it */
    uint16_t elf_machine;
    uint8_t register_count;
    uint8_t described_registers; /* columns that CFI may use; libdwarf's time grows with this */
    uint8_t sp, fp, return_column;
    uint8_t word_size;
    bool call_pushes_return_address;
    uint64_t code_address_mask; /* strips pointer authentication bits */

    /* The 32-bit instruction set that the processor also runs, if its stacks can be unwound. */
    const struct arch *compat;
    uint8_t native_of_dwarf[MAX_REGISTERS]; /* of such a set: each register's 64-bit number */

    /* In perf's numbering: the registers to sample, the pc, and each DWARF register. */
    uint64_t perf_mask;
    uint8_t perf_pc;
    uint8_t perf_of_dwarf[MAX_REGISTERS];

    int capstone_arch, capstone_mode;

    /* The GOT slot that a PLT stub jumps through, or 0. */
    uint64_t (*plt_slot)(struct bytes stub, uint64_t address);
    /* Whether `code`, the bytes before some address, ends in a call. */
    bool (*ends_in_call)(struct bytes code);
    /* The target of a direct call at the end of `code`, which is at address `end`; or 0. */
    uint64_t (*call_target)(struct bytes code, uint64_t end);
    /* Whether `code` starts with a jump that could be a tail call. */
    bool (*read_jump)(struct bytes code, uint64_t address, struct jump *jump);
    /* NULL if unwinding by code analysis is unsupported. */
    struct effect (*read_effect)(struct disassembler *, struct bytes code, uint64_t address);
    /* Like read_effect, but only the size and the flow of control need be right. */
    struct effect (*read_flow)(struct disassembler *, struct bytes code, uint64_t address);
    /* False if the code cannot be analysed. NULL if unsupported. */
    bool (*read_frame_shape)(struct bytes function, uint64_t offset, struct frame_shape *shape);
    /* Fills the rule if `code` is the sigreturn trampoline. NULL if CFI covers that. */
    bool (*signal_frame_rule)(struct bytes code, struct unwind_rule *rule);
};

extern const struct arch arch_x86_64, arch_aarch64;
