/*
 * Bounds a set of values of the label `resource`, by folding the light ones into groups: a file
 * into its folder and on upwards, an address into its host, and at last all into RESOURCE_OTHER.
 * A group's name ends in an asterisk, and it has only what is not listed by a longer name.
 */
#pragma once

#include "libsample/base/hash.h"
#include "libsample/base/text.h"

#define RESOURCE_OTHER "[other]"

struct weighed_resource {
    double weight;
    uint32_t group; /* what it was folded into, or NO_ID */
};

/* All zeros is empty. */
struct resource_set {
    struct interner names;
    VEC(struct weighed_resource) items;
};

/* Replaces a name with that of the group above it. */
void resource_widen(struct text *name);

MUST_USE sp_error *resource_set_add(struct resource_set *set, const char *name, double weight);
/* If there are over `limit` names, folds until each has at least 1/`limit` of the weight. */
MUST_USE sp_error *resource_set_fold(struct resource_set *set, size_t limit);
/* What an added name has become. The result is borrowed from the set. */
const char *resource_set_folded(const struct resource_set *set, const char *name);
void resource_set_free(struct resource_set *set);
