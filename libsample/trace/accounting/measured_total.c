#include "measured_total.h"

/* Enough for their sampling errors to cancel, mostly. */
enum { ESTIMATES_PER_SETTLEMENT = 1024 };

void budget_free(struct budget *budget)
{
    vec_free(&budget->estimates);
    tallies_free(&budget->claims);
}

sp_error *budget_spend(struct budget *budget, const struct entry *entry)
{
    TRY(add_checked(&budget->spent, entry->weight));
    budget->left -= entry->weight;
    return entry->count || entry->weight ? tallies_add(budget->tallies, entry) : NULL;
}

sp_error *budget_spend_estimate(struct budget *budget, const struct entry *entry)
{
    TRY(vec_push(&budget->estimates, *entry));
    return budget->estimates.count < ESTIMATES_PER_SETTLEMENT ? NULL : budget_settle(budget);
}

sp_error *budget_settle(struct budget *budget)
{
    int64_t wanted = 0;
    vec_each (entry, &budget->estimates)
        TRY(add_checked(&wanted, entry->weight));
    /* Each takes its share of what the earlier ones left, so no rounding error builds up. */
    vec_each (entry, &budget->estimates) {
        int64_t asked = entry->weight, left = MAX(budget->left, 0);
        if (wanted > left)
            entry->weight = (int64_t)((__int128)asked * left / wanted);
        wanted -= asked;
        TRY(budget_spend(budget, entry));
    }
    budget->estimates.count = 0;
    return NULL;
}

sp_error *budget_claim(struct budget *budget, struct aggregate_key key, int64_t amount)
{
    return amount > 0 ? tallies_add(&budget->claims, &(struct entry){key, .weight = amount}) : NULL;
}

sp_error *budget_pay_claims(struct budget *budget)
{
    TRY(budget_settle(budget));
    vec_each (id, &budget->claims.changed)
        TRY(vec_push(&budget->estimates, tallies_take(&budget->claims, *id)));
    budget->claims.changed.count = 0;
    return budget_settle(budget);
}

sp_error *budget_pay(struct budget *budget, struct aggregate_key key, int64_t amount)
{
    return budget_spend(budget, &(struct entry){key, .weight = MAX(MIN(amount, budget->left), 0)});
}
