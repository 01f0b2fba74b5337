/* What each thread did between two times: its samples, and the functions that they are in. */
#pragma once

#include "history.h"

#include "libsample/trace/accounting/ledger.h"
#include "libsample/trace/events/label_sets.h"

/* A sample on a CPU, or a wait for one. */
struct work_item {
    int64_t time; /* at which it is placed */
    int64_t weight, ended_at;
    uint32_t life, tally;
    bool runs;
};

/* The functions of one stack, innermost first, as positions in `names`. */
struct function_list {
    const uint32_t *ids;
    size_t count;
};

/* All zeros, with `ledger` set, is an empty one. */
struct work {
    const struct ledger *ledger;
    VEC(struct work_item) items;   /* by time */
    struct interner names, routes; /* a route is a list of functions */
    id_vec route_of_stack, functions;
    struct int_map sample_counts; /* by life and route */
    id_vec main_routes;           /* by life: the one with most samples, or NO_ID */
};

MUST_USE sp_error *work_gather(struct work *work, const struct history *history,
                               const struct label_sets *label_sets, int64_t start, int64_t end);
void work_free(struct work *work);

/* Leaves out the kernel and the C library, where a user has nothing to make faster. */
MUST_USE sp_error *work_route_of(struct work *work, uint32_t stack, uint32_t *route);
uint32_t work_sample_count(const struct work *work, uint32_t life, uint32_t route);
/* Whether a life has been seen at the place where another spends most of its time. */
bool work_is_shared(const struct work *work, uint32_t life, uint32_t other);

static inline struct aggregate_key work_key(const struct work *work, const struct work_item *item)
{
    return *(const struct aggregate_key *)interned(&work->ledger->tallies.keys, item->tally);
}

static inline struct function_list route_functions(const struct work *work, uint32_t route)
{
    const struct interned *key = &work->routes.keys.items[route];
    return (struct function_list){key->data, key->size / sizeof(uint32_t)};
}
