/*
 * Finds the startup code of processes and threads, such as _start, clone3 or runtime.main, which
 * would otherwise head every inclusive report. A startup function is not the user's own, calls the
 * user's outermost function, and has almost no cost in any other way.
 */
#pragma once

#include "libsample/analysis/select/stacks.h"

typedef VEC(bool) row_flags;

MUST_USE sp_error *startup_rows_find(const struct stacks *stacks, row_flags *is_startup);
