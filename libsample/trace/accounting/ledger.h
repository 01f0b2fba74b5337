/*
 * All accounting. Samples, switches, looks at waits and the kernel's own totals are entered in each
 * thread's account, and become entries whose weights are final. At the end, what the totals have
 * over the entries is put in brackets, by its cause.
 */
#pragma once

#include "account.h"

/* The last thread that was preempted on a CPU. */
struct preemption {
    uint32_t tid;
    int64_t time;
};

struct ledger {
    struct books books;
    struct tallies tallies;
    KEYED(struct account) accounts;
    VEC(struct preemption) preemptions; /* by CPU */
    int64_t now;
    int open_gaps; /* those that are open */
    bool had_gaps;
    int64_t throttled;
    int64_t short_lived_ns; /* the most that the starts and ends of threads can have hidden */
    int64_t kernel_ns;      /* once ended: what [kernel] got */
    int64_t overdraft;      /* by which the samples of earlier profiles passed their totals */
};

/* The ledger starts as all zeros. */
void ledger_init(struct ledger *ledger, struct stack_table *stacks);
void ledger_free(struct ledger *ledger);

/* `key` has the thread's labels; for a sample or a look, all the rest too. */
MUST_USE sp_error *ledger_apply(struct ledger *ledger, const struct event *event,
                                struct aggregate_key key);
/* For a sample on a CPU that the caller will pay itself. */
MUST_USE sp_error *ledger_note_sample(struct ledger *ledger, const struct event *event,
                                      struct aggregate_key key);
/* Brings the tallies up to the latest event. */
MUST_USE sp_error *ledger_settle(struct ledger *ledger);
/* After an EVENT_END that goes on: forgets all but the accounts. */
void ledger_start_over(struct ledger *ledger);
