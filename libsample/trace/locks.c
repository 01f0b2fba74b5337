#include "locks.h"

#include "libsample/profile/conventions.h"

/* Only code is mapped here, but a file's data keep their distance from it. */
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

sp_error *lock_labels_add(struct processes *processes, const struct event *event, uint32_t *labels)
{
    const struct awaited *awaited = &event->sample.awaited;
    SCOPED_TEXT name = {0};
    struct process *process;
    if (!awaited->lock)
        return NULL;
    TRY(process_of(processes, event->pid, &process));
    const struct region *region = vec_floor(&process->regions, start, awaited->lock);
    uint64_t in_file = awaited->lock;
    if (region)
        TRY(name_variable(region, &in_file, &name));
    if (name.chars.count)
        TRY(label_sets_add(processes->label_sets,
                           (sp_label){.key = LABEL_LOCK_ADDRESS, .number = (int64_t)in_file},
                           labels));
    else
        text_printf(&name, "0x%" PRIx64 "%s", awaited->lock,
                    awaited->kind == WAIT_SHARED_FUTEX ? SHARED_LOCK_MARK : "");
    TRY(text_check(&name));
    TRY(label_sets_add(processes->label_sets,
                       (sp_label){.key = LABEL_LOCK, .text = text_string(&name)}, labels));
    return awaited->peer
               ? label_sets_add(processes->label_sets,
                                (sp_label){.key = LABEL_HOLDER, .number = awaited->peer}, labels)
               : NULL;
}
