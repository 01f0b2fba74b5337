#include "prefix_tree.h"

/* Adds a strand for the rest of `path`, from `depth` on. */
static sp_error *add_strand(struct prefix_tree *tree, uint32_t parent, const id_vec *path,
                            size_t depth)
{
    size_t first = tree->keys.count, length = path->count - depth;
    if (first + length >= INT32_MAX)
        return error_limit("the stacks have too many frames for a tree");
    TRY(vec_append(&tree->keys, path->items + depth, length));
    TRY(vec_push(&tree->strands, (struct strand){(uint32_t)first, (uint32_t)(first + length),
                                                 parent, (uint32_t)depth}));
    return int_map_put(&tree->strand_of_fork, id_pair(parent, path->items[depth]),
                       tree->strands.count - 1);
}

sp_error *prefix_tree_add(struct prefix_tree *tree, const id_vec *path, uint32_t *node)
{
    *node = NO_ID;
    for (size_t depth = 0; depth < path->count;) {
        uint32_t id = int_map_get(&tree->strand_of_fork, id_pair(*node, path->items[depth]));
        if (id == NO_ID) {
            TRY(add_strand(tree, *node, path, depth));
            *node = (uint32_t)tree->keys.count - 1;
            break;
        }
        uint32_t next = tree->strands.items[id].first, end = tree->strands.items[id].end;
        while (next < end && depth < path->count && tree->keys.items[next] == path->items[depth])
            next++, depth++;
        *node = next - 1;
    }
    return NULL;
}

uint32_t prefix_tree_strand_of(const struct prefix_tree *tree, uint32_t node)
{
    size_t low = 0, high = tree->strands.count - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (tree->strands.items[middle].end <= node)
            low = middle + 1;
        else
            high = middle;
    }
    return (uint32_t)low;
}

/* Sorts the forks of one strand in reverse preorder; preorder visits the deepest first. */
static int compare_forks(const void *left, const void *right, void *context)
{
    const struct strand *strands = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return 2 * COMPARE(strands[a].parent, strands[b].parent) + COMPARE(b, a);
}

sp_error *prefix_tree_preorder(const struct prefix_tree *tree, id_vec *strands)
{
    const struct strand *all = tree->strands.items;
    size_t count = tree->strands.count;
    SCOPED_MEMORY id_vec forks = {0};
    SCOPED_MEMORY id_vec first_fork = {0}; /* by strand, then for the root: index in `forks` */
    SCOPED_MEMORY id_vec pending = {0};
    for (uint32_t id = 0; id < count; id++)
        TRY(vec_push(&forks, id));
    vec_sort_with(&forks, compare_forks, all);
    uint32_t at = 0;
    for (size_t id = 0; id < count; id++) {
        TRY(vec_push(&first_fork, at));
        while (at < count && all[forks.items[at]].parent < all[id].end)
            at++;
    }
    TRY(vec_push(&first_fork, at));
    if (count)
        TRY(vec_append(&pending, forks.items + at, count - at));
    while (pending.count) {
        uint32_t id = pending.items[--pending.count];
        const uint32_t *own = &first_fork.items[id];
        TRY(vec_push(strands, id));
        TRY(vec_append(&pending, forks.items + own[0], own[1] - own[0]));
    }
    return NULL;
}

void prefix_tree_free(struct prefix_tree *tree)
{
    vec_free(&tree->keys);
    vec_free(&tree->strands);
    int_map_free(&tree->strand_of_fork);
}
