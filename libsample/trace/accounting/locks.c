#include "locks.h"

#include "libsample/profile/conventions.h"

/* Only code mappings are tracked, but a file's data lies at a fixed distance from its code. */
static sp_error *name_variable(const struct region *region, uint64_t *address, struct text *name)
{
    struct module *module = region->image->module;
    if (module->kind != MODULE_FILE || !module->elf)
        return NULL;
    vec_each (code, &module->elf->loads)
        if (code->p_flags & PF_X && code->p_offset + code->p_filesz > region->offset) {
            *address += code->p_vaddr - code->p_offset + region->offset - region->start;
            return module_variable(module, *address, name);
        }
    return NULL;
}

/* For a lock in a named variable, sets `name` and converts *address to its ELF address. */
static sp_error *identify(struct processes *processes, uint32_t pid, uint64_t *address,
                          struct text *name)
{
    struct process *process;
    TRY(process_of(processes, pid, &process));
    const struct region *region = vec_floor(&process->regions, start, *address);
    uint64_t in_file = *address;
    if (region)
        TRY(name_variable(region, &in_file, name));
    *address = name->chars.count ? in_file : *address;
    return NULL;
}

sp_error *hold_label_add(struct processes *processes, uint32_t pid, uint64_t lock, uint32_t *labels)
{
    SCOPED_TEXT name = {0};
    SCOPED_MEMORY label_vec present = {0};
    TRY(identify(processes, pid, &lock, &name));
    TRY(label_sets_list(processes->label_sets, *labels, &present));
    vec_each (label, &present)
        if (equal(label->key, LABEL_HOLDS) && label->number == (int64_t)lock)
            return NULL;
    return label_sets_add(processes->label_sets,
                          (sp_label){.key = LABEL_HOLDS, .number = (int64_t)lock}, labels);
}

sp_error *lock_labels_add(struct processes *processes, const struct event *event, uint32_t *labels)
{
    const struct wait_target *wait_target = &event->wait.wait_target;
    const struct held_lock *held = event->sample.held;
    SCOPED_TEXT name = {0};
    for (size_t i = 0; i < COUNT_OF(event->sample.held) && held[i].pid; i++)
        TRY(hold_label_add(processes, held[i].pid, held[i].address, labels));
    uint64_t in_file = wait_target->lock;
    if (!wait_target->lock)
        return NULL;
    TRY(identify(processes, event->pid, &in_file, &name));
    struct label_sets *sets = processes->label_sets;
    const char *shape = (const char *[]){"", SHAPE_OF_MUTEX, SHAPE_OF_RWLOCK,
                                         SHAPE_OF_GIL}[wait_target->lock_shape];
    if (wait_target->lock_shape == LOCK_GIL && name.chars.count) {
        text_truncate(&name, 0);
        text_add(&name, shape);
    }
    if (wait_target->lock_shape)
        TRY(label_sets_add(sets, (sp_label){LABEL_LOCK_SHAPE, .text = shape}, labels));
    if (name.chars.count)
        TRY(label_sets_add(sets, (sp_label){LABEL_LOCK_ADDRESS, .number = (int64_t)in_file},
                           labels));
    else
        text_printf(&name, "0x%" PRIx64 "%s", wait_target->lock,
                    wait_target->kind == WAIT_SHARED_FUTEX ? SHARED_LOCK_MARK : "");
    TRY(text_check(&name));
    TRY(label_sets_add(sets, (sp_label){LABEL_LOCK, .text = text_string(&name)}, labels));
    TRY(label_sets_add(sets, (sp_label){LABEL_RESOURCE, .text = text_string(&name)}, labels));
    if (wait_target->peer)
        TRY(label_sets_add(sets, (sp_label){LABEL_HOLDER, .number = wait_target->peer}, labels));
    return NULL;
}
