/*
 * Accounting: turns samples, switches and the kernel's totals into weights that add up.
 *
 *   1. ledger.c routes each event to its thread's account (account.h), which splits the thread's
 *      lifetime into on-CPU, preempted and blocked intervals.
 *   2. Samples and closed intervals become entries. Each is charged against a measured total
 *      (measured_total.h), on-CPU or off-CPU, and summed into an aggregate (aggregates.h).
 *   3. At EVENT_END, the rest of each total goes to [unsampled] or [kernel], with its cause.
 *
 * Estimated weights may be scaled down to fit a total, but never up, so no function receives time
 * that no sample saw. locks.h and holds.h label lock waits and holds before they are charged.
 */
#pragma once

#include "account.h"

/* The last thread that was preempted on a CPU. */
struct preemption {
    uint32_t tid;
    int64_t time;
};

struct ledger {
    struct account_context context;
    struct aggregates aggregates;
    KEYED(struct account) accounts;
    VEC(struct preemption) preemptions; /* by CPU */
    int64_t now;
    int open_gaps; /* gaps that have begun and not ended */
    bool had_gaps;
    int64_t throttled;
    int64_t short_lived_ns; /* an upper bound on the time missed at thread starts and exits */
    int64_t kernel_ns;      /* charged to [kernel]; set by EVENT_END */
    int64_t excess;         /* by how much earlier profiles' samples exceeded their totals */
};

/* `ledger` must be zeroed. */
void ledger_init(struct ledger *ledger, struct stack_table *stacks);
void ledger_free(struct ledger *ledger);

/* `key` contains the thread's labels; for an on-CPU or off-CPU sample it is complete. */
MUST_USE sp_error *ledger_apply(struct ledger *ledger, const struct event *event,
                                struct aggregate_key key);
/* Records an on-CPU sample in its account without charging it; the caller does that. */
MUST_USE sp_error *ledger_observe_sample(struct ledger *ledger, const struct event *event,
                                         struct aggregate_key key);
/* Brings the aggregates up to the latest event. */
MUST_USE sp_error *ledger_flush(struct ledger *ledger);
/* Resets everything except the accounts, after an EVENT_END that another profile follows. */
void ledger_reset(struct ledger *ledger);
