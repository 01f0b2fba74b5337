/* The call tree's table, for front ends that choose the calls to list themselves. */
#pragma once

#include "report.h"

#include "libsample/analysis/report/outline.h"

struct tree_table {
    struct sheet *sheet;
    const struct stacks *stacks;
    bool is_inverted;
    id_vec indents; /* by depth */
};

void tree_table_begin(struct tree_table *table);
/* Add the calls in preorder. `folded` counts the callees that the reader can still unfold. */
MUST_USE sp_error *tree_table_add(struct tree_table *table, struct outline_row call, size_t folded);
void tree_table_end(struct tree_table *table);
void tree_table_free(struct tree_table *table);
