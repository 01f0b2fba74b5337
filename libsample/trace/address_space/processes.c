#include "processes.h"

#include "copied_text.h"

void processes_free(struct processes *processes)
{
    vec_free(&processes->kernel.regions);
    vec_each (process, &processes->by_pid)
        vec_free(&process->regions);
    keyed_free(&processes->by_pid);
    keyed_free(&processes->threads);
    interner_free(&processes->names);
}

sp_error *process_of(struct processes *processes, uint32_t pid, struct process **process)
{
    *process = &processes->kernel;
    return pid == KERNEL_PID
               ? NULL
               : keyed_find_or_add(&processes->by_pid, pid, *process, (struct process){0});
}

static void remove_thread(struct processes *processes, struct thread *thread)
{
    struct process *process = keyed_find(&processes->by_pid, thread->pid);
    keyed_remove(&processes->threads, thread);
    if (process && !--process->thread_count) {
        vec_free(&process->regions);
        keyed_remove(&processes->by_pid, process);
    }
}

static sp_error *add_thread(struct processes *processes, const struct event *event,
                            uint32_t creator_tid)
{
    const struct thread *creator = keyed_find(&processes->threads, creator_tid);
    struct thread added = {.pid = event->pid,
                           .name = event->tid == 0 ? "swapper"
                                   : creator       ? creator->name
                                                   : NULL,
                           .labels = NO_ID,
                           .last_stack = NO_ID};
    struct process *process;
    TRY(process_of(processes, event->pid, &process));
    process->thread_count++;
    struct thread *earlier = keyed_find(&processes->threads, event->tid);
    if (earlier)
        remove_thread(processes, earlier);
    return keyed_add(&processes->threads, event->tid, added);
}

sp_error *thread_of(struct processes *processes, const struct event *event, struct thread **thread)
{
    *thread = keyed_find(&processes->threads, event->tid);
    if (*thread && (*thread)->pid == event->pid)
        return NULL;
    TRY(add_thread(processes, event, event->pid));
    *thread = vec_last(&processes->threads);
    return NULL;
}

/* pprof drops a number of 0 that has no unit. */
static sp_label id_label(const char *key, uint32_t id)
{
    return (sp_label){.key = key, .number = (int32_t)id, .unit = id ? "" : "id"};
}

sp_error *thread_labels(struct processes *processes, const struct event *event, uint32_t *labels)
{
    struct thread *thread;
    struct process *process;
    *labels = NO_LABELS;
    if (processes->images->origin->lacks_threads)
        return NULL;
    TRY(thread_of(processes, event, &thread));
    TRY(process_of(processes, event->pid, &process));
    if (thread->labels != NO_ID && thread->labelled_command == process->command) {
        *labels = thread->labels;
        return NULL;
    }
    struct label_sets *sets = processes->label_sets;
    TRY(label_sets_add(sets, id_label("pid", event->pid), labels));
    TRY(label_sets_add(sets, id_label("tid", event->tid), labels));
    if (thread->name && *thread->name)
        TRY(label_sets_add(sets, (sp_label){.key = "comm", .text = thread->name}, labels));
    if (process->command)
        TRY(label_sets_add(sets, (sp_label){.key = "command", .text = process->command}, labels));
    thread->labels = *labels;
    thread->labelled_command = process->command;
    return NULL;
}

