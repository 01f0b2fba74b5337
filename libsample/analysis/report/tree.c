/* The tree is built by partitioning each node's samples by their next row, without hashing. */
#include "tree.h"

/* The rows of a sample that are not yet in the tree. */
struct path {
    uint32_t next, end; /* in the builder's `rows` */
    int64_t value;
};

/* A node whose children are not yet built, and its range of paths. */
struct branch {
    uint32_t node, row, first, count;
    int64_t total;
};

struct builder {
    const struct stacks *stacks;
    enum tree_order order;
    tree_vec *tree;
    id_vec rows;
    VEC(struct path) paths, scratch;
    VEC(struct branch) pending;
    id_vec branch_of_row; /* among the children of the node that is being split */
};

static void builder_free(struct builder *builder)
{
    vec_free(&builder->rows);
    vec_free(&builder->paths);
    vec_free(&builder->scratch);
    vec_free(&builder->pending);
    vec_free(&builder->branch_of_row);
}

static int compare_siblings(const void *left, const void *right, void *context)
{
    const struct builder *builder = context;
    const struct branch *a = left, *b = right;
    const struct row *rows = builder->stacks->rows.items;
    int order = builder->order == TREE_BY_NAME ? 0 : COMPARE(llabs(b->total), llabs(a->total));
    order = order ? order : strcmp(rows[a->row].name, rows[b->row].name);
    return order ? order : COMPARE(a->row, b->row);
}

static sp_error *list_paths(struct builder *builder, bool inverted)
{
    const struct stacks *stacks = builder->stacks;
    SCOPED_MEMORY id_vec frames = {0};
    for (size_t i = 0; i < stacks->sample_count; i++) {
        sp_sample sample = stacks_sample(stacks, i);
        size_t first = builder->rows.count;
        if (!sample.values[stacks->metric])
            continue;
        TRY(stacks_expand(stacks, &sample, &frames));
        if (first + frames.count >= NO_ID)
            return error_limit("the stacks have too many frames for a tree");
        TRY(vec_reserve(&builder->rows, first + frames.count));
        builder->rows.count += frames.count;
        for (size_t at = 0; at < frames.count; at++)
            builder->rows.items[first + at] =
                stacks->frames.items[frames.items[inverted ? at : frames.count - 1 - at]].row;
        TRY(vec_push(&builder->paths, (struct path){(uint32_t)first, (uint32_t)builder->rows.count,
                                                    sample.values[stacks->metric]}));
    }
    return vec_extend_to(&builder->scratch, builder->paths.count);
}

/* Adds a branch for each distinct next row, and charges paths that end here to the parent. */
static sp_error *find_branches(struct builder *builder, struct branch parent)
{
    for (uint32_t i = parent.first; i < parent.first + parent.count; i++) {
        const struct path *path = &builder->paths.items[i];
        if (path->next == path->end) {
            builder->tree->items[parent.node].self += path->value;
            continue;
        }
        uint32_t row = builder->rows.items[path->next], *id = &builder->branch_of_row.items[row];
        if (*id == NO_ID) {
            *id = (uint32_t)builder->pending.count;
            TRY(vec_push(&builder->pending, (struct branch){.row = row}));
        }
        builder->pending.items[*id].count++;
        builder->pending.items[*id].total += path->value;
    }
    return NULL;
}

/* Advances each path by one row, and groups the paths by branch. */
static void partition_paths(struct builder *builder, struct branch parent, size_t first_branch)
{
    struct branch *branches = builder->pending.items;
    uint32_t end = parent.first;
    for (size_t id = first_branch; id < builder->pending.count; id++)
        branches[id].first = end += branches[id].count;
    for (uint32_t i = parent.first; i < parent.first + parent.count; i++) {
        struct path path = builder->paths.items[i];
        if (path.next == path.end)
            continue;
        struct branch *branch =
            &branches[builder->branch_of_row.items[builder->rows.items[path.next++]]];
        builder->scratch.items[--branch->first] = path;
    }
    memcpy(builder->paths.items + parent.first, builder->scratch.items + parent.first,
           (end - parent.first) * sizeof *builder->paths.items);
}

/* The length of the common prefix of a branch's paths. */
static uint32_t shared_length(const struct builder *builder, struct branch branch)
{
    if (!branch.count)
        return 0;
    const struct path *paths = builder->paths.items + branch.first;
    const uint32_t *rows = builder->rows.items;
    uint32_t max_length = paths[0].end - paths[0].next;
    for (uint32_t length = 0; branch.count > 1 && length < max_length; length++)
        for (const struct path *other = paths + 1; other < paths + branch.count; other++)
            if (other->next + length == other->end ||
                rows[other->next + length] != rows[paths[0].next + length])
                return length;
    return max_length;
}

