/*
 * The tree of a detailed snapshot, in preorder: "nCHILDREN: BYTES 0xADDRESS: NAME (PLACE)". It is
 * inverted: the root is the allocator, and a node's children are its callers.
 */
#pragma once

#include "converters/import/text_lines.h"

struct tree_stack {
    const sp_location_id *frames; /* innermost first */
    size_t depth;
    int64_t bytes;
    bool is_truncated;
};

typedef VEC(struct tree_stack) tree_stack_vec;

struct tree_reader {
    struct text_lines *lines;
    sp_profile *profile;
    const sp_limits *limits;
    size_t depth_limit; /* massif keeps no more frames than this */
    struct arena arena; /* of the stacks' frames */
};

/* Takes the tree that begins at the next line, and appends its stacks. */
MUST_USE sp_error *read_massif_tree(struct tree_reader *reader, tree_stack_vec *stacks);
