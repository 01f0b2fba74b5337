#include "flat.h"

sp_error *flat_query_without(const struct stacks *stacks, const bool *is_excluded,
                             bool by_inclusive, size_t limit, struct flat *flat)
{
    SCOPED_MEMORY total_vec totals = {0};
    SCOPED_MEMORY id_vec order = {0};
    TRY(totals_by_row_without(stacks, is_excluded, &totals));
    TRY(rank_rows(stacks, totals.items, by_inclusive, limit, &order));
    size_t listed = MIN(limit, order.count);
    for (size_t i = 0; i < listed; i++) {
        const struct total *total = &totals.items[order.items[i]];
        struct flat_row row = {
            order.items[i], total->self, total->inclusive,
            stacks_reported_error(stacks, total->self, total->self_variance),
            stacks_reported_error(stacks, total->inclusive, total->inclusive_variance)};
        TRY(vec_push(&flat->rows, row));
    }
    flat->unlisted = order.count - listed;
    for (size_t i = listed; i < order.count; i++)
        flat->unlisted_self += totals.items[order.items[i]].self;
    return NULL;
}

void flat_free(struct flat *flat)
{
    vec_free(&flat->rows);
}
