/* The total, split by a label's values. */
#pragma once

#include "libsample/analysis/select/stacks.h"
#include "libsample/base/text.h"

#define NO_LABEL "[none]"

/* The values of the label `state`; any other counts as the last. */
#define STATE_NAMES "running", "runnable", "sleeping", "disk", "unknown"
enum { STATE_NAME_COUNT = 5 };

size_t state_index(const char *state);

struct label_group {
    const char *key;   /* NULL for the samples without the label */
    const char *value; /* NO_LABEL for those */
    const char *name;  /* a process's name, or a thread's costliest name */
    bool is_number;
    int64_t total;
    int64_t name_total; /* of the label set that `name` is from */
    int64_t by_state[STATE_NAME_COUNT];
};

struct label_groups {
    VEC(struct label_group) rows; /* the costliest first */
    bool has_names;               /* the values are ids of threads or processes */
    bool has_states;              /* those have states other than "running" */
    struct interner values, names;
};

/* "thread" and "process" are aliases of tid and pid. Fails if no sample has the key. */
MUST_USE sp_error *labels_query(const struct stacks *stacks, const char *key,
                                struct label_groups *groups);
/* Appends the label filter for exactly this group; nothing if its samples lack the label. */
void add_label_match(struct text *match, const struct label_group *group);
void label_groups_free(struct label_groups *groups);
/* Adds the keys in use to `keys`, in order of first use. */
MUST_USE sp_error *find_label_keys(const struct selection *selection, struct interner *keys);
/* Appends "a, b, c", or "none". */
MUST_USE sp_error *list_label_keys(const struct selection *selection, struct text *list);
