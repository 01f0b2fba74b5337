/* The sums of a trace: one for each distinct stack, set of labels and metric. */
#pragma once

#include "libsample/profile/timeline.h"

struct aggregate_key {
    uint32_t stack, metric;
    uint32_t thread_labels, own_labels;
    uint16_t state, cause;
};

/* A weight that is final, and what it is charged to. */
struct entry {
    struct aggregate_key key;
    int64_t count, weight;
    int64_t ended_at; /* 0 if that is not known */
    int64_t length;   /* of a time that stands for more than itself; else 0 */
};

struct tally {
    int64_t count, weight;
    int64_t written_count, written_weight;
    int64_t untimed; /* the part of `weight` that has no moment */
    bool is_changed;
};

/* All zeros is an empty set. */
struct tallies {
    struct interner keys;
    VEC(struct tally) sums;
    int64_t samples;
    id_vec changed;        /* since they were last taken */
    struct moment_log log; /* a moment's `sample` is its tally, and its time the clock's own */
    VEC(bool) is_time;     /* by metric: whether a weight is also a length of time */
};

void tallies_free(struct tallies *tallies);
/* Keeps only what it knows of the metrics. */
void tallies_clear(struct tallies *tallies);
MUST_USE sp_error *tallies_add(struct tallies *tallies, const struct entry *entry);
/* In the unit of its tally's moments. */
int64_t tallies_untimed(const struct tallies *tallies, uint32_t id);
/* Makes all that was ever added count as a change. */
MUST_USE sp_error *tallies_rewind(struct tallies *tallies);
/* The change of one of the `changed`, which the caller empties after taking them all. */
struct entry tallies_take(struct tallies *tallies, uint32_t id);
