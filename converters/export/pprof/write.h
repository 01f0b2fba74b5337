/* A view or a comparison as a profile for other tools. */
#pragma once

#include "libsample/analysis/diff/comparison.h"

/*
 * A profile store gets pprof's own fields alone, and no source code. A profile without a time is
 * taken to have ended at `written_ns`.
 */
MUST_USE sp_error *write_pprof(const struct stacks *stacks, bool no_inlines, int64_t written_ns,
                               const char *path);
/* As pprof -diff_base makes one: the base's samples are negative, and labelled. */
MUST_USE sp_error *write_pprof_comparison(const struct comparison *comparison,
                                          const string_vec *comments, const char *path);
