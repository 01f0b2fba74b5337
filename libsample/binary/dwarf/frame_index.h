/*
 * A fast path for frame_table.h. libdwarf parses a whole table before the first lookup; parsing and
 * lookups took half of the unwinding thread's time. This finds one FDE by binary search in
 * .eh_frame_hdr, and leaves anything unusual or damaged to libdwarf.
 */
#pragma once

#include "libsample/binary/arch/arch.h"
#include "libsample/binary/elf/elf_file.h"

/* A zeroed index finds nothing. */
struct frame_index {
    struct bytes pairs, entries;
    uint64_t address, entries_address;
};

struct frame_index frame_index_of(const struct elf_file *file);

/* On success, the rule equals that of frame_table_rule(). */
bool frame_index_rule(const struct frame_index *index, const struct arch *arch, uint64_t address,
                      struct unwind_rule *rule);
