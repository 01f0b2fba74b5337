/*
 * Reports as data: the queries in this folder compute rows, and the tools format them.
 *
 * view_open() filters a profile, builds its stacks (select/stacks.h), and collects the warnings and
 * the title. A view borrows its profile; to change options, open another. Queries only read it:
 *
 * - accumulator.c sums samples by any key per frame; totals.c does so by row or line, for flat.c.
 * - edges.c builds the call graph, for callers.c.
 * - tree.c builds the call tree; outline.c prunes it, and traces.c lists its stacks.
 * - labels.c splits the total by a label, and info.c lists the metadata.
 *
 * Results refer to rows by index. Costs are ranked by magnitude, as a difference has negative ones.
 */
#pragma once

#include "libsample/analysis/quality/path_basis.h"
#include "libsample/analysis/select/filter.h"
#include "libsample/base/text.h"

struct view_options {
    struct stack_options stacks;
    struct filters filters;
};

struct view {
    struct stacks stacks;
    struct warnings warnings;
    int64_t runs;
    int64_t unfiltered_total;
    struct text title;
    path_limit_vec limits;
    struct view_options options;    /* their strings are borrowed */
    struct warnings input_warnings; /* from loading and filtering, whatever the metric */
    bool shares_stacks;
};

/* `view` must be zeroed, except for any warnings from loading the profile. */
MUST_USE sp_error *view_open(struct view *view, const sp_profile *profile,
                             const struct view_options *options);
/* The same view of another metric. It borrows the rows of `base`, and so opens much faster. */
MUST_USE sp_error *view_open_metric(struct view *view, const struct view *base, size_t metric);
void view_free(struct view *view);
