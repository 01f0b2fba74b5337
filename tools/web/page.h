/*
 * One self-contained HTML page, for a profile or a comparison. It needs no server.
 *
 * Whatever can be computed in advance is, by the code that sprep and spdiff run: reports.c fills
 * each metric's views, names.c the shortened names, and changes.c the
 * tested changes. The reader may also select any time range, labels or function, so layout.c
 * flattens the samples into tables, which tables.c encodes. write.c puts all that as JSON into
 * page.html, with the styles and scripts from assets.c. data.js documents the JSON.
 *
 * In the browser, all view state lives in the URL fragment (url_state.js). On each change, main.js
 * has model.js sum the selected samples, then redraws the affected panels. Only that filtering and
 * summing, with its sampling error, repeats libsample/analysis; the tests check it against sprep.
 */
#pragma once

#include "libsample/analysis/diff/changes.h"
#include "tools/views/report.h"

struct page_comparison {
    const struct comparison *comparison;
    const struct function_changes *changes;
    const struct sheet *conclusions;
    uint32_t cause; /* the function to start on, or NO_ID */
    const char *title;
};

/* Set either `view` or `diff`. */
struct page_request {
    const struct view *view;
    struct view_request first_view; /* of a profile */
    const struct page_comparison *diff;
    const struct view_options *options;
    const struct load_options *load;
    bool has_source;
    struct warnings *warnings; /* those of `view` or of the comparison; the page adds its own */
};

/* Also lists the embedded source files on standard error. */
MUST_USE sp_error *write_page(const struct page_request *request, const char *path);
