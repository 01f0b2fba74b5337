/*
 * LLVM's sample profile: for each function, a count for each position in its source, and a nested
 * profile for each call that was inlined. A position is a line's distance from the function's first
 * line, and a discriminator. The format is in LLVM's SampleProfReader.h.
 */
#pragma once

#include "libsample/base/hash.h"
#include "libsample/binary/symbols/source_frame.h"

#include <stdio.h>

struct sample_node;

/* All zeros is empty. The frames passed in are an instruction's, innermost first. */
struct sample_tree {
    struct interner keys, names;
    VEC(struct sample_node) nodes;
    const char *namesake; /* a name that two different functions have, or NULL */
};

void sample_tree_free(struct sample_tree *tree);
/* Says that the instruction ran `count` times. */
MUST_USE sp_error *sample_tree_add(struct sample_tree *tree, const source_frame_vec *frames,
                                   double count);
/* Says that it called `callee` that often. Call after adding all of the function's instructions. */
MUST_USE sp_error *sample_tree_add_calls(struct sample_tree *tree, const source_frame_vec *frames,
                                         const char *callee, double count);
/* Says that the outermost function was entered `count` times. */
MUST_USE sp_error *sample_tree_add_entries(struct sample_tree *tree, const source_frame_vec *frames,
                                           double count);
MUST_USE sp_error *sample_tree_print(struct sample_tree *tree, FILE *stream);
