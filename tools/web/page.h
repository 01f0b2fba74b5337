/* One self-contained HTML page, for a profile or for a comparison. */
#pragma once

#include "converters/export/export.h"
#include "libsample/analysis/diff/comparison.h"

struct page_comparison {
    const struct comparison *comparison;
    bool inclusive;
    const char *findings; /* lines of text, to stand under the title */
};

MUST_USE sp_error *write_html(struct export *export, FILE *stream);
/* `export` describes the new side's first profile. */
MUST_USE sp_error *write_html_comparison(struct export *export,
                                         const struct page_comparison *changes, FILE *stream);
