#include "walker.h"

#include "rules.h"

enum {
    PREFETCHED_BYTES = 4096, /* the innermost frames; the walk may never reach the rest */
    CACHE_LINE_SIZE = 64,
    MAX_ASSUMED_FRAME_SIZE = 1 << 16, /* an fp further above sp is taken for other data */
    LONG_CHAIN = 100, /* perhaps truncated: the kernel's limit is 127 frames, its own included */
};

/* A blocked thread's sample has only sp and pc. The frame's size gives the frame pointer. */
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

struct walk {
    const struct arch *native, *arch; /* they differ for 32-bit code */
    const struct code_map *map;
    const struct snapshot *snapshot;
    id_vec *frames;
    struct walk_result *end;
    struct registers registers;
    uint64_t *stack_pointers;
    size_t depth;
    struct code_point *point; /* NULL once the stack has ended */
    bool is_new_frame;        /* `point` was not reached by a jump */
    bool sp_is_assumed;       /* sp derives from an assumed frame pointer, and may be wrong */
};

static sp_error *push_frame(struct walk *walk, const struct code_point *point, uint64_t sp)
{
    if (walk->depth < MAX_FRAMES)
        walk->stack_pointers[walk->depth++] = sp;
    return vec_push(walk->frames, point->id);
}

static sp_error *find_point(const struct walk *walk, uint64_t pc, bool is_leaf,
                            struct code_point **point)
{
    TRY(walk->map->find(walk->map->context, pc, is_leaf, point));
    /* A signal handler returns to the trampoline's first instruction, which follows no call. */
    return *point && (*point)->rule->signal_frame && !is_leaf
               ? walk->map->find(walk->map->context, pc, true, point)
               : NULL;
}

static bool may_be_caller(const struct arch *arch, struct code_point *point)
{
    if (!point->is_after_call && point->has_address)
        point->is_after_call = point->rule->signal_frame ||
                               may_be_return_address(point->module, arch, point->address + 1);
    return point->is_after_call;
}

static bool lacks_link_register(const struct walk *walk)
{
    const struct registers *sampled = walk->snapshot->registers;
    return !walk->arch->call_pushes_return_address && walk->registers.pc == sampled->pc &&
           !register_known(sampled, walk->arch->return_column);
}

static enum truncation_reason
truncation_reason(const struct walk *walk, const struct unwind_rule *rule, enum step_result result)
{
    const struct module *module = walk->point->module;
    const uint64_t *values = walk->registers.values;
    bool is_bad_fp = rule->kind == RULE_ASSUMED &&
                     values[walk->arch->fp] - values[walk->arch->sp] > MAX_ASSUMED_FRAME_SIZE;
    if (result == STEP_PAST_COPY && !is_bad_fp)
        return TRUNCATION_PAST_COPY;
    if (result == STEP_OTHER_STACK && rule->kind == RULE_TABLE)
        return TRUNCATION_OTHER_STACK;
    if (result == STEP_BELOW_COPY)
        return TRUNCATION_RED_ZONE;
    if (result == STEP_NEEDS_REGISTER)
        return TRUNCATION_REGISTER;
    if (rule->kind == RULE_TABLE && lacks_link_register(walk))
        return TRUNCATION_LINK_REGISTER;
    if (module->kind == MODULE_JIT)
        return TRUNCATION_GENERATED;
    if (!module->elf || file_watch_saw_change(&module->elf->watch))
        return TRUNCATION_NO_FILE;
    return rule->kind == RULE_TABLE ? TRUNCATION_BAD_TABLES : TRUNCATION_NO_TABLES;
}

/* Advances to the caller. On failure, sets *cut and leaves the walk unchanged. */
static sp_error *step_by(struct walk *walk, const struct unwind_rule *rule,
                         enum truncation_reason *cut)
{
    const struct arch *arch = walk->arch;
    const struct stack_copy *stack = &walk->snapshot->stack;
    struct registers registers = walk->registers;
    bool recovered = false;
    enum step_result result =
        rule->kind == RULE_NONE ? STEP_FAILED : unwind_step(arch, rule, stack, &registers);
    if (result == STEP_NEEDS_REGISTER)
        TRY(recover_frame_pointer(arch, walk->point, &registers, &recovered));
    if (recovered)
        result = unwind_step(arch, rule, stack, &registers);
    bool is_jump = rule->kind == RULE_JUMP, is_reliable = rule->kind == RULE_TABLE && !recovered,
         has_moved = registers.values[arch->sp] != walk->registers.values[arch->sp] ||
                     registers.pc != walk->registers.pc;
    struct code_point *next = NULL;
    if (result == STEP_DONE && has_moved)
        TRY(find_point(walk, registers.pc, rule->signal_frame || is_jump, &next));
    /* Coroutines and threads may start from a return address of zero. */
    bool is_bottom =
        next ? next->rule->kind == RULE_BOTTOM
             : result == STEP_DONE && !registers.pc && is_reliable && !rule->signal_frame;
    bool is_valid = is_bottom || !next ? is_bottom
                    : is_jump          ? next->module == walk->point->module
                                       : is_reliable || may_be_caller(arch, next);
    *cut = is_valid ? TRUNCATION_NONE : truncation_reason(walk, rule, result);
    if (!is_valid)
        return NULL;
    walk->end->assumed |= rule->kind == RULE_ASSUMED;
    walk->sp_is_assumed = rule->kind == RULE_ASSUMED;
    walk->registers = registers;
    walk->point = is_bottom ? NULL : next;
    walk->is_new_frame = !is_jump;
    return NULL;
}