/* Moves a branch down to a new node for its common prefix. So a node with siblings is one call. */
static sp_error *follow_chain(struct builder *builder, struct branch *branch)
{
    tree_vec *tree = builder->tree;
    uint32_t length = shared_length(builder, *branch);
    if (!length)
        return NULL;
    struct path *paths = builder->paths.items + branch->first;
    TRY(vec_push(tree, (struct tree_node){.parent = branch->node,
                                          .row = builder->rows.items[paths[0].next],
                                          .depth = tree->items[branch->node].depth + length,
                                          .chain = paths[0].next,
                                          .total = tree->items[branch->node].total}));
    for (uint32_t i = 0; i < branch->count; i++)
        paths[i].next += length;
    branch->node = tree->items[branch->node].first_child = (uint32_t)tree->count - 1;
    return NULL;
}

static sp_error *split(struct builder *builder, struct branch parent)
{
    tree_vec *tree = builder->tree;
    TRY(follow_chain(builder, &parent));
    size_t first = builder->pending.count;
    TRY(find_branches(builder, parent));
    size_t count = builder->pending.count - first;
    if (!count)
        return NULL;
    partition_paths(builder, parent, first);
    struct branch *branches = builder->pending.items + first;
    if (count > 1)
        qsort_r(branches, count, sizeof *branches, compare_siblings, builder);
    tree->items[parent.node].first_child = (uint32_t)tree->count;
    for (size_t i = 0; i < count; i++) {
        builder->branch_of_row.items[branches[i].row] = NO_ID;
        branches[i].node = (uint32_t)tree->count;
        TRY(vec_push(tree,
                     (struct tree_node){.parent = parent.node,
                                        .row = branches[i].row,
                                        .next_sibling = i + 1 < count ? branches[i].node + 1 : 0,
                                        .depth = tree->items[parent.node].depth + 1,
                                        .chain = builder->paths.items[branches[i].first].next - 1,
                                        .total = branches[i].total}));
    }
    return NULL;
}

static sp_error *grow(struct builder *builder, bool inverted)
{
    const struct stacks *stacks = builder->stacks;
    tree_vec *tree = builder->tree;
    TRY(list_paths(builder, inverted));
    TRY(ids_reset(&builder->branch_of_row, stacks->rows.count));
    TRY(vec_push(tree,
                 (struct tree_node){.parent = SP_NONE, .row = SP_NONE, .total = stacks->total}));
    TRY(vec_push(&builder->pending, (struct branch){.count = (uint32_t)builder->paths.count}));
    while (builder->pending.count)
        TRY(split(builder, builder->pending.items[--builder->pending.count]));
    /* A node comes after its parent. */
    for (size_t id = tree->count; id-- > 1;) {
        struct tree_node *node = &tree->items[id];
        node->size += (double)llabs(node->self);
        tree->items[node->parent].size += node->size;
    }
    return NULL;
}

sp_error *chained_tree_build(const struct stacks *stacks, bool inverted, enum tree_order order,
                             struct chained_tree *tree)
{
    SCOPED(builder_free) struct builder builder = {stacks, order, .tree = &tree->nodes};
    TRY(grow(&builder, inverted));
    tree->rows = builder.rows;
    builder.rows = (id_vec){0};
    return NULL;
}

sp_error *tree_first_callee(struct chained_tree *tree, uint32_t node, uint32_t *callee)
{
    uint32_t rest = *callee = tree->nodes.items[node].first_child;
    if (!rest || chain_of(tree, &tree->nodes.items[rest]).length == 1)
        return NULL;
    struct tree_node first = tree->nodes.items[rest];
    first.first_child = rest;
    first.depth = tree->nodes.items[node].depth + 1;
    first.self = 0;
    TRY(vec_push(&tree->nodes, first));
    struct tree_node *nodes = tree->nodes.items;
    *callee = nodes[node].first_child = nodes[rest].parent = (uint32_t)tree->nodes.count - 1;
    nodes[rest].row = tree->rows.items[++nodes[rest].chain];
    return NULL;
}

void chained_tree_free(struct chained_tree *tree)
{
    vec_free(&tree->nodes);
    vec_free(&tree->rows);
}

uint32_t tree_next(const tree_vec *tree, uint32_t node, bool descend)
{
    if (descend && tree->items[node].first_child)
        return tree->items[node].first_child;
    while (node && !tree->items[node].next_sibling)
        node = tree->items[node].parent;
    return tree->items[node].next_sibling;
}
