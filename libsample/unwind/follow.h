/*
 * Derives an unwind rule for code without CFI, by symbolically executing it (path.h) up to a
 * return. A function must restore the stack before it returns, so this needs neither a symbol nor
 * the function's start, and the rule reads only stack words that the code itself would read.
 */
#pragma once

#include "libsample/base/keyed.h"
#include "libsample/binary/arch/arch.h"
#include "libsample/binary/arch/effect.h"

/* A cache of one module's decoded instructions. A zeroed struct is empty. */
struct decoded_code {
    KEYED(struct decoded) list; /* by address */
};

struct code_source {
    void *context;
    /* Copies up to `size` bytes into `buffer`. Empty if the code is unavailable. */
    struct bytes (*read)(void *context, uint64_t address, uint8_t *buffer, size_t size);
    struct decoded_code *decoded;
};

/* To initialize, zero it and set `arch`. */
struct follower {
    const struct arch *arch;
    struct disassembler disassembler;
    bool tried_to_open;
    uint32_t search_count;
    struct arena expressions; /* storage for the generated rules */
};

/* The maximum number of instructions that a search visits. */
enum follow_limit {
    FOLLOW_EPILOGUE = 4, /* just an epilogue; cheap enough for every address in JIT code */
    FOLLOW_NEAR = 1000,  /* for JIT code where the frame pointer has failed */
    FOLLOW_FAR = 50000,  /* for code in files; only this limit yields RULE_JUMP */
};

void decoded_code_free(struct decoded_code *code);
void follower_free(struct follower *follower);

/* `pc` executes next, and is a return address unless `is_leaf`. Failure leaves `rule` as is. */
MUST_USE sp_error *follow_to_return(struct follower *follower, const struct code_source *source,
                                    uint64_t pc, bool is_leaf, enum follow_limit limit,
                                    struct unwind_rule *rule);
/* Whether execution falls through from `start` to `address`. True without a disassembler. */
MUST_USE sp_error *follow_straight(struct follower *follower, const struct code_source *source,
                                   uint64_t start, uint64_t address, bool *arrives);
/* Whether execution falls through from `pc` to a nearby hlt. Compilers emit none, but it ends the
 * assembly that starts a process, thread or coroutine, which has nothing to return to. */
MUST_USE sp_error *follow_to_halt(struct follower *follower, const struct code_source *source,
                                  uint64_t pc, bool *halts);