static sp_error *step(struct walk *walk)
{
    struct code_point *point = walk->point;
    enum truncation_reason *cut = &walk->end->cut, fallback_cut;
    /* The point's rules are for the other instruction set, as those of generated code always are
     * in a 32-bit process. */
    if (module_arch(point->module, walk->native) != walk->arch) {
        union unwind_rule_buffer buffer;
        by_frame_pointer(walk->arch, point->module->kind == MODULE_JIT ? RULE_ASSUMED : RULE_NONE,
                         &buffer.rule);
        return step_by(walk, &buffer.rule, cut);
    }
    TRY(step_by(walk, point->rule, cut));
    if (!*cut || *cut == TRUNCATION_NO_FILE || walk->sp_is_assumed ||
        (point->rule->kind == RULE_TABLE && *cut != TRUNCATION_BAD_TABLES))
        return NULL;
    if (!point->fallback_rule)
        TRY(walk->map->find_fallback_rule(walk->map->context, point));
    TRY(step_by(walk, point->fallback_rule, &fallback_cut));
    *cut = fallback_cut ? *cut : TRUNCATION_NONE;
    return NULL;
}

/* Skips the chain's entries for frames already unwound. False if the two are inconsistent. */
static bool skip_unwound_frames(const struct walk *walk, struct cursor *chain)
{
    const struct snapshot *snapshot = walk->snapshot;
    for (struct cursor ahead = *chain; ahead.left;)
        if (cursor_u64(&ahead) == walk->registers.pc) {
            *chain = ahead;
            return true;
        }
    /* C code may have no frame records. Its CFI restores the frame pointer; Go's does not. */
    uint8_t fp = walk->arch->fp;
    if (!register_known(snapshot->registers, fp) || !register_known(&walk->registers, fp))
        return false;
    uint64_t first = snapshot->registers->values[fp], link = first,
             restored = walk->registers.values[fp];
    while (link >= snapshot->stack.start - RED_ZONE &&
           link < walk->registers.values[walk->arch->sp])
        if (!cursor_u64(chain) || !stack_read(&snapshot->stack, link, &link))
            return false;
    return restored == first || restored == link;
}

static sp_error *find_frame_record(const struct arch *arch, struct code_point *point)
{
    if (!point->knows_frame_record && point->has_address)
        TRY(has_frame_record(point->module, arch, point->address, &point->has_frame_record));
    point->knows_frame_record = true;
    return NULL;
}

/* The callers' stack was not copied, but the frame-pointer chain continues into it. */
static sp_error *follow_to_other_stack(struct walk *walk, enum truncation_reason reason)
{
    const struct snapshot *snapshot = walk->snapshot;
    struct cursor chain = snapshot->chain;
    walk->end->cut = reason;
    if (!skip_unwound_frames(walk, &chain))
        return NULL;
    for (struct code_point *point = walk->point; point && chain.left;) {
        /* Past a function without a frame record, the chain would skip its caller. */
        if (reason != TRUNCATION_GO_SWITCH) {
            TRY(find_frame_record(walk->arch, point));
            if (!point->has_frame_record)
                return NULL;
        }
        TRY(find_point(walk, cursor_u64(&chain) & walk->arch->code_address_mask, false, &point));
        /* A goroutine's outermost frame is synthetic, and follows no call. */
        if (!point || (point->rule->kind != RULE_OUTERMOST && !may_be_caller(walk->arch, point)))
            return NULL;
        TRY(push_frame(walk, point, 0));
        if (point->rule->kind == RULE_OUTERMOST) {
            walk->end->cut = TRUNCATION_NONE;
            return NULL;
        }
    }
    if (snapshot->chain.left / sizeof(uint64_t) >= LONG_CHAIN)
        walk->end->cut = TRUNCATION_TOO_DEEP;
    return NULL;
}

