/* A sample's anchor is its innermost function that both sides use. Cost that an anchor gains under
 * one function, but not in the program as a whole, has only moved there.
 *
 * Time in [kernel] may belong to any system call. So if that row has changed, it is the anchor of
 * all kernel time. */
#include "moves.h"

#include "libsample/profile/conventions.h"

/* With less than this share of the other side's cost, a side does not count as using a function. */
#define MIN_USE_SHARE 0.05
/* Noise makes part of any growth look moved, so a smaller share is ignored. */
#define MIN_MOVED_SHARE (1.0 / 3)

struct gains {
    const change_vec *changes;
    VEC(double) of_anchor;            /* by function; the last is for samples without an anchor */
    struct int_map pairs[COST_KINDS]; /* (function, anchor) -> index in `of_pair` */
    VEC(double) of_pair;
    VEC(size_t) last_sample; /* by function, so that recursion counts once */
    size_t samples;
    bool has_total_grown;
    uint32_t changed_kernel; /* that function, or NO_ID */
};

static void gains_free(struct gains *gains)
{
    vec_free(&gains->of_anchor);
    int_map_free(&gains->pairs[COST_SELF]);
    int_map_free(&gains->pairs[COST_INCLUSIVE]);
    vec_free(&gains->of_pair);
    vec_free(&gains->last_sample);
}

static bool both_use(const struct change *inclusive)
{
    return fmin(inclusive->base, inclusive->new) >=
           MIN_USE_SHARE * fmax(inclusive->base, inclusive->new);
}

static sp_error *add_gain(struct gains *gains, uint32_t function, enum cost_kind kind,
                          uint32_t anchor, double gain)
{
    if (gains->changes[kind].items[function].verdict == VERDICT_NOISE)
        return NULL;
    uint64_t key = id_pair(function, anchor);
    uint32_t index = int_map_get(&gains->pairs[kind], key);
    if (index == NO_ID) {
        index = (uint32_t)gains->of_pair.count;
        TRY(int_map_put(&gains->pairs[kind], key, index));
        TRY(vec_push(&gains->of_pair, 0));
    }
    gains->of_pair.items[index] += gain;
    return NULL;
}

static uint32_t find_changed_kernel(const struct comparison *comparison, const change_vec *self)
{
    for (uint32_t i = 0; i < self->count; i++)
        if (self->items[i].verdict != VERDICT_NOISE &&
            equal(comparison->functions.items[i].row.name, FRAME_KERNEL))
            return i;
    return NO_ID;
}

static bool runs_in_call(const struct compared_stack *stack)
{
    const struct stacks *stacks = &stack->entry->stacks;
    return *stacks_label(stacks, stack->sample, LABEL_SYSCALL).text &&
           !is_waiting(stacks, (uint32_t)stack->sample);
}

static uint32_t anchor_of(const struct gains *gains, const struct compared_stack *stack)
{
    if (gains->changed_kernel != NO_ID &&
        (stack->functions[0] == gains->changed_kernel || runs_in_call(stack)))
        return gains->changed_kernel;
    for (size_t i = 0; i < stack->depth; i++)
        if (both_use(&gains->changes[COST_INCLUSIVE].items[stack->functions[i]]))
            return stack->functions[i];
    return (uint32_t)gains->of_anchor.count - 1;
}

static sp_error *add_stack(void *context, const struct compared_stack *stack)
{
    struct gains *gains = context;
    uint32_t anchor = anchor_of(gains, stack);
    gains->of_anchor.items[anchor] += stack->growth;
    gains->samples++;
    TRY(add_gain(gains, stack->functions[0], COST_SELF, anchor, stack->growth));
    for (size_t i = 0; i < stack->depth; i++) {
        size_t *last_sample = &gains->last_sample.items[stack->functions[i]];
        if (*last_sample != gains->samples)
            TRY(add_gain(gains, stack->functions[i], COST_INCLUSIVE, anchor, stack->growth));
        *last_sample = gains->samples;
    }
    return NULL;
}

static const char *build_of(const struct side *side)
{
    const sp_profile *profile = side->profiles.items[0].profile;
    return sp_profile_mapping_count(profile) ? sp_profile_mapping(profile, 0).build_id : "";
}

/* Heap snapshots of one build: nothing was renamed or inlined, so no memory counts as moved. */
static bool are_snapshots(const struct comparison *comparison)
{
    return starts_with(comparison->metric.name, "inuse_") &&
           equal(build_of(&comparison->sides[BASE]), build_of(&comparison->sides[NEW]));
}

/* Sums each increase's moved cost. Its source is the largest loser under the main anchor. */
static sp_error *sum_moves(const struct gains *gains, enum cost_kind kind, move_vec *moves)
{
    SCOPED_MEMORY move_vec top_loss = {0};  /* by anchor */
    SCOPED_VEC(double) top_gain = {0};      /* by function */
    SCOPED_MEMORY id_vec main_anchor = {0}; /* by function: where `top_gain` is */
    const struct change *changes = gains->changes[kind].items;
    TRY(vec_extend_to(&top_loss, gains->of_anchor.count));
    TRY(vec_extend_to(&top_gain, moves->count));
    TRY(vec_extend_to(&main_anchor, moves->count));
    vec_each (pair, &gains->pairs[kind].entries) {
        uint32_t function = (uint32_t)(pair->key >> 32), anchor = (uint32_t)pair->key;
        double gain = gains->of_pair.items[pair->value],
               moved = gain - fmax(gains->of_anchor.items[anchor], 0);
        if (changes[function].verdict == VERDICT_INCREASE)
            moves->items[function].cost += fmax(moved, 0);
        else if (-gain > top_loss.items[anchor].cost)
            top_loss.items[anchor] = (struct move){-gain, .source = function};
        main_anchor.items[function] =
            moved > top_gain.items[function] ? anchor : main_anchor.items[function];
        top_gain.items[function] = fmax(top_gain.items[function], moved);
    }
    for (size_t i = 0; i < moves->count; i++) {
        struct move loss = top_loss.items[main_anchor.items[i]];
        moves->items[i].source = loss.cost > 0 ? loss.source : NO_ID;
        if (moves->items[i].cost < MIN_MOVED_SHARE * growth_of(&changes[i]))
            moves->items[i].cost = 0;
        moves->items[i].leaves_growth = main_anchor.items[i] == gains->changed_kernel &&
                                        gains->has_total_grown &&
                                        changes[i].low > moves->items[i].cost;
    }
    return NULL;
}

sp_error *moves_find(const struct comparison *comparison, const change_vec changes[COST_KINDS],
                     move_vec moves[COST_KINDS])
{
    SCOPED(gains_free)
    struct gains gains = {.changes = changes,
                          .has_total_grown = total_change(comparison)->verdict == VERDICT_INCREASE};
    size_t count = comparison->functions.count;
    bool any_increase = false;
    for (int kind = 0; kind < COST_KINDS; kind++) {
        TRY(vec_extend_to(&moves[kind], count));
        vec_each (change, &changes[kind])
            any_increase |= change->verdict == VERDICT_INCREASE;
    }
    if (!any_increase || are_snapshots(comparison))
        return NULL;
    gains.changed_kernel = find_changed_kernel(comparison, &changes[COST_SELF]);
    TRY(vec_extend_to(&gains.of_anchor, count + 1));
    TRY(vec_extend_to(&gains.last_sample, count));
    TRY(comparison_each_stack(comparison, add_stack, &gains));
    TRY(sum_moves(&gains, COST_SELF, &moves[COST_SELF]));
    return sum_moves(&gains, COST_INCLUSIVE, &moves[COST_INCLUSIVE]);
}
