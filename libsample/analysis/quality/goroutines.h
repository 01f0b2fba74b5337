/* A goroutine that waits holds no thread, so no sample of a thread can show where it waits. */
#pragma once

#include "libsample/analysis/select/warnings.h"

/* Warns if much of a report on waiting time is threads of Go's scheduler that have no work. */
MUST_USE sp_error *warn_of_parked_goroutines(struct warnings *warnings,
                                             const struct stacks *stacks);
