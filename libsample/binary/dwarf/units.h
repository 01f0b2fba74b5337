/* The list of a file's units, and references between DIEs. */
#pragma once

#include "state.h"

/* Opens a session on the given range of .debug_info, and reads the units in it. */
MUST_USE sp_error *debug_file_open(struct debug_file *file, uint64_t offset, uint64_t size);
MUST_USE sp_error *open_all_units(struct debug_info *info);
/* Appends the unit's code ranges, each with `value`. Required before any lookup in the unit. */
MUST_USE sp_error *unit_read_ranges(struct debug_info *info, struct unit *unit, uint64_t value,
                                    range_vec *ranges);
MUST_USE sp_error *debug_file_read_units(struct debug_file *file);
void debug_file_close(struct debug_file *file);
const char *die_string(struct debug_info *info, const struct unit *unit, Dwarf_Die die,
                       Dwarf_Half name);
struct die_ref die_reference(struct debug_info *info, struct unit *unit, Dwarf_Die die,
                             Dwarf_Half name);
