#include "measured_total.h"

/* A batch this large lets most of the estimates' sampling error cancel out. */
enum { ESTIMATES_PER_BATCH = 1024 };

void total_free(struct measured_total *total)
{
    vec_free(&total->estimates);
    aggregates_free(&total->claims);
}

sp_error *total_charge(struct measured_total *total, const struct entry *entry)
{
    for (struct measured_total *part = total; part; part = part->whole) {
        TRY(add_checked(&part->charged, entry->weight));
        part->remaining -= entry->weight;
    }
    return entry->count || entry->weight ? aggregates_add(total->aggregates, entry) : NULL;
}

sp_error *total_add_estimate(struct measured_total *total, const struct entry *entry)
{
    TRY(vec_push(&total->estimates, *entry));
    return total->estimates.count < ESTIMATES_PER_BATCH ? NULL : total_flush(total);
}

sp_error *total_flush(struct measured_total *total)
{
    int64_t estimated = 0;
    vec_each (entry, &total->estimates)
        TRY(add_checked(&estimated, entry->weight));
    /* Scaling each by what the earlier ones left keeps rounding errors from accumulating. */
    vec_each (entry, &total->estimates) {
        int64_t weight = entry->weight, remaining = MAX(total->remaining, 0);
        if (estimated > remaining)
            entry->weight = (int64_t)((__int128)weight * remaining / estimated);
        entry->waits *= weight ? (double)entry->weight / (double)weight : 1;
        estimated -= weight;
        TRY(total_charge(total, entry));
    }
    total->estimates.count = 0;
    return NULL;
}

sp_error *total_claim(struct measured_total *total, struct aggregate_key key, int64_t amount)
{
    return amount > 0 ? aggregates_add(&total->claims, &(struct entry){key, .weight = amount})
                      : NULL;
}

sp_error *total_charge_claims(struct measured_total *total)
{
    TRY(total_flush(total));
    vec_each (id, &total->claims.changed)
        TRY(vec_push(&total->estimates, aggregates_take(&total->claims, *id)));
    total->claims.changed.count = 0;
    return total_flush(total);
}

sp_error *total_charge_up_to(struct measured_total *total, struct aggregate_key key, int64_t amount)
{
    return total_charge(total,
                        &(struct entry){key, .weight = MAX(MIN(amount, total->remaining), 0)});
}
