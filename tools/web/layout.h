/* A profile, or both sides of a comparison, as the tables that the page computes from. */
#pragma once

#include "page.h"

#include "libsample/analysis/diff/line_match.h"
#include "libsample/analysis/report/prefix_tree.h"

/* A line that only the base of a comparison has is negative. */
struct page_frame {
    uint32_t function, file;
    int32_t line;
};

/* Samples with equal keys are summed. */
struct page_sample {
    uint32_t node, thread, state, run;
    uint32_t source; /* keeps apart those that have moments or weights of their own; else 0 */
};

struct page_value {
    double sum, variance;
};

struct page_thread {
    const char *name;
    int64_t tid;     /* 0 where threads go by their names */
    double heaviest; /* the sample that gave the name */
};

struct page_run {
    int side;
    int64_t count, length_us;
};

struct layout {
    const struct export *export;
    const struct comparison *comparison; /* or NULL */
    struct line_match lines;             /* of a comparison */
    VEC(struct stacks) metrics;          /* only their totals; there is nothing to free in them */
    struct interner strings, frames, samples, thread_keys;
    struct prefix_tree nodes;      /* of frames */
    VEC(struct page_value) values; /* by sample, then by metric */
    VEC(struct page_thread) threads;
    VEC(struct page_run) runs;
    bool has_times;
    moment_vec moments; /* of the page's samples */
    struct arena arena;
};

#define SCOPED_LAYOUT SCOPED(layout_free) struct layout

/* `layout` is all zeros, but for its first two members. */
MUST_USE sp_error *layout_build(struct layout *layout);
/* NO_ID if no sample is of that thread. */
uint32_t layout_thread_of(const struct layout *layout, int64_t tid);
void layout_free(struct layout *layout);
