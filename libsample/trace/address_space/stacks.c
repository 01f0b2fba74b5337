#include "stacks.h"

#include "libsample/profile/conventions.h"

#include <linux/perf_event.h>

enum { TOUCH_SIZE = 1 << 16 };            /* the kernel's largest stack copy */
#define TOUCH_INTERVAL_NS (2 * NS_PER_MS) /* limits the cost if copies keep stopping early */

sp_error *stack_table_init(struct stack_table *table, struct sites *sites)
{
    table->sites = sites;
    table->walker.arch = sites->images->origin->arch;
    for (uint32_t site = 0, stack; site < BRACKETED_SITES; site++)
        TRY(intern(&table->distinct, &site, sizeof site, &stack));
    return NULL;
}

void stack_table_free(struct stack_table *table)
{
    interner_free(&table->distinct);
    interpreted_sites_free(&table->interpreted);
    vec_free(&table->frames);
    vec_free(&table->heap_library.roles);
}

static sp_error *intern_frames(struct stack_table *table, uint32_t *stack)
{
    return intern(&table->distinct, table->frames.items, table->frames.count * sizeof *stack,
                  stack);
}

static sp_error *push_site(id_vec *frames, const struct site *site)
{
    return vec_push(frames, site ? site->code.id : SITE_UNKNOWN);
}

/* The kernel's stack copy stops at the first page that was never touched, as in a large unused
 * array. Reading across the gap faults those pages in, so later copies are complete. */
static void touch_stack(struct stack_table *table, const struct event *event)
{
    const struct origin *origin = table->sites->images->origin;
    if (!origin->live || !event->capture.copy_stopped_early ||
        (int64_t)event->time < table->last_touch_ns + TOUCH_INTERVAL_NS)
        return;
    table->last_touch_ns = (int64_t)event->time;
    char discarded[TOUCH_SIZE];
    origin->host.read_memory(origin->host.context, event->tid,
                             event->capture.registers.values[table->walker.arch->sp], discarded,
                             sizeof discarded);
}

/* The return addresses in the user part of a chain, after its first entry, the pc. */
static struct cursor user_chain(const struct event *event)
{
    struct cursor in = cursor_over(event->chain, event->capture.big_endian);
    while (in.left && cursor_u64(&in) != (uint64_t)PERF_CONTEXT_USER)
        continue;
    cursor_u64(&in);
    return in;
}

static bool is_in_system_call(const struct event *event)
{
    struct cursor labels = cursor_over(event->text, false);
    return labels.left && equal(cursor_string(&labels), LABEL_SYSCALL) &&
           !equal(cursor_string(&labels), CALL_PAGE_FAULT);
}

static sp_error *unwind(struct stack_table *table, struct site_finder *user,
                        const struct event *event, enum truncation_reason *truncation)
{
    struct code_map map = site_finder_map(user);
    const struct registers *registers = &event->capture.registers;
    struct snapshot snapshot = {
        registers,
        {registers->values[table->walker.arch->sp] - event->capture.below_sp, event->stack},
        user_chain(event)};
    struct walk_result end;
    size_t before = table->frames.count;
    TRY(walk_stack(&table->walker, &map, &snapshot, &table->frames, &end));
    *truncation = end.cut;
    table->assumed += end.assumed ? event->sample.count : 0;
    table->cut_at_red_zone += end.cut == TRUNCATION_RED_ZONE;
    if (end.cut == TRUNCATION_PAST_COPY)
        touch_stack(table, event);
    if (table->frames.count == before)
        TRY(push_site(&table->frames, NULL));
    /* In a system call the pc is past the instruction, as a return address is. */
    struct site *entry = NULL;
    if (is_in_system_call(event))
        TRY(site_at(user, registers->pc, false, &entry));
    if (entry)
        table->frames.items[before] = entry->code.id;
    bool fits = true;
    if (table->interpreter == INTERPRETER_READ)
        TRY(interpreted_frames_merge(&table->interpreted, user, event->interpreted,
                                     table->walker.stack_pointers, before, &table->frames,
                                     truncation, &fits));
    table->interpreter = fits ? table->interpreter : INTERPRETER_INCONSISTENT;
    return NULL;
}

