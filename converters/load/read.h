/*
 * Loads a profile in any supported format.
 *
 * read.c decompresses a gzipped input, detects the format from its first 64 KiB, runs that format's
 * converter (converters/import/), and validates the result. prefetch.h does this for a list of
 * files, reading ahead on other threads.
 */
#pragma once

#include "converters/import/converter.h"

#define FORMAT_NAMES                                                                      \
    "pprof|perf|gmon|gperftools|callgrind|perf-script|folded|jemalloc|pprof-text|massif|" \
    "cpuprofile|speedscope"

/* The result is validated. Errors name the input. */
MUST_USE sp_error *read_any_profile(const char *path, const struct read_options *options,
                                    sp_profile **profile);
/* The same for an open input: `bytes` contains its start, and `fd` supplies any remainder. */
MUST_USE sp_error *convert(struct conversion *conversion, sp_profile **profile);
