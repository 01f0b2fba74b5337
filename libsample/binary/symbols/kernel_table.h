/*
 * The symbols of the running kernel's text, cached per boot because reading /proc/kallsyms takes a
 * tenth of a second. Modules and BPF programs are excluded, since they can be unloaded.
 */
#pragma once

#include "symbols.h"

/* `table` stays empty on a cache miss. */
void kernel_table_load(struct bytes boot_id, byte_vec *table);
/* The symbol's name is NULL if the table does not cover the address. */
struct symbol kernel_table_find(struct bytes table, uint64_t address);
/* `symbols` must be sorted. */
MUST_USE sp_error *kernel_table_store(struct bytes boot_id, const struct symbols *symbols);
