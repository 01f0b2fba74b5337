/*
 * Finds the startup code of processes and threads, such as _start, clone3 or runtime.main, which
 * would otherwise head every inclusive report: a runtime's launcher, and the frames that call it.
 * Launchers are known by name, since in a stack they look like any library that calls back.
 */
#pragma once

#include "libsample/analysis/select/stacks.h"

typedef VEC(bool) row_flags;

MUST_USE sp_error *startup_rows_find(const struct stacks *stacks, row_flags *is_startup);
