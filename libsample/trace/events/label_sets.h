/* Interned sets of labels, each with a small id. Any source may add its own keys. */
#pragma once

#include "libsample/base/hash.h"

enum { NO_LABELS = 0 };

/* Each set is stored as a parent set plus one label. */
struct label_sets {
    struct interner texts, nodes;
};

void label_sets_free(struct label_sets *sets);
/* Replaces *set with the set that also contains `label`. */
MUST_USE sp_error *label_sets_add(struct label_sets *sets, sp_label label, uint32_t *set);

bool label_sets_has(const struct label_sets *sets, uint32_t set, const char *key);
/* The numeric value of the label with this key, or 0 if the set has none. */
int64_t label_sets_number(const struct label_sets *sets, uint32_t set, const char *key);

typedef VEC(sp_label) label_vec;

/* Appends a set's labels, in the order in which they were added. */
MUST_USE sp_error *label_sets_list(const struct label_sets *sets, uint32_t set, label_vec *labels);
