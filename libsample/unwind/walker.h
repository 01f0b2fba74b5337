/*
 * The unwinder: from a thread's registers and a copy of its stack to its frames. It never reads the
 * live stack. The caller's code_map resolves each pc to a code_point with an unwind rule.
 *
 * rules.h chooses that rule. In order of preference, it comes from:
 *   1. the module's CFI, or Go's table;
 *   2. symbolic execution of the code up to a return (follow.h, path.h);
 *   3. the assumption of a frame pointer.
 *
 * walk_stack() first tries cached compact rules (compact_rule.h). If any frame lacks one, it
 * restarts with the general step (step.h, expression.h), which tracks all registers.
 *
 * Where the callers are on a stack that was not copied, the sample's frame-pointer chain continues:
 * always in Go, and elsewhere for as long as each function's code shows a frame pointer.
 *
 * A 32-bit x86 thread takes the general step with its own register numbers and word size, and
 * without method 2.
 *
 * A return address from 2 or 3 must follow a call instruction, if its code is in a file. When a
 * step fails, a fallback rule may be tried. If that fails too, the stack is truncated there and the
 * reason is reported: the unwinder never scans the stack for likely return addresses.
 */
#pragma once

#include "compact_rule.h"

#include "libsample/base/truncation_reason.h"
#include "libsample/binary/module.h"

/* The unwinder's information about one code address. */
struct code_point {
    uint32_t id; /* assigned by the code_map, and returned in `frames` */
    bool is_leaf, has_address, has_fp_distance;
    bool is_after_call; /* false until verified */
    bool knows_frame_record, has_frame_record;
    int32_t fp_distance;
    struct module *module;
    uint64_t address; /* the ELF virtual address */
    const struct unwind_rule *rule, *fallback_rule;
};

/* The code of one process. */
struct code_map {
    void *context;
    uint32_t layout; /* maps with equal layouts return the same points */
    /* Sets *point, with its rule filled in; or to NULL if `pc` is unmapped. */
    sp_error *(*find)(void *context, uint64_t pc, bool is_leaf, struct code_point **point);
    sp_error *(*find_fallback_rule)(void *context, struct code_point *point);
};

enum { CACHED_STEPS = 8192, MAX_FRAMES = 16384 };

/* An entry of the direct-mapped cache of compact rules. */
struct cached_step {
    uint64_t pc;
    uint32_t layout; /* 2 * layout + is_leaf */
    uint32_t id;
    struct compact_rule rule;
};

/* To initialize, zero it and set `arch`. */
struct walker {
    const struct arch *arch;
    struct cached_step steps[CACHED_STEPS];
    /* Of the latest walk's frames; 0 for those that came from the frame-pointer chain. */
    uint64_t stack_pointers[MAX_FRAMES];
};

/* A thread's state at the time of a sample. */
struct snapshot {
    const struct registers *registers;
    struct stack_copy stack;
    /* The return addresses from the frame-pointer chain, if the sample has one. */
    struct cursor chain;
};

struct walk_result {
    enum truncation_reason cut;
    bool assumed; /* some frame was unwound by assuming a frame pointer */
};

/* Appends the ids of the frames, innermost first; none if the pc is in no mapping. */
MUST_USE sp_error *walk_stack(struct walker *walker, const struct code_map *map,
                              const struct snapshot *snapshot, id_vec *frames,
                              struct walk_result *end);
