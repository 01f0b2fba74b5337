/* Filling a selection, sample by sample. Those that have become equal are summed. */
#pragma once

#include "selection.h"

struct selector {
    struct selection *selection;
    id_vec first_mapping, first_function; /* for each id, that of its first equal */
    VEC(bool) has_labels;
    struct id_table function_index, location_index, sample_index;
    VEC(sp_line) lines;
};

MUST_USE sp_error *selector_start(struct selector *selector, const sp_profile *profile,
                                  struct selection *selection);
/* `location` is one of the profile's, less any lines. */
MUST_USE sp_error *selector_add_location(struct selector *selector, sp_location location,
                                         sp_location_id *id);
/* `sample` is one of the profile's, with a stack of ids from selector_add_location(). */
MUST_USE sp_error *selector_add_sample(struct selector *selector, sp_sample sample, uint32_t *id);
void selector_free(struct selector *selector);
