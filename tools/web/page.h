/*
 * One self-contained HTML page, for a profile or a comparison. It needs no server.
 *
 * layout.c flattens the samples into tables, tables.c encodes the large ones, and write.c embeds
 * them as JSON in page.html, with the styles and scripts from assets.c. data.js documents the JSON.
 *
 * In the browser, all view state lives in the URL fragment (url_state.js). On each change, main.js
 * has model.js aggregate the selected samples, then redraws the affected panels. The user may
 * select any thread or time range, so the scripts repeat parts of libsample/analysis; the browser
 * tests check their results against sprep and spdiff.
 */
#pragma once

#include "converters/export/export.h"
#include "libsample/analysis/diff/comparison.h"

struct page_comparison {
    const struct comparison *comparison;
    bool inclusive;
    const char *findings; /* lines of text shown below the title */
};

MUST_USE sp_error *write_html(struct export *export, FILE *stream);
/* `export` describes the new side's first profile. */
MUST_USE sp_error *write_html_comparison(struct export *export,
                                         const struct page_comparison *changes, FILE *stream);
