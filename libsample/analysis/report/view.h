/* What every query starts from. A view borrows its profile; for other options, open another. */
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
};

#define SCOPED_VIEW SCOPED(view_free) struct view

/* `view` is all zeros, but for any warnings that loading the profile gave. */
MUST_USE sp_error *view_open(struct view *view, const sp_profile *profile,
                             const struct view_options *options);
void view_free(struct view *view);
