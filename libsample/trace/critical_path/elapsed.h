/*
 * The metric `elapsed`: the ledger's entries once more, as far as they lie on the critical path.
 * Its weights add up to the length of the run exactly; what no sample saw is in brackets.
 */
#pragma once

#include "history.h"

#include "libsample/trace/accounting/ledger.h"
#include "libsample/trace/events/label_sets.h"

/* All zeros, with the pointers set, is one that is not recorded. */
struct elapsed {
    struct ledger *ledger;
    struct label_sets *label_sets;
    uint32_t metric; /* 0 if it is not recorded */
    bool has_end;    /* to wait for */
    struct history history;
    int64_t start, charged_until;
    int64_t judged_ns, agreed_ns; /* see struct path */
};

/* Takes each event, after the ledger. */
MUST_USE sp_error *elapsed_apply(struct elapsed *elapsed, const struct event *event,
                                 struct aggregate_key key);
/* After the ledger's EVENT_END. `awaited_pid` is the command's, if that has ended; else 0. */
MUST_USE sp_error *elapsed_close(struct elapsed *elapsed, int64_t end, uint32_t awaited_pid);
