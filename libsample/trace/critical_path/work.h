/* Each thread's samples between two times, and the functions that they are in. */
#pragma once

#include "history.h"

#include "libsample/trace/accounting/ledger.h"
#include "libsample/trace/events/label_sets.h"

/* An on-CPU sample or a run-queue wait. */
struct work_item {
    int64_t time; /* the instant that decides whether it is on the path */
    int64_t weight, ended_at;
    uint32_t thread, aggregate;
    bool on_cpu;
};

/* A call path: the functions of a stack, innermost first, as indices into `names`. */
struct function_list {
    const uint32_t *ids;
    size_t count;
};

struct work {
    const struct ledger *ledger;
    VEC(struct work_item) items; /* sorted by time */
    struct interner names, call_paths;
    id_vec call_path_of_stack, functions;
    struct int_map sample_counts; /* by thread and call path */
    id_vec main_call_paths;       /* by thread: its most sampled call path, or NO_ID */
};

MUST_USE sp_error *work_gather(struct work *work, const struct history *history,
                               const struct label_sets *label_sets, int64_t start, int64_t end);
void work_free(struct work *work);

/* Omits the kernel and libc, where the user has nothing to optimize. */
MUST_USE sp_error *work_call_path(struct work *work, uint32_t stack, uint32_t *call_path);
uint32_t work_sample_count(const struct work *work, uint32_t thread, uint32_t call_path);
/* Whether `thread` has been sampled in the main call path of `other`. */
bool work_is_shared(const struct work *work, uint32_t thread, uint32_t other);

static inline struct aggregate_key work_key(const struct work *work, const struct work_item *item)
{
    return *(const struct aggregate_key *)interned(&work->ledger->aggregates.keys, item->aggregate);
}

static inline struct function_list call_path_functions(const struct work *work, uint32_t call_path)
{
    const struct interned *key = &work->call_paths.keys.items[call_path];
    return (struct function_list){key->data, key->size / sizeof(uint32_t)};
}
