/*
 * Starting over after a profile has been written. Stacks, labels and names are kept only where a
 * live thread or block still has them, so memory does not grow from one profile to the next.
 */
#pragma once

#include "elapsed/history.h"
#include "heap/heap.h"
#include "ledger.h"

MUST_USE sp_error *renew(struct ledger *ledger, struct processes *processes,
                         struct history *history, struct heap *heap);
