/*
 * libdwarf reaches a unit only by opening all earlier ones, and the C library has thousands. So the
 * first units needed are located through .debug_aranges, and each is opened in its own session.
 */
#pragma once

#include "state.h"

/* Reads .debug_aranges, if this fast path applies to the file. */
MUST_USE sp_error *single_units_list(struct debug_info *info);
/* *unit stays NULL if the lookup requires opening all units. */
MUST_USE sp_error *single_unit_at(struct debug_info *info, uint64_t address, struct unit **unit);
