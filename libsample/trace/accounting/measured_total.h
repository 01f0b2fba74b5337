/*
 * An amount that is known exactly, such as the threads' time off the CPU, and the entries that are
 * paid from it. Estimates are scaled down where they would overdraw it, and never up: what is left
 * in the end was not seen, and goes into brackets.
 */
#pragma once

#include "aggregates.h"

/* All zeros, with `tallies` set, is an empty one. */
struct budget {
    struct tallies *tallies;
    int64_t left, spent;
    VEC(struct entry) estimates; /* their weights are not final yet */
    struct tallies claims;
};

void budget_free(struct budget *budget);
MUST_USE sp_error *budget_spend(struct budget *budget, const struct entry *entry);
MUST_USE sp_error *budget_spend_estimate(struct budget *budget, const struct entry *entry);
/* Makes the estimates so far final. */
MUST_USE sp_error *budget_settle(struct budget *budget);

/* Notes about how much was missed, by whom and why. */
MUST_USE sp_error *budget_claim(struct budget *budget, struct aggregate_key key, int64_t amount);
/* Shares what is left among the claims, none of which gets more than it asked for. */
MUST_USE sp_error *budget_pay_claims(struct budget *budget);
/* Pays as much of an amount as is left. */
MUST_USE sp_error *budget_pay(struct budget *budget, struct aggregate_key key, int64_t amount);
