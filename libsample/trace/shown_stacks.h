/* Stacks as they go into a profile: with their tail calls, and with what to say of them. */
#pragma once

#include "libsample/trace/address_space/stacks.h"
#include "libsample/trace/address_space/tail_calls.h"
#include "libsample/trace/events/label_sets.h"

/* How a stack's callers were found, other than by tables. */
enum {
    BY_TAIL_CALL = 1,
    BY_CODE = 2,
    BY_FRAME_POINTER = 4,
    MARKS_CUT_SHIFT = 3, /* an enum stack_cut lies above them */
};

struct shown_stack {
    const uint32_t *ids;
    uint32_t depth;
    uint32_t marks; /* stacks with equal ones have equal labels */
};

/* All zeros is an empty set. */
struct shown_stacks {
    VEC(struct shown_stack) list; /* by the id of the stack */
    struct tail_calls tail_calls;
    id_vec frames;
    struct arena arena;
};

void shown_stacks_free(struct shown_stacks *shown);
/* Adds the table's new stacks. That may add sites, which must be named before they are written. */
MUST_USE sp_error *shown_stacks_update(struct shown_stacks *shown, struct stack_table *table);
MUST_USE sp_error *marks_list_labels(uint32_t marks, label_vec *labels);
