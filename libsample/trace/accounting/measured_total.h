/* An exactly known amount, such as the threads' off-CPU time, and the entries charged against it.
 * Estimates are scaled down if they would exceed it, and never up: the remainder is unsampled. */
#pragma once

#include "aggregates.h"

struct measured_total {
    struct aggregates *aggregates;
    struct measured_total *whole; /* of which this is a part, and which is charged too; or NULL */
    int64_t remaining, charged;
    VEC(struct entry) estimates; /* not yet scaled or charged */
    struct aggregates claims;
};

void total_free(struct measured_total *total);
MUST_USE sp_error *total_charge(struct measured_total *total, const struct entry *entry);
MUST_USE sp_error *total_add_estimate(struct measured_total *total, const struct entry *entry);
/* Scales the pending estimates to fit, and charges them. */
MUST_USE sp_error *total_flush(struct measured_total *total);

/* Records an estimate of unsampled time, with its thread and cause in `key`. */
MUST_USE sp_error *total_claim(struct measured_total *total, struct aggregate_key key,
                               int64_t amount);
/* Divides the remainder among the claims in proportion, giving none more than it claimed. */
MUST_USE sp_error *total_charge_claims(struct measured_total *total);
/* Charges `amount`, or the remainder if that is less. */
MUST_USE sp_error *total_charge_up_to(struct measured_total *total, struct aggregate_key key,
                                      int64_t amount);
