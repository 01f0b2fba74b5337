#include "support.h"

#include "libsample/analysis/report/prefix_tree.h"

/* The reference implementation: each node is an interned (parent, key). */
struct link {
    uint32_t parent, key;
};

static void list_below(const struct interner *links, uint32_t parent, id_vec *nodes)
{
    for (uint32_t node = 0; node < links->keys.count; node++)
        if (((const struct link *)interned(links, node))->parent == parent) {
            assert_ok(vec_push(nodes, node));
            list_below(links, node, nodes);
        }
}

Test(prefix_tree, numbers_and_orders_nodes_as_a_table_of_links_does)
{
    for (uint64_t seed = 1; seed <= 50; seed++) {
        SCOPED(prefix_tree_free) struct prefix_tree tree = {0};
        SCOPED(interner_free) struct interner links = {0};
        SCOPED_MEMORY id_vec path = {0};
        SCOPED_MEMORY id_vec strands = {0};
        SCOPED_MEMORY id_vec preorder = {0};
        struct random random = {seed};
        bool agrees = true;
        for (uint64_t i = 0; i < seed; i++) {
            uint32_t node, plain = NO_ID;
            path.count = 0;
            for (uint64_t left = 1 + random_next(&random) % 7; left > 0; left--) {
                struct link link = {plain, (uint32_t)(random_next(&random) % 3)};
                assert_ok(vec_push(&path, link.key));
                assert_ok(intern(&links, &link, sizeof link, &plain));
            }
            assert_ok(prefix_tree_add(&tree, &path, &node));
            agrees &= node == plain;
        }
        list_below(&links, NO_ID, &preorder);
        assert_ok(prefix_tree_preorder(&tree, &strands));
        cr_assert_eq(tree.keys.count, preorder.count);
        size_t at = 0;
        vec_each (id, &strands) {
            const struct strand *strand = &tree.strands.items[*id];
            for (uint32_t node = strand->first; node < strand->end; node++) {
                const struct link *link = interned(&links, node);
                agrees &= at < preorder.count && node == preorder.items[at++] &&
                          link->key == tree.keys.items[node] &&
                          link->parent == (node == strand->first ? strand->parent : node - 1) &&
                          prefix_tree_strand_of(&tree, node) == *id;
            }
        }
        cr_assert(agrees && at == preorder.count);
    }
}