static sp_error *walk_from_point(struct walk *walk)
{
    for (size_t depth = 0; walk->point && !walk->end->cut; depth++) {
        if (depth == MAX_FRAMES) {
            walk->end->cut = TRUNCATION_TOO_DEEP;
            break;
        }
        if (walk->is_new_frame)
            TRY(push_frame(walk, walk->point, walk->registers.values[walk->arch->sp]));
        if (walk->point->rule->kind == RULE_OUTERMOST)
            break;
        if (walk->point->rule->kind == RULE_SWITCH)
            return follow_to_other_stack(walk, TRUNCATION_GO_SWITCH);
        TRY(step(walk));
    }
    return walk->end->cut == TRUNCATION_OTHER_STACK
               ? follow_to_other_stack(walk, TRUNCATION_OTHER_STACK)
               : NULL;
}

/* The sample of a blocked thread does not say whether its code is 32-bit, but its file does. */
static sp_error *walk_general_stack(struct walk walk)
{
    TRY(find_point(&walk, walk.registers.pc, true, &walk.point));
    walk.end->cut = walk.point ? TRUNCATION_NONE : TRUNCATION_NO_FILE;
    if (!walk.point)
        return NULL;
    walk.arch = walk.registers.is_compat && walk.native->compat
                    ? walk.native->compat
                    : module_arch(walk.point->module, walk.native);
    if (walk.arch == walk.native)
        return walk_from_point(&walk);
    const struct registers sampled = registers_of_compat(walk.arch, &walk.registers);
    struct snapshot snapshot = {&sampled, walk.snapshot->stack, walk.snapshot->chain};
    walk.registers = sampled;
    walk.snapshot = &snapshot;
    return walk_from_point(&walk);
}

static sp_error *fill_cached_step(const struct arch *arch, const struct code_map *map, uint64_t pc,
                                  bool is_leaf, struct cached_step *step)
{
    struct code_point *point;
    TRY(map->find(map->context, pc, is_leaf, &point));
    *step = (struct cached_step){.pc = pc, .layout = map->layout * 2 + is_leaf};
    if (point && module_arch(point->module, arch) == arch) {
        step->id = point->id;
        step->rule = compact_rule_of(arch, point->rule);
    }
    return NULL;
}

/* The fast path, at one cache line per frame. Succeeds only if every frame has a compact rule. */
static sp_error *walk_compact_stack(struct walker *walker, const struct code_map *map,
                                    struct compact_frame frame, const struct stack_copy *stack,
                                    id_vec *frames, bool *is_complete)
{
    TRY(vec_reserve(frames, frames->count + MAX_FRAMES));
    /* Each frame's address depends on the previous one, so cache misses would be serialized. */
    for (size_t at = 0; at < MIN(stack->bytes.size, (size_t)PREFETCHED_BYTES);
         at += CACHE_LINE_SIZE)
        __builtin_prefetch(stack->bytes.data + at);
    for (size_t depth = 0; depth < MAX_FRAMES && frame.pc; depth++) {
        uint32_t layout = map->layout * 2 + !depth;
        struct cached_step *step = &walker->steps[hash_int(frame.pc + layout) % CACHED_STEPS];
        if (step->pc != frame.pc || step->layout != layout)
            TRY(fill_cached_step(walker->arch, map, frame.pc, !depth, step));
        frames->items[frames->count + depth] = step->id;
        walker->stack_pointers[depth] = frame.sp;
        if (!compact_step(step->rule, stack, &frame)) {
            *is_complete = step->rule.base == COMPACT_OUTERMOST;
            frames->count += *is_complete ? depth + 1 : 0;
            break;
        }
        frame.pc &= walker->arch->code_address_mask;
    }
    return NULL;
}

sp_error *walk_stack(struct walker *walker, const struct code_map *map,
                     const struct snapshot *snapshot, id_vec *frames, struct walk_result *end)
{
    const struct arch *arch = walker->arch;
    const struct registers *registers = snapshot->registers;
    bool is_complete = false;
    *end = (struct walk_result){0};
    if (register_known(registers, arch->fp))
        TRY(walk_compact_stack(walker, map,
                               (struct compact_frame){registers->pc, registers->values[arch->sp],
                                                      registers->values[arch->fp]},
                               &snapshot->stack, frames, &is_complete));
    return is_complete ? NULL
                       : walk_general_stack((struct walk){arch, arch, map, snapshot, frames, end,
                                                          *registers, walker->stack_pointers,
                                                          .is_new_frame = true});
}
