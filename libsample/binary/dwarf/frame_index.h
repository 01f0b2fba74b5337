/*
 * A fast path beside frame_table.h. libdwarf reads a whole table before its first answer, and that
 * and its answers took half of the unwinding thread's time. This goes straight to one entry,
 * through the linker's .eh_frame_hdr, and leaves anything unusual or damaged to libdwarf.
 */
#pragma once

#include "libsample/binary/elf_file.h"
#include "libsample/binary/unwind_rule.h"

/* All zeros is an index that finds nothing. */
struct frame_index {
    struct bytes pairs, entries;
    uint64_t address, entries_address;
};

struct frame_index frame_index_of(const struct elf_file *file);

/* Where it is true, frame_table_rule() would give the same rule. */
bool frame_index_rule(const struct frame_index *index, const struct arch *arch, uint64_t address,
                      struct unwind_rule *rule);