/* Appends the sites of a recorded call chain. Sets *truncation if the chain is incomplete. */
static sp_error *follow_chain(id_vec *frames, struct site_finder *kernel, struct site_finder *user,
                              const struct event *event, enum truncation_reason *truncation)
{
    const struct stack_capture *capture = &event->capture;
    struct cursor in = cursor_over(event->chain, capture->big_endian);
    struct site_finder *finder = capture->in_kernel ? kernel : user;
    bool is_leaf = true;
    while (in.left && frames->count < MAX_FRAMES) {
        uint64_t pc = cursor_u64(&in);
        if (pc >= (uint64_t)PERF_CONTEXT_MAX) {
            bool in_kernel = pc == (uint64_t)PERF_CONTEXT_KERNEL || pc == (uint64_t)PERF_CONTEXT_HV;
            finder = in_kernel ? kernel : user;
            is_leaf = true;
            continue;
        }
        if ((finder == user && (capture->has_registers || capture->wants_unwind)) ||
            (!pc && frames->count))
            break;
        /* With precise events, the sample's ip is more accurate than the chain's first entry. */
        struct site *site;
        TRY(site_at(finder, !frames->count && capture->ip ? capture->ip : pc, is_leaf, &site));
        if (!site && !is_leaf && finder == user) {
            *truncation = TRUNCATION_FRAME_POINTERS;
            return NULL;
        }
        TRY(push_site(frames, site));
        is_leaf = false;
    }
    if (frames->count == MAX_FRAMES ||
        (capture->chain_limit && !capture->has_registers && frames->count >= capture->chain_limit))
        *truncation = TRUNCATION_TOO_DEEP;
    return NULL;
}

sp_error *stack_of_sample(struct stack_table *table, struct processes *processes,
                          const struct event *event, uint32_t *stack)
{
    const struct stack_capture *capture = &event->capture;
    const struct arch *arch = table->walker.arch;
    struct process *process;
    TRY(process_of(processes, event->pid, &process));
    struct site_finder kernel = {table->sites, &processes->kernel, NULL, event->time},
                       user = {table->sites, process, NULL, event->time};
    id_vec *frames = &table->frames;
    frames->count = 0;
    table->interpreter = capture->interpreter;
    enum truncation_reason truncation = TRUNCATION_NONE;
    bool unwinds = capture->has_registers && arch && register_known(&capture->registers, arch->sp);
    TRY(follow_chain(frames, &kernel, &user, event, &truncation));
    struct site *site;
    if (!frames->count && (capture->in_kernel || !unwinds)) {
        TRY(site_at(capture->in_kernel ? &kernel : &user, capture->ip, true, &site));
        TRY(push_site(frames, site));
    }
    /* Inside exec the registers are still the old program's, and there is no user stack yet. */
    process->is_starting &= capture->in_kernel;
    if (unwinds && process->is_starting) {
        TRY(site_at(&user, capture->registers.pc, true, &site));
        process->is_starting = !site;
    }
    if (capture->wants_unwind && !process->is_starting) {
        truncation = TRUNCATION_NO_STACK;
        if (unwinds)
            TRY(unwind(table, &user, event, &truncation));
    }
    bool is_allocation = event->kind == EVENT_ALLOCATION;
    if (is_allocation && truncation == TRUNCATION_PAST_COPY && capture->has_one_page)
        truncation = TRUNCATION_FOREIGN_STACK;
    if (table->heap_library.name)
        TRY(own_frames_hide(&table->heap_library, table->sites, is_allocation, frames));
    if (process->program)
        process->program->samples_as_program++;
    if (table->interpreter > INTERPRETER_READ)
        TRY(vec_push(frames, SITE_UNREAD));
    if (truncation)
        TRY(vec_push(frames, SITE_TRUNCATION + truncation));
    return intern_frames(table, stack);
}

sp_error *stack_between(struct stack_table *table, uint32_t before, uint32_t after, uint32_t *stack)
{
    /* `a` is the shallower stack. Both depths shrink to exclude the common callers. */
    *stack = stack_sites(table, before).depth <= stack_sites(table, after).depth ? before : after;
    struct site_list whole = stack_sites(table, *stack), a = whole,
                     b = stack_sites(table, *stack == before ? after : before);
    for (; a.depth && a.ids[a.depth - 1] == b.ids[b.depth - 1]; b.depth--)
        a.depth--;
    bool share = false;
    if (a.depth)
        TRY(sites_share_function(table->sites, a.ids[a.depth - 1], b.ids[b.depth - 1], &share));
    a.depth -= share;
    if (!a.depth)
        return NULL;
    table->frames.count = 0;
    TRY(vec_push(&table->frames, SITE_UNSAMPLED));
    TRY(vec_append(&table->frames, whole.ids + a.depth, whole.depth - a.depth));
    return intern_frames(table, stack);
}
