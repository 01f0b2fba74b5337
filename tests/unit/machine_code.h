/* Test input for code analysis: inline assembly, or this program's own code. */
#pragma once

#include "support.h"

#include "libsample/binary/module.h"

/* The bytes of some lines of the host's assembly. They are data, and never run. */
#define ASSEMBLED(text) ASSEMBLED_AS(text, __COUNTER__)
#define ASSEMBLED_AS(text, number) ASSEMBLED_BETWEEN(text, number)
#define ASSEMBLED_BETWEEN(text, number)                                                    \
    ({                                                                                     \
        __asm__(".pushsection .rodata\ncode_" #number ":" text "\nend_" #number ":\n"      \
                ".popsection");                                                            \
        extern const uint8_t code_##number[], end_##number[];                              \
        (struct bytes){code_##number, (uintptr_t)end_##number - (uintptr_t)code_##number}; \
    })

/* x86-64's registers, as DWARF numbers them. */
enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15, RIP };

struct module *own_module(void);
/* The ELF virtual address of one of this program's functions or variables. */
uint64_t own_address(const struct module *module, const void *pointer);
/*
 * As in "table cfa=r7+16 r6@-16 r16@-8". A register is at (@) or is (=) the CFA plus an offset, or
 * an expression in hexadecimal; "r3=r1" is in another register, and "r3=?" is lost.
 */
void expect_rule(const struct unwind_rule *rule, const char *expected, const char *subject);
