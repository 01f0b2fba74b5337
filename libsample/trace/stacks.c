/* From one sample's call chain, registers and stack copy to a list of sites. */
#include "state.h"

#include "libsample/unwind/rules.h"

#include <linux/perf_event.h>
#include <sys/uio.h>

enum { MAX_FRAMES = 16384, TOUCH_SIZE = 1 << 16, PREFETCHED_BYTES = 4096 };
#define TOUCH_INTERVAL_NS (2 * NS_PER_MS)

/* Only sp and pc are known of a blocked thread; the frame's size gives the frame pointer. */
static sp_error *recover_frame_pointer(const struct arch *arch, struct site *site,
                                       struct registers *registers, bool *recovered)
{
    uint64_t address;
    if (register_known(registers, arch->fp) || !register_known(registers, arch->sp) ||
        !site_address(site, &address))
        return NULL;
    if (!site->has_fp_distance)
        TRY(frame_pointer_distance(site->image->module, arch, address, &site->fp_distance));
    site->has_fp_distance = true;
    *recovered = site->fp_distance >= 0;
    if (*recovered)
        register_set(registers, arch->fp,
                     registers->values[arch->sp] + (uint64_t)site->fp_distance);
    return NULL;
}

/*
 * The kernel's copy stops at the first stack page that was never touched, as in a large unused
 * array. Reading across the gap maps it, and later copies are whole.
 */
static void touch_stack(struct trace *trace, const struct event *event, uint64_t start)
{
    if (!trace->options.live || !event->sample.copy_stopped_early ||
        (int64_t)event->time < trace->last_touch_ns + TOUCH_INTERVAL_NS)
        return;
    trace->last_touch_ns = (int64_t)event->time;
    char discarded[TOUCH_SIZE];
    process_vm_readv((pid_t)event->tid, &(struct iovec){discarded, sizeof discarded}, 1,
                     &(struct iovec){(void *)start, sizeof discarded}, 1, 0);
}

static sp_error *walk_stack(struct walk *walk, const struct event *event, bool *whole)
{
    struct trace *trace = walk->trace;
    const struct arch *arch = trace->options.arch;
    struct registers registers = event->sample.registers;
    struct stack_copy stack = {registers.values[arch->sp], event->stack};
    bool is_leaf = true, needs_check = false;
    for (size_t depth = 0; depth < MAX_FRAMES; depth++) {
        struct site *site;
        uint64_t address;
        TRY(site_at(walk, registers.pc, is_leaf, &site));
        if (!site)
            return depth ? NULL : vec_push(&trace->stack, SITE_UNKNOWN);
        TRY(site_find_rule(trace, site, is_leaf));
        const struct unwind_rule *rule = site->rule;
        /* A handler returns to the trampoline's first instruction, not to the end of a call. */
        if (rule->signal_frame && !is_leaf) {
            is_leaf = true;
            continue;
        }
        if (needs_check && !rule->signal_frame &&
            !(site_address(site, &address) &&
              may_be_return_address(site->image->module, arch, address + 1)))
            return NULL;
        TRY(vec_push(&trace->stack, site->id));
        if (rule->kind == RULE_NONE || rule->kind == RULE_OUTERMOST) {
            *whole = rule->kind == RULE_OUTERMOST;
            return NULL;
        }
        bool recovered = false;
        uint64_t old_sp = registers.values[arch->sp], old_pc = registers.pc;
        enum step_result result = unwind_step(arch, rule, &stack, &registers);
        if (result == STEP_NEEDS_REGISTER)
            TRY(recover_frame_pointer(arch, site, &registers, &recovered));
        if (recovered)
            result = unwind_step(arch, rule, &stack, &registers);
        if (result == STEP_PAST_COPY)
            touch_stack(trace, event, stack.start);
        if (result != STEP_DONE || (registers.values[arch->sp] == old_sp && registers.pc == old_pc))
            return NULL;
        needs_check = recovered || rule->kind != RULE_TABLE;
        walk->assumed |= rule->kind == RULE_ASSUMED;
        is_leaf = rule->signal_frame;
        /* Coroutines and threads may start from a return address of zero. */
        if (!registers.pc && !is_leaf) {
            *whole = !needs_check;
            return NULL;
        }
    }
    return NULL;
}

static sp_error *learn_step(struct walk *walk, uint64_t pc, bool is_leaf, struct cached_step *step)
{
    struct site *site;
    TRY(site_at(walk, pc, is_leaf, &site));
    *step = (struct cached_step){.pc = pc, .layout = walk->process->layout * 2 + is_leaf};
    if (!site)
        return NULL;
    TRY(site_find_rule(walk->trace, site, is_leaf));
    step->site = site->id;
    step->rule = plain_rule_of(walk->trace->options.arch, site->rule);
    return NULL;
}

