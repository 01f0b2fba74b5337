/*
 * The names of the running kernel's own code, cached for this boot: the kernel takes a tenth of a
 * second to list them. Modules and BPF programs come and go, and are not in it.
 */
#pragma once

#include "cache.h"
#include "symbols.h"

/* It stays empty if it is not cached. */
void kernel_table_load(struct bytes boot_id, byte_vec *table);
/* Without a name if the table does not hold the address. */
struct symbol kernel_table_find(struct bytes table, uint64_t address);
/* From sorted symbols of the running kernel. */
MUST_USE sp_error *kernel_table_store(struct bytes boot_id, const struct symbols *symbols);