/* A new mapping replaces whatever part of older ones it covers. */
static sp_error *insert_region(struct process *process, struct region added)
{
    TRY(vec_reserve(&process->regions, process->regions.count + 2));
    struct region *regions = process->regions.items;
    size_t count = process->regions.count;
    size_t first = vec_upper_bound(&process->regions, end, added.start);
    size_t last = vec_upper_bound(&process->regions, start, added.end - 1);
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

/* The last region of a file that `added` overlaps, or else the region before it; or NULL. */
static const struct region *file_region_near(const struct process *process, struct region added)
{
    for (size_t i = vec_upper_bound(&process->regions, start, added.end - 1); i-- > 0;) {
        const struct region *region = &process->regions.items[i];
        if (region->image->module->kind == MODULE_FILE)
            return region;
        if (region->end <= added.start)
            break;
    }
    return NULL;
}

static sp_error *apply_map(struct processes *processes, const struct event *event)
{
    struct images *images = processes->images;
    const struct map_event *map = &event->map;
    struct region region = {map->start, map->start + MIN(map->size, UINT64_MAX - map->start),
                            map->offset, NULL};
    struct process *process;
    if (region.start == region.end)
        return NULL;
    TRY(process_of(processes, event->pid, &process));
    TRY(image_for_map(images, event, &process->jit, &region.image));
    if (region.image->module->kind != MODULE_FILE)
        region.offset = region.start;
    else if (!process->regions.count)
        process->program = region.image;
    images->first_program = images->first_program ? images->first_program : process->program;
    /* Old recordings give the vdso's address as its offset. */
    if (equal(region.image->module->path, "[vdso]"))
        region.offset = 0;
    process->layout = ++processes->last_layout;
    struct region text;
    bool has_text =
        region.image->jit && find_copied_text(images, event->tid, file_region_near(process, region),
                                              process->program, region, &text);
    TRY(insert_region(process, region));
    return has_text ? insert_region(process, text) : NULL;
}

static sp_error *apply_name(struct processes *processes, const struct event *event)
{
    struct thread *thread;
    struct process *process;
    TRY(thread_of(processes, event, &thread));
    TRY(intern_copy(&processes->names, (const char *)event->text.data, &thread->name));
    thread->labels = NO_ID;
    /* A thread that calls exec takes over the tid of the main thread, whose exit was reported. */
    thread->exit_number = 0;
    if (!event->name.drops_mappings)
        return NULL;
    TRY(process_of(processes, event->pid, &process));
    process->regions.count = 0;
    process->layout = ++processes->last_layout;
    process->is_starting = true;
    process->jit = event->name.is_exec ? NULL : process->jit;
    process->command = event->name.is_exec ? NULL : process->command;
    return NULL;
}

static sp_error *apply_command(struct processes *processes, const struct event *event)
{
    struct process *process;
    TRY(process_of(processes, event->pid, &process));
    return intern_copy(&processes->names, (const char *)event->text.data, &process->command);
}

static sp_error *apply_fork(struct processes *processes, const struct event *event)
{
    TRY(add_thread(processes, event, event->fork.parent_tid));
    if (event->pid == event->fork.parent_pid || event->pid == KERNEL_PID)
        return NULL;
    struct process *child;
    TRY(process_of(processes, event->pid, &child));
    const struct process none = {0},
                         *parent = keyed_find(&processes->by_pid, event->fork.parent_pid);
    parent = parent ? parent : &none;
    child->regions.count = 0;
    child->program = parent->program;
    child->command = parent->command;
    child->layout = parent->layout;
    child->jit = NULL;
    TRY(vec_append(&child->regions, parent->regions.items, parent->regions.count));
    if (!parent->jit)
        return NULL;
    /* After the fork, parent and child may generate different code at the same addresses. */
    TRY(image_for_jit(processes->images, event->pid, parent->jit, &child->jit));
    child->layout = ++processes->last_layout;
    vec_each (region, &child->regions)
        region->image = region->image == parent->jit ? child->jit : region->image;
    return NULL;
}

static sp_error *apply_exit(struct processes *processes, const struct event *event)
{
    struct thread *thread;
    TRY(thread_of(processes, event, &thread));
    thread->exit_number = ++processes->exit_count;
    uint32_t *slot = &processes->exited[processes->exit_count % EXITS_REMEMBERED];
    struct thread *oldest = keyed_find(&processes->threads, *slot);
    if (oldest && oldest->exit_number &&
        oldest->exit_number + EXITS_REMEMBERED == processes->exit_count)
        remove_thread(processes, oldest);
    *slot = event->tid;
    return NULL;
}

sp_error *processes_apply(struct processes *processes, const struct event *event)
{
    struct thread *thread;
    switch (event->kind) {
    case EVENT_MAP:
        return apply_map(processes, event);
    case EVENT_NAME:
        return apply_name(processes, event);
    case EVENT_COMMAND:
        return apply_command(processes, event);
    case EVENT_FORK:
        return apply_fork(processes, event);
    case EVENT_EXISTING_THREAD:
        return thread_of(processes, event, &thread);
    case EVENT_EXIT:
        return apply_exit(processes, event);
    default:
        return NULL;
    }
}
