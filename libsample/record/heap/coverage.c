#include "coverage.h"

#include "programs.h"
#include "protocol.h"

#include "libsample/base/text.h"
#include "libsample/record/roster.h"

/* A younger process may not have been through its loader yet. */
#define LOADING_NS (20 * NS_PER_MS)
enum { MOST_NAMED = 3 };

void coverage_free(struct coverage *coverage)
{
    keyed_free(&coverage->silent);
    interner_free(&coverage->programs);
    vec_free(&coverage->obstacles);
    vec_free(&coverage->unseen);
}

static sp_error *note_unseen(struct coverage *coverage, uint32_t program)
{
    return program == NO_ID || ids_contain(&coverage->unseen, program)
               ? NULL
               : vec_push(&coverage->unseen, program);
}

static sp_error *note_program(struct coverage *coverage, const char *path, uint32_t *id)
{
    TRY(intern_string(&coverage->programs, path, id));
    if (*id < coverage->obstacles.count)
        return NULL;
    SCOPED_ELF *program = NULL;
    TRY(vec_push(&coverage->obstacles,
                 succeeded(elf_file_open(path, &program)) ? heap_obstacle_in(program) : NULL));
    return coverage->obstacles.items[*id] ? note_unseen(coverage, *id) : NULL;
}

sp_error *coverage_observe(struct coverage *coverage, const struct event *event)
{
    bool is_exec = event->kind == EVENT_NAME && event->name.is_exec;
    struct silent_process *process = keyed_find(&coverage->silent, event->pid);
    if (process && event->kind == EVENT_MAP && process->program == NO_ID)
        return note_program(coverage, (const char *)event->text.data, &process->program);
    bool is_over = is_exec || (event->kind == EVENT_EXIT && event->tid == event->pid);
    if (process && is_over)
        TRY(note_unseen(coverage, process->program));
    if (process && (is_over || event->kind == EVENT_HEAP_START))
        keyed_remove(&coverage->silent, process);
    return is_exec ? keyed_add(&coverage->silent, event->pid,
                               (struct silent_process){event->pid, NO_ID, event->time})
                   : NULL;
}

sp_error *coverage_finish(struct coverage *coverage, uint64_t blind_spots,
                          struct recorder *recorder)
{
    SCOPED_TEXT list = {0};
    vec_each (process, &coverage->silent)
        if (monotonic_ns() - (int64_t)process->since > LOADING_NS)
            TRY(note_unseen(coverage, process->program));
    for (size_t i = 0; i < MIN(coverage->unseen.count, (size_t)MOST_NAMED); i++) {
        uint32_t id = coverage->unseen.items[i];
        text_printf(&list, "%s%s %s", i ? "; " : "",
                    (const char *)interned(&coverage->programs, id),
                    coverage->obstacles.items[id]
                        ?: "did not reach the recorder (it was started without LD_PRELOAD, as "
                           "another user, under a seccomp filter or another /proc, or it ended "
                           "while loading)");
    }
    if (coverage->unseen.count > MOST_NAMED)
        text_printf(&list, "; and %zu more programs", coverage->unseen.count - MOST_NAMED);
    /* The kernel tells of neither its name nor its file. */
    if (recorder->roster->has_hidden)
        text_printf(&list, "%sa set-user-id or unreadable program ran",
                    list.chars.count ? "; " : "");
    if (blind_spots & BLIND_IN_ALLOCATOR)
        text_printf(&list, "%san allocator's own functions, such as mallocx, could not be wrapped",
                    list.chars.count ? "; " : "");
    if (blind_spots & BLIND_IN_DEEP_BINDING)
        text_printf(
            &list,
            "%sa library was loaded with RTLD_DEEPBIND, so its blocks are not seen, and those "
            "that it frees seem to be in use",
            list.chars.count ? "; " : "");
    TRY(text_check(&list));
    return list.chars.count
               ? recorder_note(recorder, "heap-unseen", "a heap is missing: %s", text_string(&list))
               : NULL;
}
