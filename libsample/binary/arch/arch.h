/*
 * Everything that depends on the instruction set. No other folder of binary/ or unwind/ decodes
 * instructions, and all processors are compiled in, so a recording can be converted on any host.
 *
 *   processor.h             struct arch: a processor's register numbers and decoding hooks
 *   x86_64.c, aarch64.c     its two instances, which arch.c looks up
 *   unwind_rule.h           the form in which tables and code analysis describe a frame
 *   disassembler.h          capstone, for listings and for code analysis
 *   effect.h                an instruction's effect on registers and control flow
 */
#pragma once

#include "unwind_rule.h"

/* NULL for a processor whose stacks cannot be unwound. */
const struct arch *arch_of_machine(uint16_t elf_machine);
const struct arch *arch_named(const char *name);
const struct arch *arch_host(void);

/* Decodes a PERF_SAMPLE_REGS_USER block. */
void registers_from_perf(const struct arch *arch, uint64_t mask, struct cursor values,
                         struct registers *registers);
/* Renumbers a 64-bit processor's registers for its 32-bit instruction set. */
struct registers registers_of_compat(const struct arch *compat, const struct registers *native);
