/* Sets of labels, each known by a small id. Any source may bring keys of its own. */
#pragma once

#include "libsample/base/cursor.h"
#include "libsample/base/hash.h"

enum { NO_LABELS = 0 };

/* A set is a shorter set and one label more. All zeros holds the empty set alone. */
struct label_sets {
    struct interner texts, links;
};

void label_sets_free(struct label_sets *sets);
/* Replaces *set with the one that also has this label. */
MUST_USE sp_error *label_sets_add(struct label_sets *sets, sp_label label, uint32_t *set);
/* The same for the labels in a sample's `text`. */
MUST_USE sp_error *label_sets_add_pairs(struct label_sets *sets, struct bytes pairs, uint32_t *set);

typedef VEC(sp_label) label_vec;

/* Appends a set's labels, in the order in which they were added. */
MUST_USE sp_error *label_sets_list(const struct label_sets *sets, uint32_t set, label_vec *labels);
