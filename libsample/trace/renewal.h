/*
 * Starting over after a profile has been written. Stacks, labels and names are kept only where a
 * live thread or block still has them, so memory does not grow from one profile to the next.
 */
#pragma once

#include "heap/heap.h"
#include "libsample/trace/accounting/ledger.h"
#include "libsample/trace/critical_path/history.h"

MUST_USE sp_error *renew(struct ledger *ledger, struct processes *processes,
                         struct history *history, struct heap *heap);
