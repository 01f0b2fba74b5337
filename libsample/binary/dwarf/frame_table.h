/* Call-frame information (CFI) from .eh_frame or .debug_frame, read by libdwarf. */
#pragma once

#include "libsample/binary/arch/arch.h"
#include "libsample/binary/elf/elf_file.h"
#include "libsample/binary/symbols/ranges.h"

struct frame_table;

/* The file must have the section. */
MUST_USE sp_error *frame_table_open(struct elf_file *file, const char *section,
                                    struct frame_table **table);
void frame_table_free(struct frame_table *table);
/* The first error found in the table, or "". */
const char *frame_table_error(const struct frame_table *table);

const range_vec *frame_table_functions(const struct frame_table *table);
/* The range of the FDE that covers an address, or NULL. May run during frame_table_rule(). */
const struct range *frame_table_function(const struct frame_table *table, uint64_t address);
/* False if the table does not cover the address. */
bool frame_table_rule(struct frame_table *table, const struct arch *arch, uint64_t address,
                      struct unwind_rule *rule);
