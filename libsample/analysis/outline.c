#include "outline.h"

#include "tree.h"

#include <math.h>

#define SMALLEST_SHARE 0.005

static int compare_descending(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)b, *(const int64_t *)a);
}

/* The least total that a node needs for about `limit` of them to be shown. */
static sp_error *find_threshold(const struct stacks *stacks, struct outline_request request,
                                const tree_vec *tree, int64_t *threshold)
{
    SCOPED_VEC(int64_t) totals = {0};

    *threshold = request.is_overview ? (int64_t)(SMALLEST_SHARE * fabs(stacks->whole)) : 0;
    /* In an overview a chain of single calls counts once, or a deep program's trunk would be all
     * there is. */
    for (size_t i = 1; i < tree->count; i++)
        if (!request.is_overview || !tree->items[i].parent ||
            tree->items[i].total < tree->items[tree->items[i].parent].total / 10 * 9)
            TRY(vec_push(&totals, llabs(tree->items[i].total)));
    vec_sort(&totals, compare_descending);
    size_t limit = request.is_overview ? MAX(request.limit / 3, 1) : request.limit;
    if (limit < totals.count)
        *threshold = MAX(*threshold, totals.items[limit - 1]);
    return NULL;
}

sp_error *outline_query(const struct stacks *stacks, struct outline_request request,
                        struct outline *outline)
{
    SCOPED_MEMORY tree_vec tree = {0};
    TRY(tree_build(stacks, request.inverted, TREE_BY_COST, &tree));
    TRY(find_threshold(stacks, request, &tree, &outline->threshold));
    for (uint32_t id = tree_next(&tree, 0, true); id;) {
        const struct tree_node *node = &tree.items[id];
        uint32_t second = tree.items[tree.items[node->parent].first_child].next_sibling;
        bool is_listed = llabs(node->total) >= outline->threshold,
             is_branch =
                 node->parent && second && llabs(tree.items[second].total) >= outline->threshold;
        if (is_listed)
            TRY(vec_push(&outline->rows, (struct outline_row){node->row, node->depth - 1,
                                                              node->self, node->total, is_branch}));
        outline->is_pruned |= !is_listed;
        id = tree_next(&tree, id, is_listed);
    }
    return NULL;
}

void outline_free(struct outline *outline)
{
    vec_free(&outline->rows);
}
