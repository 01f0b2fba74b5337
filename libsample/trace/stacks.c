/* From one sample's call chain, registers and stack copy to a list of sites. */
#include "state.h"

#include "libsample/binary/rules.h"

#include <linux/perf_event.h>
#include <sys/uio.h>

enum { MAX_FRAMES = 16384, TOUCH_SIZE = 1 << 16 };
#define CHECK_INTERVAL_NS (5 * NS_PER_MS)
#define TOUCH_INTERVAL_NS (2 * NS_PER_MS)

struct walk {
    struct trace *trace;
    struct process *process;
    const struct region *region; /* of the latest frame; the next is often in the same one */
    bool assumed;
};

static sp_error *find_segment(struct image *image, const struct region *region, uint64_t offset,
                              uint32_t *index)
{
    for (*index = 0; *index < image->segments.count; ++*index) {
        const struct segment *segment = &image->segments.items[*index];
        if (offset - segment->offset < segment->end - segment->start)
            return NULL;
    }
    return vec_push(&image->segments, (struct segment){region->start, region->end, region->offset});
}

static sp_error *add_site(struct trace *trace, const struct region *region, uint64_t offset,
                          uint64_t key, struct site **site)
{
    struct site added = {
        .image = region->image, .offset = offset, .id = (uint32_t)trace->sites.count};
    image_seek_file(trace, added.image);
    TRY(find_segment(added.image, region, offset, &added.segment));
    TRY(allocated(*site = arena_copy(&trace->arena, &added, sizeof added)));
    TRY(vec_push(&trace->sites, *site));
    TRY(int_map_put(&added.image->sites, key, added.id));
    return symbolizer_request(trace, *site);
}

/* *site is NULL if nothing is mapped there. */
static inline sp_error *site_at(struct walk *walk, uint64_t pc, bool is_leaf, struct site **site)
{
    /* A return address points past its call, perhaps into the next line or function. */
    uint64_t address = is_leaf ? pc : pc - 1;
    const struct region *region = walk->region;
    if (!region || address < region->start || address >= region->end)
        region = walk->region = vec_floor(&walk->process->regions, start, address);
    *site = NULL;
    if (!region || address >= region->end)
        return NULL;
    uint64_t offset = address - region->start + region->offset, key = offset << 1 | is_leaf;
    uint32_t id = int_map_get(&region->image->sites, key);
    if (id == SP_NONE)
        return add_site(walk->trace, region, offset, key, site);
    *site = walk->trace->sites.items[id];
    return NULL;
}

static bool file_address(const struct site *site, uint64_t *address)
{
    const struct elf_file *elf = site->image->module->elf;
    *address = site->offset;
    return !elf || elf_address_of_offset(elf, site->offset, address);
}

/* A look at the file for each new address would be a tenth of the recorder's time. */
static bool is_overwritten(struct image *image)
{
    int64_t now = monotonic_ns();
    if (image->module->elf && !image->is_overwritten &&
        now - image->checked_at_ns > CHECK_INTERVAL_NS) {
        image->is_overwritten = elf_file_was_overwritten(image->module->elf);
        image->checked_at_ns = now;
    }
    return image->is_overwritten;
}

static sp_error *find_rule(struct trace *trace, struct site *site, bool is_leaf)
{
    union unwind_rule_buffer buffer = {.rule.kind = RULE_NONE};
    struct module *module = site->image->module;
    uint64_t address;
    if (file_address(site, &address) && !is_overwritten(site->image))
        TRY(rule_for_address(module, trace->options.arch, address, is_leaf, &buffer.rule));
    return allocated(site->rule =
                         arena_copy(&trace->arena, &buffer.rule, unwind_rule_size(&buffer.rule)));
}

/* Only sp and pc are known of a blocked thread; the frame's size gives the frame pointer. */
static sp_error *recover_frame_pointer(const struct arch *arch, struct site *site,
                                       struct registers *registers, bool *recovered)
{
    uint64_t address;
    if (register_known(registers, arch->fp) || !register_known(registers, arch->sp) ||
        !file_address(site, &address))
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
        if (!site->rule)
            TRY(find_rule(trace, site, is_leaf));
        const struct unwind_rule *rule = site->rule;
        /* A handler returns to the trampoline's first instruction, not to the end of a call. */
        if (rule->signal_frame && !is_leaf) {
            is_leaf = true;
            continue;
        }
        if (needs_check && !rule->signal_frame &&
            !(file_address(site, &address) &&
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
            TRY(walk_stack(&user, event, &whole));
    }
    if (user.process->program)
        user.process->program->samples_as_program++;
    trace->totals.assumed += user.assumed ? sample->count : 0;
    return whole ? NULL : vec_push(&trace->stack, SITE_TRUNCATED);
}