/* Does a stack that is plain from end to end, with one cache line a frame; leaves any other. */
static sp_error *walk_plain_stack(struct walk *walk, const struct event *event, bool *whole)
{
    struct trace *trace = walk->trace;
    const struct arch *arch = trace->options.arch;
    const struct registers *registers = &event->sample.registers;
    if (!register_known(registers, arch->fp))
        return NULL;
    struct plain_frame frame = {registers->pc, registers->values[arch->sp],
                                registers->values[arch->fp]};
    struct stack_copy stack = {frame.sp, event->stack};
    TRY(vec_reserve(&trace->stack, trace->stack.count + MAX_FRAMES));
    /* Each frame's place is known only from the one before, so their cache misses would queue. */
    for (size_t at = 0; at < MIN(stack.bytes.size, (size_t)PREFETCHED_BYTES); at += 64)
        __builtin_prefetch(stack.bytes.data + at);
    for (size_t depth = 0; depth < MAX_FRAMES && frame.pc; depth++) {
        uint32_t layout = walk->process->layout * 2 + !depth;
        struct cached_step *step = &trace->steps[hash_int(frame.pc + layout) % CACHED_STEPS];
        if (step->pc != frame.pc || step->layout != layout)
            TRY(learn_step(walk, frame.pc, !depth, step));
        trace->stack.items[trace->stack.count + depth] = step->site;
        if (!plain_step(step->rule, &stack, &frame)) {
            *whole = step->rule.base == PLAIN_OUTERMOST;
            trace->stack.count += *whole ? depth + 1 : 0;
            break;
        }
        frame.pc &= arch->code_address_mask;
    }
    return NULL;
}

/* Follows the addresses that a recorder collected. *whole is cleared where they stop making sense.
 */
static sp_error *follow_chain(struct walk *kernel, struct walk *user, const struct event *event,
                              bool *whole)
{
    const struct sample_event *sample = &event->sample;
    id_vec *stack = &user->trace->stack;
    struct cursor in = cursor_over(event->chain, sample->big_endian);
    struct walk *walk = sample->in_kernel ? kernel : user;
    bool is_leaf = true;
    while (in.left && stack->count < MAX_FRAMES) {
        uint64_t pc = cursor_u64(&in);
        if (pc >= (uint64_t)PERF_CONTEXT_MAX) {
            walk = pc == (uint64_t)PERF_CONTEXT_KERNEL || pc == (uint64_t)PERF_CONTEXT_HV ? kernel
                                                                                          : user;
            is_leaf = true;
            continue;
        }
        if ((walk == user && sample->has_registers) || (!pc && stack->count))
            break;
        /* With precise events the sample's own address is the better one. */
        struct site *site;
        TRY(site_at(walk, !stack->count && sample->ip ? sample->ip : pc, is_leaf, &site));
        if (!site && !is_leaf && walk == user) {
            *whole = false;
            return NULL;
        }
        TRY(vec_push(stack, site ? site->id : SITE_UNKNOWN));
        is_leaf = false;
    }
    if (stack->count == MAX_FRAMES ||
        (sample->chain_limit && !sample->has_registers && stack->count >= sample->chain_limit))
        *whole = false;
    return NULL;
}

sp_error *unwind_sample(struct trace *trace, const struct event *event)
{
    const struct sample_event *sample = &event->sample;
    struct walk kernel = {.trace = trace}, user = {.trace = trace};
    TRY(process_of(trace, KERNEL_PID, &kernel.process));
    TRY(process_of(trace, event->pid, &user.process));
    trace->stack.count = 0;
    bool whole = true, unwinds = sample->has_registers && trace->options.arch &&
                                 register_known(&sample->registers, trace->options.arch->sp);
    TRY(follow_chain(&kernel, &user, event, &whole));
    struct site *site;
    if (!trace->stack.count && (sample->in_kernel || !unwinds)) {
        TRY(site_at(sample->in_kernel ? &kernel : &user, sample->ip, true, &site));
        TRY(vec_push(&trace->stack, site ? site->id : SITE_UNKNOWN));
    }
    /* Inside exec the registers are still the old program's, and there is no user stack yet. */
    user.process->is_starting &= sample->in_kernel;
    if (unwinds && user.process->is_starting) {
        TRY(site_at(&user, sample->registers.pc, true, &site));
        user.process->is_starting = !site;
    }
    if (sample->wants_unwind && !user.process->is_starting) {
        whole = false;
        if (unwinds)
            TRY(walk_plain_stack(&user, event, &whole));
        if (unwinds && !whole)
            TRY(walk_stack(&user, event, &whole));
    }
    if (user.process->program)
        user.process->program->samples_as_program++;
    trace->totals.assumed += user.assumed ? sample->count : 0;
    return whole ? NULL : vec_push(&trace->stack, SITE_TRUNCATED);
}
