/* A profile, or both sides of a comparison, as the tables that the page computes from. */
#pragma once

#include "page.h"

#include "libsample/analysis/diff/line_match.h"
#include "libsample/analysis/report/prefix_tree.h"

/* `line` is negated if it exists only in the base of a comparison. */
struct page_frame {
    uint32_t function, file;
    int32_t line;
};

/* Samples with equal keys are summed. */
struct page_sample {
    uint32_t node, thread, state, run;
    uint32_t source; /* the original sample's index if there is a timeline, else 0 */
};

struct page_value {
    double sum, variance;
};

struct page_thread {
    const char *name;
    int64_t tid;     /* 0 if threads are identified by name */
    double heaviest; /* the weight of the sample that supplied the name */
};

struct page_run {
    int side;
    int64_t count, length_us;
};

struct layout {
    const struct export *export;
    const struct comparison *comparison; /* or NULL */
    struct line_match lines;             /* set only for a comparison */
    VEC(struct stacks) metrics;          /* only the totals are set; they own no memory */
    struct interner strings, frames, samples, thread_keys;
    struct prefix_tree nodes;      /* of frames */
    VEC(struct page_value) values; /* by sample, then by metric */
    VEC(struct page_thread) threads;
    VEC(struct page_run) runs;
    bool has_times;
    moment_vec moments; /* `sample` indexes `samples` */
    struct arena arena;
};

/* `layout` must be zeroed, except for `export` and `comparison`. */
MUST_USE sp_error *layout_build(struct layout *layout);
/* Returns NO_ID if the thread has no samples. */
uint32_t layout_thread_of(const struct layout *layout, int64_t tid);
void layout_free(struct layout *layout);
