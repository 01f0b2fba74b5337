/*
 * A unit's line table (DWARF 5, 6.2). It is decoded here because libdwarf 20210528 crashes on an
 * out-of-range directory index, starts a version 5 sequence in file 0 instead of file 1, and
 * allocates each row separately.
 */
#pragma once

#include "state.h"

MUST_USE sp_error *unit_read_lines(struct debug_info *info, struct unit *unit);
const struct line_row *unit_find_line(const struct unit *unit, uint64_t address);
MUST_USE sp_error *unit_file(struct debug_info *info, struct unit *unit, uint64_t number,
                             struct source_file *file);
