/* Builds a selection sample by sample, summing samples that filtering has made equal. */
#pragma once

#include "selection.h"

struct selector {
    struct selection *selection;
    id_vec first_mapping, first_function; /* by id: the first id with equal contents */
    VEC(bool) has_labels;
    struct interner distinct_functions;
    struct id_table location_index, sample_index;
};

MUST_USE sp_error *selector_start(struct selector *selector, const sp_profile *profile,
                                  struct selection *selection);
/* `lines` replaces the location's own, and has `line_count` entries. It is modified. */
MUST_USE sp_error *selector_add_location(struct selector *selector, sp_location location,
                                         sp_line *lines, sp_location_id *id);
/* `sample` is one of the profile's, with a stack of ids from selector_add_location(). */
MUST_USE sp_error *selector_add_sample(struct selector *selector, sp_sample sample, uint32_t *id);
void selector_free(struct selector *selector);
