/*
 * An unwind rule for code without tables, from following its instructions forward to a return.
 * Whatever the code did to its stack, it must undo on the way there; so this needs neither a symbol
 * nor the function's start, and looks at no word that the code itself would not.
 */
#pragma once

#include "libsample/base/hash.h"
#include "libsample/binary/arch/effect.h"
#include "libsample/binary/unwind_rule.h"

/* The instructions of one body of code that have been read so far. All zeros is none. */
struct decoded_code {
    struct int_map index;
    VEC(struct decoded) list;
};

struct code_source {
    void *context;
    /* Copies up to `size` bytes into `room`; empty if there are none to be had. */
    struct bytes (*read)(void *context, uint64_t address, uint8_t *room, size_t size);
    struct decoded_code *decoded;
};

/* All zeros, with `arch` set, is a fresh one. */
struct follower {
    const struct arch *arch;
    struct disassembler disassembler;
    bool has_opened;
    uint32_t search_count;
    struct arena expressions; /* of the rules that it has made */
};

enum follow_reach {
    FOLLOW_GLANCE, /* only if it returns within a few instructions */
    FOLLOW_NEAR,
    FOLLOW_FAR,
};

void decoded_code_free(struct decoded_code *code);
void follower_free(struct follower *follower);

/*
 * `pc` is the next instruction to run: a return address, unless `is_leaf`. The rule is untouched
 * if no way is found.
 */
MUST_USE sp_error *follow_to_return(struct follower *follower, const struct code_source *source,
                                    uint64_t pc, bool is_leaf, enum follow_reach reach,
                                    struct unwind_rule *rule);
/* Whether the code from `start` comes to `address` without a jump. True if it cannot be read. */
MUST_USE sp_error *follow_straight(struct follower *follower, const struct code_source *source,
                                   uint64_t start, uint64_t address, bool *arrives);
