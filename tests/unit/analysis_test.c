#include "support.h"

#include "libsample/analysis/diff/changes.h"
#include "libsample/analysis/diff/compare.h"
#include "libsample/analysis/report/edges.h"
#include "libsample/analysis/report/totals.h"
#include "libsample/analysis/report/tree.h"

enum { SEEDS = 200 };

/* Random profiles are full of recursion, which a naive total would count twice. */
static void for_each_view(void (*check)(const struct stacks *stacks, int64_t total))
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        SCOPED_PROFILE *profile = NULL;
        SCOPED(stacks_free) struct stacks stacks = {0};
        struct stack_options options = {"samples", (int)(seed % (BY_ADDRESS + 1)), seed % 3 == 0};
        int64_t total;
        assert_ok(random_profile(seed, &profile));
        assert_ok(sp_profile_total(profile, 0, &total));
        assert_ok(stacks_build(profile, &options, &stacks));
        check(&stacks, total);
    }
}

static void check_self_values(const struct stacks *stacks, int64_t total)
{
    SCOPED_MEMORY total_vec rows = {0};
    SCOPED_MEMORY line_total_vec lines = {0};
    SCOPED_MEMORY tree_vec tree = {0};
    int64_t in_rows = 0, in_lines = 0, in_tree = 0;
    assert_ok(totals_by_row(stacks, &rows));
    assert_ok(totals_by_line(stacks, &lines));
    assert_ok(tree_build(stacks, total % 2, TREE_BY_COST, &tree));
    vec_each (row, &rows)
        in_rows += row->self;
    vec_each (line, &lines)
        in_lines += line->total.self;
    vec_each (node, &tree)
        in_tree += node->self;
    cr_assert(total > 0 && in_rows == total && in_lines == total && in_tree == total);
}

Test(totals, self_values_add_up_to_the_total)
{
    for_each_view(check_self_values);
}

static void check_chains(const struct stacks *stacks, int64_t total)
{
    SCOPED_MEMORY tree_vec plain = {0};
    SCOPED(chained_tree_free) struct chained_tree chained = {0};
    enum tree_order order = total % 3 ? TREE_BY_COST : TREE_BY_NAME;
    assert_ok(tree_build(stacks, total % 2, order, &plain));
    assert_ok(chained_tree_build(stacks, total % 2, order, &chained));
    uint32_t plain_id = 0;
    bool agrees = true;
    for (uint32_t id = 0; (id = tree_next(&chained.nodes, id, true));) {
        const struct tree_node *node = &chained.nodes.items[id];
        struct chain chain = chain_of(&chained, node), path = path_to(&chained, node);
        for (uint32_t i = 0; i < chain.length; i++) {
            plain_id = tree_next(&plain, plain_id, true);
            const struct tree_node *call = &plain.items[plain_id];
            agrees &= call->row == chain.rows[i] && call->depth == chain.depth + i + 1 &&
                      call->total == node->total && call->size == node->size &&
                      call->self == (i + 1 == chain.length ? node->self : 0);
        }
        for (uint32_t above = plain_id; agrees && above; above = plain.items[above].parent)
            agrees &= path.rows[plain.items[above].depth - 1] == plain.items[above].row;
    }
    cr_assert(agrees && plain_id && !tree_next(&plain, plain_id, true));
    cr_assert_leq(chained.nodes.count, 4 * stacks->sample_count);
}

Test(tree, has_the_same_calls_with_its_chains_joined)
{
    for_each_view(check_chains);
}

static void check_inclusive_values(const struct stacks *stacks, int64_t total)
{
    SCOPED_MEMORY total_vec rows = {0};
    SCOPED_MEMORY edge_vec edges = {0};
    bool counts_calls, fits = true;
    assert_ok(totals_by_row(stacks, &rows));
    assert_ok(edges_build(stacks, &edges, &counts_calls));
    vec_each (row, &rows)
        fits &= row->self <= row->inclusive && row->inclusive <= total;
    vec_each (edge, &edges)
        fits &= edge->value <=
                MIN(rows.items[edge->caller].inclusive, rows.items[edge->callee].inclusive);
    cr_assert(rows.count && fits);
}

Test(totals, no_inclusive_value_exceeds_the_total)
{
    for_each_view(check_inclusive_values);
}

Test(comparison, of_runs_with_themselves_is_empty)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        SCOPED(comparison_free) struct comparison comparison = {0};
        SCOPED_WARNINGS warnings = {0};
        SCOPED(function_changes_free) struct function_changes result = {0};
        sp_profile *profiles[4];
        profile_vec side = {profiles, 1 + seed % 4};
        for (size_t i = 0; i < side.count; i++)
            assert_ok(random_profile(seed + i, &profiles[i]));
        assert_ok(comparison_open(&comparison, (profile_vec[]){side, side},
                                  &(struct view_options){0}, &warnings));
        assert_ok(changes_by_function(&comparison, seed % 3 ? COST_SELF : COST_INCLUSIVE, &result));
        bool is_empty = true;
        vec_each (change, &result.of[result.shown])
            is_empty &= change->base == change->new && change->verdict == VERDICT_NOISE;
        cr_assert(is_empty && result.order.count && total_change(&comparison)->base != 0);
        vec_each (profile, &side)
            sp_profile_free(*profile);
    }
}
