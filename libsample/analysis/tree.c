/* The tree grows by splitting each node's samples by their next rows, which needs no hashing. */
#include "tree.h"

/* What is left of a sample's rows. */
struct path {
    uint32_t next, end; /* in the builder's `rows` */
    int64_t value;
};

/* A node that has yet to get its children, and its paths. */
struct branch {
    uint32_t node, row, first, count;
    int64_t total;
};

struct builder {
    const struct stacks *stacks;
    enum tree_order order;
    tree_vec *tree;
    id_vec rows;
    VEC(struct path) paths, spare;
    VEC(struct branch) pending;
    id_vec branch_of_row; /* among the children of the node that is being split */
};

static void builder_free(struct builder *builder)
{
    vec_free(&builder->rows);
    vec_free(&builder->paths);
    vec_free(&builder->spare);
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
        TRY(vec_extend_to(&builder->rows, first + frames.count));
        for (size_t at = 0; at < frames.count; at++)
            builder->rows.items[first + at] =
                stacks->frames.items[frames.items[inverted ? at : frames.count - 1 - at]].row;
        TRY(vec_push(&builder->paths, (struct path){(uint32_t)first, (uint32_t)builder->rows.count,
                                                    sample.values[stacks->metric]}));
    }
    return vec_extend_to(&builder->spare, builder->paths.count);
}

/* Adds a branch for each row that comes next, and counts what ends here. */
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

/* Moves each path one row on, and next to the others of its branch. */
static void deal_paths(struct builder *builder, struct branch parent, size_t first_branch)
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
        builder->spare.items[--branch->first] = path;
    }
    memcpy(builder->paths.items + parent.first, builder->spare.items + parent.first,
           (end - parent.first) * sizeof *builder->paths.items);
}

static sp_error *split(struct builder *builder, struct branch parent)
{
    tree_vec *tree = builder->tree;
    size_t first = builder->pending.count;
    TRY(find_branches(builder, parent));
    size_t count = builder->pending.count - first;
    if (!count)
        return NULL;
    deal_paths(builder, parent, first);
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
                                        .total = branches[i].total}));
    }
    return NULL;
}

sp_error *tree_build(const struct stacks *stacks, bool inverted, enum tree_order order,
                     tree_vec *tree)
{
    SCOPED(builder_free) struct builder builder = {stacks, order, .tree = tree};
    TRY(list_paths(&builder, inverted));
    TRY(ids_reset(&builder.branch_of_row, stacks->rows.count));
    TRY(vec_push(tree,
                 (struct tree_node){.parent = SP_NONE, .row = SP_NONE, .total = stacks->total}));
    TRY(vec_push(&builder.pending, (struct branch){.count = (uint32_t)builder.paths.count}));
    while (builder.pending.count)
        TRY(split(&builder, builder.pending.items[--builder.pending.count]));
    /* A node comes after its parent. */
    for (size_t id = tree->count; id-- > 1;) {
        struct tree_node *node = &tree->items[id];
        node->size += (double)llabs(node->self);
        tree->items[node->parent].size += node->size;
    }
    return NULL;
}

uint32_t tree_next(const tree_vec *tree, uint32_t node, bool descend)
{
    if (descend && tree->items[node].first_child)
        return tree->items[node].first_child;
    while (node && !tree->items[node].next_sibling)
        node = tree->items[node].parent;
    return tree->items[node].next_sibling;
}

sp_error *tree_path(const tree_vec *tree, uint32_t node, id_vec *rows)
{
    TRY(ids_reset(rows, tree->items[node].depth));
    for (; node; node = tree->items[node].parent)
        rows->items[tree->items[node].depth - 1] = tree->items[node].row;
    return NULL;
}
