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

static sp_error *add_stack(struct traces *traces, const tree_vec *tree, uint32_t end)
{
    uint32_t *rows;
    size_t depth = 0;
    TRY(arena_array(&traces->arena, rows, tree->items[end].depth));
    for (uint32_t id = end; id; id = tree->items[id].parent)
        rows[depth++] = tree->items[id].row;
    return vec_push(&traces->stacks, (struct whole_stack){tree->items[end].self, rows, depth});
}

sp_error *traces_query(const struct stacks *stacks, struct random *random, size_t limit,
                       struct traces *traces)
{
    SCOPED_MEMORY tree_vec tree = {0};
    SCOPED_VEC(struct trace_end) ends = {0};

    TRY(tree_build(stacks, false, TREE_BY_NAME, &tree));
    /* Dividing by an exponential draw picks without replacement, in proportion to weight. */
    for (uint32_t id = 1; id < tree.count; id++)
        if (tree.items[id].self)
            TRY(vec_push(&ends, (struct trace_end){fabs((double)tree.items[id].self) /
                                                       (random ? -log(random_fraction(random)) : 1),
                                                   id}));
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
