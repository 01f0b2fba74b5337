/* Writes a view or a comparison as standard pprof, for other tools. */
#pragma once

#include "libsample/analysis/diff/comparison.h"

enum { PYROSCOPE_MAX_SAMPLES = 16000 }; /* by default */

/* The header of an export. A profile with no start time is assumed to have ended at `written_ns`.
 */
MUST_USE sp_error *pprof_header_of(const struct stacks *stacks, int64_t written_ns,
                                   sp_header *header);
/* Writes only pprof's standard fields, without source code. */
MUST_USE sp_error *write_pprof(const struct stacks *stacks, bool no_inlines, int64_t written_ns,
                               const char *path);
/* Follows pprof -diff_base: the base's samples are negated and labelled. */
MUST_USE sp_error *write_pprof_comparison(const struct comparison *comparison,
                                          const string_vec *comments, const char *path);
