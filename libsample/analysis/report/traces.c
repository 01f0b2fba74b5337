#include "traces.h"

#include "tree.h"

#include <math.h>

struct trace_end {
    double rank;
    uint32_t node;
};

static int compare_ends(const void *left, const void *right)
{
    const struct trace_end *a = left, *b = right;
    return 2 * COMPARE(b->rank, a->rank) + COMPARE(a->node, b->node);
}

static sp_error *add_stack(struct traces *traces, const struct chained_tree *tree, uint32_t id)
{
    const struct tree_node *end = &tree->nodes.items[id];
    struct chain path = path_to(tree, end);
    uint32_t *rows;
    TRY(arena_array(&traces->arena, rows, path.length));
    for (uint32_t i = 0; i < path.length; i++)
        rows[i] = path.rows[path.length - 1 - i];
    return vec_push(&traces->stacks, (struct whole_stack){end->self, rows, path.length});
}

sp_error *traces_query(const struct stacks *stacks, struct random *random, size_t limit,
                       struct traces *traces)
{
    SCOPED(chained_tree_free) struct chained_tree tree = {0};
    SCOPED_VEC(struct trace_end) ends = {0};
    TRY(chained_tree_build(stacks, false, TREE_BY_NAME, &tree));
    /* Dividing by an exponential variate gives weighted sampling without replacement. */
    for (uint32_t id = 1; id < tree.nodes.count; id++) {
        double size = fabs((double)tree.nodes.items[id].self);
        if (size > 0)
            TRY(vec_push(&ends, (struct trace_end){
                                    size / (random ? -log(random_fraction(random)) : 1), id}));
    }
    vec_sort(&ends, compare_ends);
    for (size_t i = 0; i < MIN(ends.count, limit); i++)
        TRY(add_stack(traces, &tree, ends.items[i].node));
    traces->unlisted = ends.count - traces->stacks.count;
    return NULL;
}

void traces_free(struct traces *traces)
{
    vec_free(&traces->stacks);
    arena_free(&traces->arena);
}
