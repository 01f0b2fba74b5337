/*
 * Finds function bounds by a linear sweep, in code that has neither symbols nor unwind tables. A
 * routine ends at a return or jump that none of its branches goes past.
 */
#pragma once

#include "ranges.h"

#include "libsample/binary/arch/arch.h"

struct routines {
    range_vec found, swept;
};

/* `code` is at address `start`, and ends at the next known function or the section's end. */
MUST_USE sp_error *routines_sweep(struct routines *routines, const struct arch *arch,
                                  struct bytes code, uint64_t start, bool starts_with_routine);
void routines_free(struct routines *routines);
