/* Writing a profile in another tool's format. */
#pragma once

#include "libsample/analysis/source/sources.h"
#include "libsample/base/text.h"

#include <stdio.h>

struct export
{
    const struct stacks *stacks; /* for the metric that was asked for */
    const char *title;
    const char *filters; /* those that were applied, as the user gave them; may be "" */
    struct warnings *warnings;
    /* A warning as the user should read it; `text` may hold the result. */
    const char *(*word_warning)(struct text * text, const struct warning *warning);
    struct sources *sources;   /* NULL if no source may be embedded */
    string_vec embedded_files; /* a writer lists each file on disk that it has copied from */
};

MUST_USE sp_error *write_svg(struct export *export, FILE *stream);
MUST_USE sp_error *write_folded(struct export *export, FILE *stream);
MUST_USE sp_error *write_speedscope(struct export *export, FILE *stream);
MUST_USE sp_error *write_firefox(struct export *export, FILE *stream);
MUST_USE sp_error *write_callgrind(struct export *export, FILE *stream);
