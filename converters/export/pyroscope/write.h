/*
 * pprof that a Pyroscope server accepts with its default limits. It has one metric, and functions
 * without lines or addresses. It has no labels, each of whose values would become a series. If it
 * is still too large, the smallest calls are folded into a callee named FRAME_SMALL_CALLS.
 */
#pragma once

#include "libsample/analysis/select/stacks.h"
#include "libsample/analysis/select/warnings.h"

#define FRAME_SMALL_CALLS "[small calls]"

MUST_USE sp_error *write_pyroscope(const struct stacks *stacks, int64_t written_ns,
                                   struct warnings *warnings, const char *path);
