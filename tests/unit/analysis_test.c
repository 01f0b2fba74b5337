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
    SCOPED(chained_tree_free) struct chained_tree tree = {0};
    int64_t in_rows = 0, in_lines = 0, in_tree = 0;
    assert_ok(totals_by_row(stacks, &rows));
    assert_ok(totals_by_line(stacks, &lines));
    assert_ok(chained_tree_build(stacks, total % 2, TREE_BY_COST, &tree));
    vec_each (row, &rows)
        in_rows += row->self;
    vec_each (line, &lines)
        in_lines += line->total.self;
    vec_each (node, &tree.nodes)
        in_tree += node->self;
    cr_assert(total > 0 && in_rows == total && in_lines == total && in_tree == total);
}

Test(totals, self_values_add_up_to_the_total)
{
    for_each_view(check_self_values);
}

/* Walks down each stack, splitting chains on the way, and adds up what each node should have. */
static void check_chains(const struct stacks *stacks, int64_t total)
{
    SCOPED(chained_tree_free) struct chained_tree tree = {0};
    SCOPED_MEMORY id_vec rows = {0};
    SCOPED_VEC(struct total) seen = {0};
    bool is_inverted = total % 2, agrees = true;
    assert_ok(
        chained_tree_build(stacks, is_inverted, total % 3 ? TREE_BY_COST : TREE_BY_NAME, &tree));
    cr_assert_leq(tree.nodes.count, 4 * stacks->sample_count);
    for (size_t i = 0; i < stacks->sample_count; i++) {
        uint32_t id = 0;
        assert_ok(stacks_expand_rows(stacks, i, &rows));
        for (size_t depth = 0; stacks_value(stacks, i) && depth < rows.count; depth++) {
            uint32_t row = rows.items[is_inverted ? depth : rows.count - 1 - depth];
            assert_ok(tree_first_callee(&tree, id, &id));
            while (id && tree.nodes.items[id].row != row)
                id = tree.nodes.items[id].next_sibling;
            struct chain path = id ? path_to(&tree, &tree.nodes.items[id]) : (struct chain){0};
            agrees &= path.length == depth + 1 && path.rows[depth] == row;
            assert_ok(vec_extend_to(&seen, tree.nodes.count));
            seen.items[id].inclusive += stacks_value(stacks, i);
            seen.items[id].self += depth + 1 == rows.count ? stacks_value(stacks, i) : 0;
        }
    }
    for (size_t id = 1; id < seen.count; id++)
        agrees &= seen.items[id].inclusive == tree.nodes.items[id].total &&
                  seen.items[id].self == tree.nodes.items[id].self;
    cr_assert(agrees && seen.count == tree.nodes.count);
}

Test(tree, has_few_nodes_and_splits_into_exactly_the_calls_of_its_stacks)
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
