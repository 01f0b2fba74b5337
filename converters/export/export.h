/*
 * Exporters: each folder writes a view (one metric, already filtered) in another tool's format.
 *
 * folded/, svg/ and callgrind/ write aggregated cost. speedscope/ and firefox/ replay each thread's
 * samples in time order. pprof/ writes a profile to a path, so it has its own header.
 *
 * Names from a profile are untrusted, and every writer escapes them. A writer adds a warning when
 * its format loses information. The caller checks the stream for write errors.
 */
#pragma once

#include "libsample/analysis/select/warnings.h"
#include "libsample/base/text.h"
#include "libsample/profile/unit_scale.h"

#include <stdio.h>

struct export
{
    const struct stacks *stacks; /* of the requested metric */
    const char *title;
    struct warnings *warnings;
    /* Formats a warning for the user, possibly in `text`. */
    const char *(*format_warning)(struct text * text, const struct warning *warning);
};

/* For formats whose values may have a fraction. */
static inline void put_weight(const struct export *export, int64_t value, FILE *stream)
{
    if (equal(export->stacks->type.unit, UNIT_MILLIONTHS))
        fprintf(stream, "%.6Lf", (long double)value / MILLIONTHS);
    else
        fprintf(stream, "%" PRId64, value);
}

MUST_USE sp_error *write_svg(struct export *export, FILE *stream);
MUST_USE sp_error *write_folded(struct export *export, FILE *stream);
MUST_USE sp_error *write_speedscope(struct export *export, FILE *stream);
MUST_USE sp_error *write_firefox(struct export *export, FILE *stream);
MUST_USE sp_error *write_callgrind(struct export *export, FILE *stream);
