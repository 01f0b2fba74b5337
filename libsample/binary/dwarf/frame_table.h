/* Call-frame information: .eh_frame or .debug_frame. */
#pragma once

#include "libsample/binary/elf_file.h"
#include "libsample/binary/ranges.h"
#include "libsample/binary/unwind_rule.h"

struct frame_table;

/* *table stays NULL if the file has no such section. */
MUST_USE sp_error *frame_table_open(struct elf_file *file, const char *section,
                                    struct frame_table **table);
void frame_table_free(struct frame_table *table);
/* The first fault met in the table, or "". */
const char *frame_table_fault(const struct frame_table *table);

const range_vec *frame_table_functions(const struct frame_table *table);
/* The extent of the function around an address, or NULL. Safe beside frame_table_rule(). */
const struct range *frame_table_function(const struct frame_table *table, uint64_t address);
/* False if the table does not cover the address. */
bool frame_table_rule(struct frame_table *table, const struct arch *arch, uint64_t address,
                      struct unwind_rule *rule);
