#include "callers.h"

int compare_edges_by_cost(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    return 8 * COMPARE(llabs(b->value), llabs(a->value)) + 4 * COMPARE(a->caller, b->caller) +
           2 * COMPARE(a->callee, b->callee) + COMPARE(a->line, b->line);
}

static sp_error *add_neighbour(struct callers *callers, uint32_t function,
                               struct neighbour neighbour)
{
    return function < callers->functions.count
               ? vec_push(&callers->functions.items[function].neighbours, neighbour)
               : NULL;
}

sp_error *callers_query(const struct stacks *stacks, const char *regex, size_t limit,
                        struct callers *callers)
{
    SCOPED_MEMORY total_vec totals = {0};
    SCOPED_MEMORY id_vec matches = {0};
    SCOPED_MEMORY id_vec function_of_row = {0};
    TRY(totals_by_row(stacks, &totals));
    TRY(rank_matching_rows(stacks, regex, totals.items, &matches));
    TRY(ids_reset(&function_of_row, stacks->rows.count));
    for (uint32_t i = 0; i < MIN(matches.count, limit); i++) {
        uint32_t row = matches.items[i];
        function_of_row.items[row] = i;
        TRY(vec_push(&callers->functions,
                     (struct neighbourhood){.row = row, .total = totals.items[row]}));
    }
    callers->unlisted = matches.count - callers->functions.count;
    uint32_t only_row = callers->functions.count == 1 ? matches.items[0] : NO_ID;
    TRY(edges_build_for(stacks, only_row, &callers->edges, &callers->counts_calls));
    vec_sort(&callers->edges, compare_edges_by_cost);
    vec_each (edge, &callers->edges) {
        TRY(add_neighbour(callers, function_of_row.items[edge->callee],
                          (struct neighbour){true, edge->caller, edge}));
        TRY(add_neighbour(callers, function_of_row.items[edge->caller],
                          (struct neighbour){false, edge->callee, edge}));
    }
    return NULL;
}

void callers_free(struct callers *callers)
{
    vec_each (function, &callers->functions)
        vec_free(&function->neighbours);
    vec_free(&callers->functions);
    vec_free(&callers->edges);
}
