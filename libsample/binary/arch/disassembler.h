/* capstone, loaded on first use: linking it would add its relocations to every tool's start-up. */
#pragma once

#include "processor.h"

#include <capstone/capstone.h>

struct disassembler {
    void *library;
    csh handle;
    cs_insn *current; /* with details */
    __typeof__(cs_disasm_iter) *next;
    __typeof__(cs_free) *free;
    __typeof__(cs_close) *close;
};

MUST_USE sp_error *disassembler_open(struct disassembler *disassembler, const struct arch *arch);
void disassembler_close(struct disassembler *disassembler);
/* Decodes into `current` and advances. False, without advancing, for an invalid instruction. */
bool disassembler_step(struct disassembler *disassembler, struct bytes *code, uint64_t *address);
/* Always advances. Invalid bytes are returned as data. */
struct instruction disassembler_read(struct disassembler *disassembler, const struct arch *arch,
                                     struct bytes *code, uint64_t *address);
