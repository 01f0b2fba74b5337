/* Stacks as written to a profile: with tail calls restored, and flags that become labels. */
#pragma once

#include "libsample/trace/address_space/stacks.h"
#include "libsample/trace/address_space/tail_calls.h"
#include "libsample/trace/events/label_sets.h"

/* How a stack's callers were found, other than by unwind tables. */
enum {
    BY_TAIL_CALL = 1,
    BY_CODE = 2,
    BY_FRAME_POINTER = 4,
    FLAGS_TRUNCATION_SHIFT = 3, /* the higher bits hold an enum truncation_reason */
};

struct shown_stack {
    const uint32_t *ids;
    uint32_t depth;
    uint32_t flags; /* equal flags give equal labels */
};

struct shown_stacks {
    VEC(struct shown_stack) list; /* by stack id */
    struct tail_calls tail_calls;
    id_vec frames;
    struct arena arena;
};

void shown_stacks_free(struct shown_stacks *shown);
/* Adds the table's new stacks. This may add sites, which must be symbolized before writing. */
MUST_USE sp_error *shown_stacks_update(struct shown_stacks *shown, struct stack_table *table);
MUST_USE sp_error *stack_flags_to_labels(uint32_t flags, label_vec *labels);
