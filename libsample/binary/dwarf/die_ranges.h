/*
 * The address ranges of a DIE. Range lists and indexed addresses are decoded here (DWARF 5, 2.17
 * and 7.25), because libdwarf 20210528 misreads them in every split unit but the first.
 */
#pragma once

#include "state.h"

/* Appends the DIE's code ranges, each with `value`. */
MUST_USE sp_error *die_ranges(struct debug_info *info, const struct unit *unit, Dwarf_Die die,
                              uint64_t value, range_vec *ranges);
uint64_t die_low_pc(struct debug_info *info, const struct unit *unit, Dwarf_Die die);
