/* Resets a trace between profiles. Stacks, labels and names are interned again only if a live
 * thread or block still refers to them, so memory does not grow from one profile to the next. A
 * `collection` that has been started is finished. */
#pragma once

#include "heap/heap.h"
#include "libsample/trace/accounting/ledger.h"
#include "libsample/trace/address_space/collection.h"
#include "libsample/trace/critical_path/history.h"

MUST_USE sp_error *renew(struct ledger *ledger, struct processes *processes,
                         struct history *history, struct heap *heap, struct collection *collection);
