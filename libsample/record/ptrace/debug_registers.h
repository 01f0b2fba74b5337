/* A stopped thread's hardware breakpoints, through ptrace. Only x86-64 is supported. */
#pragma once

#include "libsample/base/common.h"

enum { BREAKPOINT_SLOTS = 4 };

/* A copy of what was written. All zeros after a fork or an exec. */
struct debug_registers {
    uint64_t addresses[BREAKPOINT_SLOTS];
    uint64_t control;
};

/* An address of 0 turns its slot off. Returns false, with errno set, if some slot was refused. */
bool debug_registers_set(uint32_t tid, struct debug_registers *registers,
                         const uint64_t wanted[BREAKPOINT_SLOTS]);
bool debug_registers_watch(const struct debug_registers *registers, uint64_t address);
