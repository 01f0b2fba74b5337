/* A profile, or both sides of a comparison, as the tables that the page computes from. */
#pragma once

#include "labels.h"

#include "libsample/analysis/diff/comparison.h"
#include "libsample/analysis/report/prefix_tree.h"

struct page_frame {
    uint32_t function, file;
    int32_t line;
};

/* Samples with equal keys are summed. */
struct page_sample {
    uint32_t node, labels, run;
    uint32_t source; /* the original sample's index if there is a timeline, else 0 */
};

struct page_value {
    double sum, variance;
};

struct page_run {
    int side;
    int64_t count, length_us;
};

struct layout {
    const struct stacks *stacks;         /* of the profile, or of the new side's first */
    const struct comparison *comparison; /* or NULL */
    VEC(struct stacks) metrics;          /* only the totals are set; they own no memory */
    struct interner strings, frames, samples;
    struct page_labels labels;
    id_vec label_ids;              /* by the label set of the last profile */
    struct prefix_tree nodes;      /* of frames */
    VEC(struct page_value) values; /* by sample, then by metric */
    VEC(struct page_run) runs;
    bool has_times;
    moment_vec moments; /* `sample` indexes `samples` */
};

/* `layout` must be zeroed, except for `stacks` and `comparison`. */
MUST_USE sp_error *layout_build(struct layout *layout, struct warnings *warnings);
void layout_free(struct layout *layout);
