/* From a thread's registers and a copy of its stack to its frames. */
#pragma once

#include "plain_rule.h"

#include "libsample/base/stack_cut.h"
#include "libsample/binary/module.h"

/* What the walker needs to know of a code address. */
struct code_point {
    uint32_t id; /* the caller's own number for it */
    bool is_leaf, has_address, has_fp_distance;
    bool is_after_call; /* found to be so; false until then */
    int32_t fp_distance;
    struct module *module;
    uint64_t address; /* in the module's own terms */
    const struct unwind_rule *rule, *second_rule;
};

/* The code of one process. */
struct code_map {
    void *context;
    uint32_t layout; /* maps with the same layout give the same answers */
    /* *point has its rule, or is NULL if nothing is mapped there. */
    sp_error *(*find)(void *context, uint64_t pc, bool is_leaf, struct code_point **point);
    sp_error *(*find_second_rule)(void *context, struct code_point *point);
};

enum { CACHED_STEPS = 8192, MAX_FRAMES = 16384 };

/* What was last learnt about an address in one layout. */
struct cached_step {
    uint64_t pc;
    uint32_t layout; /* doubled, plus one for a leaf */
    uint32_t id;
    struct plain_rule rule;
};

/* All zeros, with `arch` set, is a fresh one. */
struct walker {
    const struct arch *arch;
    struct cached_step steps[CACHED_STEPS];
};

/* A thread at one moment. */
struct snapshot {
    const struct registers *registers;
    struct stack_copy stack;
    /* The return addresses along its frame pointers, if they were collected then. */
    struct cursor chain;
};

struct walk_end {
    enum stack_cut cut;
    bool assumed; /* some frame was unwound by assuming a frame pointer */
};

/* Appends the ids of the frames, innermost first; none if the pc is in no mapping. */
MUST_USE sp_error *walk_stack(struct walker *walker, const struct code_map *map,
                              const struct snapshot *snapshot, id_vec *frames,
                              struct walk_end *end);
