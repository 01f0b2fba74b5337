#include "routines.h"

#include "libsample/binary/arch/effect.h"

/* A longer forward branch is assumed to leave the routine. */
enum { MAX_BRANCH_DISTANCE = 32 << 10 };

struct sweep {
    range_vec *found;
    uint64_t start;      /* of the current routine; 0 between routines */
    uint64_t max_target; /* in the current routine */
    uint64_t last_jump;  /* target of the jump that ended the previous routine, or 0 */
};

static sp_error *close_routine(struct sweep *sweep, uint64_t end, uint64_t jump)
{
    /* A jump into this range entered a loop at its test, or skipped padding: merge the two. */
    if (sweep->last_jump >= sweep->start && sweep->last_jump < end)
        vec_last(sweep->found)->end = end;
    else
        TRY(vec_push(sweep->found, (struct range){.start = sweep->start, .end = end}));
    sweep->start = sweep->max_target = 0;
    sweep->last_jump = jump;
    return NULL;
}

sp_error *routines_sweep(struct routines *routines, const struct arch *arch, struct bytes code,
                         uint64_t start, bool starts_with_routine)
{
    SCOPED(disassembler_close) struct disassembler disassembler = {0};
    uint64_t end = start + code.size;
    TRY(vec_push(&routines->swept, (struct range){.start = start, .end = end}));
    ranges_sort(&routines->swept);
    if (!arch || !arch->read_effect || !succeeded(disassembler_open(&disassembler, arch)))
        return NULL;
    struct sweep sweep = {&routines->found, .start = starts_with_routine ? start : 0};
    for (uint64_t at = start; at < end;) {
        struct effect effect = arch->read_effect(
            &disassembler, (struct bytes){code.data + (at - start), end - at}, at);
        if (!sweep.start && effect.kind != EFFECT_PADDING && effect.kind != EFFECT_STOP)
            sweep.start = at;
        at += effect.size;
        if (effect.kind == EFFECT_BRANCH && effect.target < MIN(end, at + MAX_BRANCH_DISTANCE))
            sweep.max_target = MAX(sweep.max_target, effect.target);
        if (sweep.start && (at >= end || (effect.kind >= EFFECT_JUMP && sweep.max_target < at)))
            TRY(close_routine(&sweep, at, effect.kind == EFFECT_JUMP ? effect.target : 0));
    }
    ranges_sort(&routines->found);
    return NULL;
}

void routines_free(struct routines *routines)
{
    vec_free(&routines->found);
    vec_free(&routines->swept);
}
