/*
 * The table by which Go's runtime prints its own stacks (runtime/symtab.go), from Go 1.18 on. No
 * linker flag removes it. It points into its file, so use it under a guard.
 */
#pragma once

#include "libsample/binary/dwarf/debug_info.h"
#include "libsample/binary/symbols.h"
#include "libsample/binary/unwind_rule.h"

/* All zeros is a table that finds nothing. */
struct go_table {
    const struct elf_file *file;
    bool has_start_lines; /* from Go 1.20 on, which also changed the record of an inlined call */
    uint8_t instruction_size;
    uint32_t function_count;
    uint64_t text;          /* what the functions' addresses are counted from */
    uint64_t function_data; /* the same for their trees of inlined calls; 0 if it was not found */
    struct bytes names, unit_files, file_names, values, functions;
    const char *problem; /* as the end of a sentence about the file */
};

struct go_table go_table_of(const struct elf_file *file);

MUST_USE sp_error *go_table_add_symbols(const struct go_table *table, struct symbols *symbols);
/* Appends an address's frames, innermost first. Their strings lie in the file. */
MUST_USE sp_error *go_table_find(const struct go_table *table, uint64_t address,
                                 source_frame_vec *frames);
/* Where it is true, the rule is the one that Go's linker writes into .debug_frame. */
bool go_table_rule(const struct go_table *table, const struct arch *arch, uint64_t address,
                   struct unwind_rule *rule);
