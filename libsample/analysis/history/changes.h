/*
 * The changes in a history. Steps are sought in the total, which load moves, and in each function's
 * share of it, which load leaves alone. Steps at about the same time are one change, which
 * explanation.c puts down to functions or to load.
 */
#pragma once

#include "change.h"

typedef VEC(struct history_change) history_change_vec;

/* In order of time. `wanted` marks the only functions to consider, or is NULL. */
MUST_USE sp_error *history_changes_find(const struct cost_history *history, const struct bins *bins,
                                        const bool *wanted, history_change_vec *changes);
void history_changes_free(history_change_vec *changes);
