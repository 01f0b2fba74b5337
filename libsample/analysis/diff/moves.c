/*
 * Each sample's cost is done by a worker: its innermost function that both sides use. What a
 * worker gains under some function, but not over the whole program, has only moved there.
 */
#include "moves.h"

/* A side that has less than this share of the other's cost does not use the function. */
#define STRAY_SHARE 0.05
/* Noise alone makes some of any growth look moved. */
#define NOTABLE_SHARE (1.0 / 3)

struct gains {
    struct function_changes *result;
    VEC(double) of_worker; /* by function, and then for samples that have no worker */
    struct int_map pairs;  /* (2 * function + kind, worker) -> a place in `of_pair` */
    VEC(double) of_pair;
    VEC(size_t) counted_until; /* by function, so that recursion counts once */
    size_t samples;
};

static void gains_free(struct gains *gains)
{
    vec_free(&gains->of_worker);
    int_map_free(&gains->pairs);
    vec_free(&gains->of_pair);
    vec_free(&gains->counted_until);
}

static bool both_use(const struct change *inclusive)
{
    return fmin(inclusive->base, inclusive->new) >=
           STRAY_SHARE * fmax(inclusive->base, inclusive->new);
}

static sp_error *add_gain(struct gains *gains, uint32_t function, enum cost_kind kind,
                          uint32_t worker, double gain)
{
    if (gains->result->of[kind].items[function].verdict != VERDICT_INCREASE)
        return NULL;
    uint64_t key = id_pair(2 * function + kind, worker);
    uint32_t place = int_map_get(&gains->pairs, key);
    if (place == NO_ID) {
        place = (uint32_t)gains->of_pair.count;
        TRY(int_map_put(&gains->pairs, key, place));
        TRY(vec_push(&gains->of_pair, 0));
    }
    gains->of_pair.items[place] += gain;
    return NULL;
}

static sp_error *add_stack(void *context, const struct compared_stack *stack)
{
    struct gains *gains = context;
    const struct change *inclusive = gains->result->of[COST_INCLUSIVE].items;
    size_t at = 0;
    while (at < stack->depth && !both_use(&inclusive[stack->functions[at]]))
        at++;
    uint32_t worker =
        at < stack->depth ? stack->functions[at] : (uint32_t)gains->of_worker.count - 1;
    gains->of_worker.items[worker] += stack->growth;
    gains->samples++;
    TRY(add_gain(gains, stack->functions[0], COST_SELF, worker, stack->growth));
    for (size_t i = 0; i < stack->depth; i++) {
        size_t *counted_until = &gains->counted_until.items[stack->functions[i]];
        if (*counted_until != gains->samples)
            TRY(add_gain(gains, stack->functions[i], COST_INCLUSIVE, worker, stack->growth));
        *counted_until = gains->samples;
    }
    return NULL;
}

static const char *build_of(const struct side *side)
{
    const sp_profile *profile = side->profiles.items[0].profile;
    return sp_profile_mapping_count(profile) ? sp_profile_mapping(profile, 0).build_id : "";
}

/* Within one build nothing is renamed or inlined: memory that another function holds is other
 * memory. */
static bool are_snapshots(const struct comparison *comparison)
{
    return starts_with(comparison->metric.name, "inuse_") &&
           equal(build_of(&comparison->sides[BASE]), build_of(&comparison->sides[NEW]));
}

sp_error *moves_find(const struct comparison *comparison, struct function_changes *result)
{
    SCOPED(gains_free) struct gains gains = {.result = result};
    size_t count = comparison->functions.count;
    bool any_increase = false;
    for (int kind = 0; kind < COST_KINDS; kind++) {
        TRY(vec_extend_to(&result->moved[kind], count));
        vec_each (change, &result->of[kind])
            any_increase |= change->verdict == VERDICT_INCREASE;
    }
    if (!any_increase || are_snapshots(comparison))
        return NULL;
    TRY(vec_extend_to(&gains.of_worker, count + 1));
    TRY(vec_extend_to(&gains.counted_until, count));
    TRY(comparison_each_stack(comparison, add_stack, &gains));
    vec_each (pair, &gains.pairs.entries) {
        uint32_t owner = (uint32_t)(pair->key >> 32), worker = (uint32_t)pair->key;
        result->moved[owner % 2].items[owner / 2] +=
            fmax(gains.of_pair.items[pair->value] - fmax(gains.of_worker.items[worker], 0), 0);
    }
    for (int kind = 0; kind < COST_KINDS; kind++)
        for (size_t i = 0; i < count; i++)
            if (result->moved[kind].items[i] <
                NOTABLE_SHARE * growth_of(&result->of[kind].items[i]))
                result->moved[kind].items[i] = 0;
    return NULL;
}
