#include "outline.h"

#include <math.h>

#define MIN_OVERVIEW_SHARE 0.005 /* smaller branches would only clutter an overview */
enum { ROWS_PER_FORK = 3 };      /* the part of an overview's limit that each fork is allowed */

struct equal_calls {
    int64_t size;
    size_t count;
};

static int compare_descending(const void *left, const void *right)
{
    const struct equal_calls *a = left, *b = right;
    return COMPARE(b->size, a->size);
}

/* An overview does not count a call that has at least 90% of its caller's size, so only the first
 * call of a chain can count. Otherwise a deep program's trunk would use up the limit. */
static size_t count_calls(struct outline_request request, const struct chained_tree *tree,
                          const struct tree_node *node)
{
    if (!request.is_overview)
        return chain_of(tree, node).length;
    return !node->parent || node->size < floor(tree->nodes.items[node->parent].size / 10) * 9;
}

/* The minimum total at which about `limit` calls are shown. */
static sp_error *find_threshold(const struct stacks *stacks, struct outline_request request,
                                const struct chained_tree *tree, int64_t *threshold)
{
    SCOPED_VEC(struct equal_calls) totals = {0};
    size_t count = 0;
    *threshold =
        request.is_overview ? (int64_t)(MIN_OVERVIEW_SHARE * fabs(stacks->denominator)) : 0;
    for (size_t i = 1; i < tree->nodes.count; i++) {
        const struct tree_node *node = &tree->nodes.items[i];
        struct equal_calls calls = {llabs(node->total), count_calls(request, tree, node)};
        count += calls.count;
        if (calls.count)
            TRY(vec_push(&totals, calls));
    }
    size_t limit = request.is_overview ? MAX(request.limit / ROWS_PER_FORK, 1) : request.limit;
    if (limit >= count)
        return NULL;
    vec_sort(&totals, compare_descending);
    vec_each (calls, &totals) {
        if (calls->count >= limit) {
            *threshold = MAX(*threshold, calls->size);
            break;
        }
        limit -= calls->count;
    }
    return NULL;
}

sp_error *outline_query(const struct stacks *stacks, struct outline_request request,
                        struct outline *outline)
{
    struct chained_tree *tree = &outline->tree;
    TRY(chained_tree_build(stacks, request.inverted, TREE_BY_COST, tree));
    TRY(find_threshold(stacks, request, tree, &outline->threshold));
    const struct tree_node *nodes = tree->nodes.items;
    for (uint32_t id = tree_next(&tree->nodes, 0, true); id;) {
        const struct tree_node *node = &nodes[id];
        uint32_t second = nodes[nodes[node->parent].first_child].next_sibling;
        bool is_listed = llabs(node->total) >= outline->threshold,
             is_branch = node->parent && second && llabs(nodes[second].total) >= outline->threshold;
        if (is_listed)
            TRY(vec_push(&outline->chains, (struct outline_chain){chain_of(tree, node), node->self,
                                                                  node->total, is_branch}));
        outline->is_pruned |= !is_listed;
        id = tree_next(&tree->nodes, id, is_listed);
    }
    return NULL;
}

void outline_free(struct outline *outline)
{
    chained_tree_free(&outline->tree);
    vec_free(&outline->chains);
}
