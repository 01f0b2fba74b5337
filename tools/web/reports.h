/* The views that a page includes, filled for each metric exactly as for sprep. */
#pragma once

#include "page.h"

#define REQUESTED_VIEW "requested" /* the key of a view with arguments from the command line */

struct page_report {
    const char *key;
    size_t metric;
    bool is_live; /* the page sums the rows itself, and takes only the sentences */
    struct report report;
    struct sources sources;
    struct warnings warnings;
    sp_error *error; /* why the view does not apply */
};

struct page_reports {
    VEC(struct view) views; /* by metric */
    VEC(struct page_report) list;
    size_t next; /* to fill */
};

/* Fails only for lack of memory, or if the view that the page opens on does. */
MUST_USE sp_error *reports_fill(struct page_reports *reports, const struct page_request *request,
                                const struct source_paths *paths);
void reports_free(struct page_reports *reports);
