/* Which processes and threads there are, and what each process has mapped where. */
#include "state.h"

sp_error *process_of(struct trace *trace, uint32_t pid, struct process **process)
{
    uint32_t known = int_map_get(&trace->process_of_pid, pid);
    if (known != SP_NONE) {
        *process = trace->processes.items[known];
        return NULL;
    }
    TRY(allocated(*process = arena_copy(&trace->arena, &(struct process){0}, sizeof **process)));
    TRY(vec_push(&trace->processes, *process));
    return int_map_put(&trace->process_of_pid, pid, trace->processes.count - 1);
}

static sp_error *add_thread(struct trace *trace, uint32_t pid, uint32_t tid, uint32_t named_after,
                            uint32_t *thread)
{
    uint32_t model = int_map_get(&trace->thread_of_tid, named_after);
    struct thread added = {.pid = pid,
                           .tid = tid,
                           .name = model == SP_NONE ? 0 : trace->threads.items[model].name,
                           .last_stack = {SP_NONE, SP_NONE}};
    if (tid == 0 && !trace->options.omit_thread_labels)
        TRY(intern_string(&trace->thread_names, "swapper", &added.name));
    *thread = (uint32_t)trace->threads.count;
    TRY(vec_push(&trace->threads, added));
    return int_map_put(&trace->thread_of_tid, tid, *thread);
}

sp_error *thread_of(struct trace *trace, uint32_t pid, uint32_t tid, uint32_t *thread)
{
    *thread = int_map_get(&trace->thread_of_tid, tid);
    if (*thread != SP_NONE && trace->threads.items[*thread].pid == pid)
        return NULL;
    return add_thread(trace, pid, tid, pid, thread);
}

/* A new mapping replaces whatever part of older ones it covers. */
static sp_error *insert_region(struct process *process, struct region added)
{
    TRY(vec_reserve(&process->regions, process->regions.count + 2));
    struct region *regions = process->regions.items;
    size_t count = process->regions.count;
    size_t first =
        upper_bound(regions, count, sizeof *regions, offsetof(struct region, end), added.start);
    size_t last =
        upper_bound(regions, count, sizeof *regions, offsetof(struct region, start), added.end - 1);
    struct region pieces[3];
    size_t piece_count = 0;
    if (first < last && regions[first].start < added.start) {
        pieces[piece_count] = regions[first];
        pieces[piece_count++].end = added.start;
    }
    pieces[piece_count++] = added;
    if (first < last && regions[last - 1].end > added.end) {
        const struct region *old = &regions[last - 1];
        pieces[piece_count++] = (struct region){added.end, old->end,
                                                old->offset + (added.end - old->start), old->image};
    }
    memmove(regions + first + piece_count, regions + last, (count - last) * sizeof *regions);
    memcpy(regions + first, pieces, piece_count * sizeof *regions);
    process->regions.count = count - (last - first) + piece_count;
    return NULL;
}

sp_error *apply_map(struct trace *trace, const struct event *event)
{
    const struct map_event *map = &event->map;
    struct region region = {map->start, map->start + MIN(map->size, UINT64_MAX - map->start),
                            map->offset, NULL};
    struct process *process;
    if (region.start == region.end)
        return NULL;
    TRY(process_of(trace, event->pid, &process));
    TRY(image_for_map(trace, process, event, &region.image));
    if (region.image->module->kind != MODULE_FILE)
        region.offset = region.start;
    else if (!process->regions.count)
        process->program = region.image;
    trace->first_program = trace->first_program ? trace->first_program : process->program;
    /* Old recordings give the vdso's address as its offset. */
    if (equal(region.image->module->path, "[vdso]"))
        region.offset = 0;
    process->layout = ++trace->last_layout;
    return insert_region(process, region);
}

sp_error *apply_name(struct trace *trace, const struct event *event)
{
    uint32_t thread;
    struct process *process;
    TRY(thread_of(trace, event->pid, event->tid, &thread));
    TRY(intern_string(&trace->thread_names, (const char *)event->text.data,
                      &trace->threads.items[thread].name));
    if (!event->name.drops_mappings)
        return NULL;
    TRY(process_of(trace, event->pid, &process));
    process->regions.count = 0;
    process->layout = ++trace->last_layout;
    process->is_starting = true;
    return NULL;
}

sp_error *apply_fork(struct trace *trace, const struct event *event)
{
    uint32_t thread;
    TRY(add_thread(trace, event->pid, event->tid, event->fork.parent_tid, &thread));
    if (event->pid == event->fork.parent_pid || event->pid == KERNEL_PID)
        return NULL;
    struct process *parent, *child;
    TRY(process_of(trace, event->fork.parent_pid, &parent));
    TRY(process_of(trace, event->pid, &child));
    child->regions.count = 0;
    child->program = parent->program;
    child->layout = parent->layout;
    child->jit = NULL;
    return vec_append(&child->regions, parent->regions.items, parent->regions.count);
}
