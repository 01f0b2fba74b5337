/* capstone, loaded on first use: linking it would add its relocations to every tool's start. */
#pragma once

#include "arch.h"

#include <capstone/capstone.h>

struct disassembler {
    void *library;
    csh handle;
    cs_insn *current; /* with details */
    __typeof__(cs_disasm_iter) *next;
    __typeof__(cs_free) *free;
    __typeof__(cs_close) *close;
};

#define SCOPED_DISASSEMBLER SCOPED(disassembler_close) struct disassembler

MUST_USE sp_error *disassembler_open(struct disassembler *disassembler, const struct arch *arch);
void disassembler_close(struct disassembler *disassembler);
/* Decodes into `current` and advances; false, without advancing, if the bytes are no instruction.
 */
bool disassembler_step(struct disassembler *disassembler, struct bytes *code, uint64_t *address);
/* Always advances: bytes that are no instruction come back as data. */
struct instruction disassembler_read(struct disassembler *disassembler, const struct arch *arch,
                                     struct bytes *code, uint64_t *address);
