/* Reading a profile in any format that is known, told apart by content. */
#pragma once

#include "converters/import/converter.h"

#define FORMAT_NAMES "pprof|perf|gmon|gperftools|callgrind|perf-script|folded"

/* The result is validated. Errors name the input. */
MUST_USE sp_error *read_any_profile(const char *path, const struct read_options *options,
                                    sp_profile **profile);
/* The same for an input that is open: `bytes` has its start, and `fd` any rest. */
MUST_USE sp_error *convert(struct conversion *conversion, sp_profile **profile);
