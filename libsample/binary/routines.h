/*
 * Where routines start and end in code that neither symbols nor unwind tables describe. One ends
 * at a return or a jump that none of its branches passes.
 */
#pragma once

#include "arch/arch.h"
#include "ranges.h"

/* All zeros is none. */
struct routines {
    range_vec found, swept;
};

/* `code` lies at `start`, and ends where something else is known to begin. */
MUST_USE sp_error *routines_sweep(struct routines *routines, const struct arch *arch,
                                  struct bytes code, uint64_t start, bool starts_with_routine);
void routines_free(struct routines *routines);
