/*
 * Merges an interpreter's frames (events/interpreted.h) into a native stack, by stack address.
 *
 * Interpreted frames become the callees of the native frame that runs them, so the time spent
 * interpreting is their own. That native frame is shown as the evaluator as a whole: its inlined
 * helpers and its cold parts would split each interpreted caller into many.
 *
 * The time in an interpreter's own JIT code is the frame's too. That code does not keep its frame's
 * position up to date, except around a call to another frame, so the innermost gets no line.
 */
#pragma once

#include "sites.h"

/* Zero-initialize. */
struct interpreted_sites {
    struct interner strings, keys;
    id_vec sites; /* by id in `keys` */
    id_vec merged;
};

/* `frames`, from `first` on, are those of a walk with these `stack_pointers`. If the two stacks do
 * not fit together, clears *fits and changes nothing. May set *truncation. */
MUST_USE sp_error *interpreted_frames_merge(struct interpreted_sites *known,
                                            struct site_finder *finder, struct bytes interpreted,
                                            const uint64_t *stack_pointers, size_t first,
                                            id_vec *frames, enum truncation_reason *truncation,
                                            bool *fits);
void interpreted_sites_free(struct interpreted_sites *known);
