/*
 * Symbolic registers and stack contents along one execution path, in terms of their initial values.
 * A value is an initial register plus a constant, or the word at a value plus a constant:
 *
 *     mov rsp, [rsp + 64]       rsp = [rsp0 + 64]
 *     pop rbx                   rbx = [[rsp0 + 64]]      rsp = [rsp0 + 64] + 8
 */
#pragma once

#include "libsample/base/arena.h"
#include "libsample/binary/arch/arch.h"
#include "libsample/binary/arch/effect.h"

enum { MAX_LOADS = 3, MAX_STORES = 32, PATH_REGISTERS = 16 };

/* Roots other than registers. Each unknown value gets a unique root, so it equals only itself. */
enum { ROOT_START = PATH_REGISTERS, FIRST_UNKNOWN_ROOT };

struct value {
    uint32_t root; /* ROOT_START is the path's first address */
    uint32_t loads;
    uint32_t offsets[MAX_LOADS + 1]; /* signed; one before each load, and one after the last */
};

struct path {
    uint64_t start, pc;
    uint32_t unknowns;
    struct value registers[PATH_REGISTERS];
    size_t store_count;
    struct {
        struct value address, value;
    } stores[MAX_STORES];
};

void path_begin(struct path *path, uint64_t pc);
/* Applies everything except control flow. A call is assumed to return and preserve the stack. */
void path_apply(struct path *path, const struct arch *arch, const struct effect *effect);
struct value path_pop(struct path *path, const struct arch *arch);

/* Builds the rule that computes the path's registers and `pc`. `pc` and sp must be known. */
MUST_USE sp_error *path_rule(const struct path *path, const struct arch *arch, struct value pc,
                             struct arena *arena, struct unwind_rule *rule);

static inline bool value_is_known(struct value value)
{
    return value.root < ROOT_START;
}

/* False unless a and b differ by a constant. */
bool value_distance(struct value a, struct value b, int32_t *a_above_b);
