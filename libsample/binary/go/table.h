/*
 * The pclntab of Go 1.18 and later (runtime/symtab.go), from which the runtime prints its own
 * stacks. No linker flag strips it, so it serves where DWARF and symbols are missing.
 *
 * runtime_data.h locates the table. A lookup finds the function's record by binary search, then
 * decodes its pc-value tables for the file, line, inlined call and frame size. The struct
 * points into the ELF file, so use it under a guard.
 */
#pragma once

#include "libsample/binary/arch/arch.h"
#include "libsample/binary/symbols/source_frame.h"
#include "libsample/binary/symbols/symbols.h"

/* A zeroed table finds nothing. */
struct go_table {
    const struct elf_file *file;
    bool has_start_lines; /* Go 1.20 and later, which also changed runtime.inlinedCall */
    uint8_t instruction_size;
    uint32_t function_count;
    uint64_t text;          /* the base of function addresses */
    uint64_t function_data; /* the base of inline trees (gofunc); 0 if not found */
    struct bytes names, unit_files, file_names, values, functions;
    const char *problem; /* as the end of a sentence about the file */
};

struct go_table go_table_of(const struct elf_file *file);

MUST_USE sp_error *go_table_add_symbols(const struct go_table *table, struct symbols *symbols);
/* Appends an address's frames, innermost first. Their strings point into the file. */
MUST_USE sp_error *go_table_find(const struct go_table *table, uint64_t address,
                                 source_frame_vec *frames);
/* On success, the rule equals the one that Go's linker writes to .debug_frame. */
bool go_table_rule(const struct go_table *table, const struct arch *arch, uint64_t address,
                   struct unwind_rule *rule);
