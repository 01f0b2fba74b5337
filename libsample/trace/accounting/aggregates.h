/* A trace's sums: one aggregate for each distinct stack, set of labels and metric. */
#pragma once

#include "call_tags.h"

#include "libsample/profile/timeline.h"

struct aggregate_key {
    uint32_t stack, metric;
    uint32_t thread_labels, own_labels;
    uint16_t state, cause;
    uint32_t call_tag;
};

/* A weight, and the key that it is charged to. */
struct entry {
    struct aggregate_key key;
    int64_t count, weight;
    int64_t ended_at; /* 0 if unknown */
    int64_t length;   /* the real duration, if the weight is scaled up from it; else 0 */
    double waits;     /* how many it stands for */
};

struct aggregate {
    int64_t count, weight;
    int64_t written_count, written_weight;
    double waits;
    int64_t written_waits;
    int64_t untimed; /* the part of `weight` that has no moment */
    bool is_changed;
};

struct aggregates {
    struct interner keys;
    VEC(struct aggregate) sums;
    int64_t samples;
    id_vec changed;        /* the aggregates that changed since they were last taken */
    struct moment_log log; /* a moment's `sample` is an aggregate id; its time is absolute */
    VEC(bool) is_time;     /* by metric: whether weights are durations */
    struct call_tags call_tags;
    VEC(struct entry) in_calls; /* held back, as their calls had not ended */
};

void aggregates_free(struct aggregates *aggregates);
/* Removes everything except `is_time`. */
void aggregates_clear(struct aggregates *aggregates);
MUST_USE sp_error *aggregates_add(struct aggregates *aggregates, const struct entry *entry);
/* Adds the entries that were held back. Those of calls that still last keep their own tags. */
MUST_USE sp_error *aggregates_flush(struct aggregates *aggregates);
bool aggregates_is_time(const struct aggregates *aggregates, uint32_t metric);
/* An aggregate's `untimed` weight, in the unit of its moments. */
int64_t aggregates_untimed(const struct aggregates *aggregates, uint32_t id);
/* Marks everything ever added as changed. */
MUST_USE sp_error *aggregates_rewind(struct aggregates *aggregates);
/* Takes the change of one aggregate in `changed`. The caller empties that list afterwards. */
struct entry aggregates_take(struct aggregates *aggregates, uint32_t id);
