#include "walker.h"

#include "rules.h"

enum { PREFETCHED_BYTES = 4096 };

/* Only sp and pc are known of a blocked thread; the frame's size gives the frame pointer. */
static sp_error *recover_frame_pointer(const struct arch *arch, struct code_point *point,
                                       struct registers *registers, bool *recovered)
{
    if (register_known(registers, arch->fp) || !register_known(registers, arch->sp) ||
        !point->has_address)
        return NULL;
    if (!point->has_fp_distance)
        TRY(frame_pointer_distance(point->module, arch, point->address, &point->fp_distance));
    point->has_fp_distance = true;
    *recovered = point->fp_distance >= 0;
    if (*recovered)
        register_set(registers, arch->fp,
                     registers->values[arch->sp] + (uint64_t)point->fp_distance);
    return NULL;
}

static sp_error *walk_any_stack(const struct arch *arch, const struct code_map *map,
                                struct registers registers, const struct stack_copy *stack,
                                id_vec *frames, struct walk_end *end)
{
    bool is_leaf = true, needs_check = false;
    for (size_t depth = 0; depth < MAX_FRAMES; depth++) {
        struct code_point *point;
        TRY(map->find(map->context, registers.pc, is_leaf, &point));
        if (!point)
            return NULL;
        const struct unwind_rule *rule = point->rule;
        /* A handler returns to the trampoline's first instruction, not to the end of a call. */
        if (rule->signal_frame && !is_leaf) {
            is_leaf = true;
            continue;
        }
        if (needs_check && !rule->signal_frame &&
            !(point->has_address && may_be_return_address(point->module, arch, point->address + 1)))
            return NULL;
        TRY(vec_push(frames, point->id));
        if (rule->kind == RULE_NONE || rule->kind == RULE_OUTERMOST) {
            end->is_whole = rule->kind == RULE_OUTERMOST;
            return NULL;
        }
        bool recovered = false;
        uint64_t old_sp = registers.values[arch->sp], old_pc = registers.pc;
        enum step_result result = unwind_step(arch, rule, stack, &registers);
        if (result == STEP_NEEDS_REGISTER)
            TRY(recover_frame_pointer(arch, point, &registers, &recovered));
        if (recovered)
            result = unwind_step(arch, rule, stack, &registers);
        end->is_past_copy = result == STEP_PAST_COPY;
        if (result != STEP_DONE || (registers.values[arch->sp] == old_sp && registers.pc == old_pc))
            return NULL;
        needs_check = recovered || rule->kind != RULE_TABLE;
        end->assumed |= rule->kind == RULE_ASSUMED;
        is_leaf = rule->signal_frame;
        /* Coroutines and threads may start from a return address of zero. */
        if (!registers.pc && !is_leaf) {
            end->is_whole = !needs_check;
            return NULL;
        }
    }
    return NULL;
}

static sp_error *learn_step(const struct arch *arch, const struct code_map *map, uint64_t pc,
                            bool is_leaf, struct cached_step *step)
{
    struct code_point *point;
    TRY(map->find(map->context, pc, is_leaf, &point));
    *step = (struct cached_step){.pc = pc, .layout = map->layout * 2 + is_leaf};
    if (point) {
        step->id = point->id;
        step->rule = plain_rule_of(arch, point->rule);
    }
    return NULL;
}

/* Does a stack that is plain from end to end, with one cache line a frame; leaves any other. */
static sp_error *walk_plain_stack(struct walker *walker, const struct code_map *map,
                                  struct plain_frame frame, const struct stack_copy *stack,
                                  id_vec *frames, bool *is_whole)
{
    TRY(vec_reserve(frames, frames->count + MAX_FRAMES));
    /* Each frame's place is known only from the one before, so their cache misses would queue. */
    for (size_t at = 0; at < MIN(stack->bytes.size, (size_t)PREFETCHED_BYTES); at += 64)
        __builtin_prefetch(stack->bytes.data + at);
    for (size_t depth = 0; depth < MAX_FRAMES && frame.pc; depth++) {
        uint32_t layout = map->layout * 2 + !depth;
        struct cached_step *step = &walker->steps[hash_int(frame.pc + layout) % CACHED_STEPS];
        if (step->pc != frame.pc || step->layout != layout)
            TRY(learn_step(walker->arch, map, frame.pc, !depth, step));
        frames->items[frames->count + depth] = step->id;
        if (!plain_step(step->rule, stack, &frame)) {
            *is_whole = step->rule.base == PLAIN_OUTERMOST;
            frames->count += *is_whole ? depth + 1 : 0;
            break;
        }
        frame.pc &= walker->arch->code_address_mask;
    }
    return NULL;
}

sp_error *walk_stack(struct walker *walker, const struct code_map *map,
                     const struct registers *registers, const struct stack_copy *stack,
                     id_vec *frames, struct walk_end *end)
{
    const struct arch *arch = walker->arch;
    *end = (struct walk_end){0};
    if (register_known(registers, arch->fp))
        TRY(walk_plain_stack(walker, map,
                             (struct plain_frame){registers->pc, registers->values[arch->sp],
                                                  registers->values[arch->fp]},
                             stack, frames, &end->is_whole));
    return end->is_whole ? NULL : walk_any_stack(arch, map, *registers, stack, frames, end);
}
