#include "coverage.h"

#include "programs.h"
#include "protocol.h"

#include "libsample/base/text.h"
#include "libsample/record/task_table.h"

/* A process younger than this may still be in the loader, so it is not reported. */
#define LOADING_NS (20 * NS_PER_MS)
enum { MAX_NAMED = 3 }; /* keeps the warning short */
#define NOT_CONNECTED \
    "did not connect (no LD_PRELOAD, seccomp filter, other user or /proc, early exit)"

void coverage_free(struct coverage *coverage)
{
    keyed_free(&coverage->pending);
    interner_free(&coverage->programs);
    vec_free(&coverage->obstacles);
    vec_free(&coverage->unprofiled);
}

static sp_error *note_unprofiled(struct coverage *coverage, uint32_t program)
{
    return program == NO_ID || ids_contain(&coverage->unprofiled, program)
               ? NULL
               : vec_push(&coverage->unprofiled, program);
}

static sp_error *note_program(struct coverage *coverage, const char *path, uint32_t *id)
{
    TRY(intern_string(&coverage->programs, path, id));
    if (*id < coverage->obstacles.count)
        return NULL;
    SCOPED_ELF *program = NULL;
    TRY(vec_push(&coverage->obstacles,
                 succeeded(elf_file_open(path, &program)) ? heap_obstacle_in(program) : NULL));
    return coverage->obstacles.items[*id] ? note_unprofiled(coverage, *id) : NULL;
}

sp_error *coverage_observe(struct coverage *coverage, const struct event *event)
{
    bool is_exec = event->kind == EVENT_NAME && event->name.is_exec;
    struct pending_process *process = keyed_find(&coverage->pending, event->pid);
    if (process && event->kind == EVENT_MAP && process->program == NO_ID)
        return note_program(coverage, (const char *)event->text.data, &process->program);
    bool has_ended = is_exec || (event->kind == EVENT_EXIT && event->tid == event->pid);
    if (process && has_ended)
        TRY(note_unprofiled(coverage, process->program));
    if (process && (has_ended || event->kind == EVENT_HEAP_START))
        keyed_remove(&coverage->pending, process);
    return is_exec ? keyed_add(&coverage->pending, event->pid,
                               (struct pending_process){event->pid, NO_ID, event->time})
                   : NULL;
}

static void add_cause(struct text *list, const char *cause)
{
    text_printf(list, "%s%s", list->chars.count ? "; " : "", cause);
}

sp_error *coverage_finish(struct coverage *coverage, uint64_t blind_spots,
                          struct recorder *recorder)
{
    SCOPED_TEXT list = {0};
    vec_each (process, &coverage->pending)
        if (monotonic_ns() - (int64_t)process->since > LOADING_NS)
            TRY(note_unprofiled(coverage, process->program));
    for (size_t i = 0; i < MIN(coverage->unprofiled.count, (size_t)MAX_NAMED); i++) {
        uint32_t id = coverage->unprofiled.items[i];
        add_cause(&list, interned(&coverage->programs, id));
        text_printf(&list, " %s", coverage->obstacles.items[id] ?: NOT_CONNECTED);
    }
    if (coverage->unprofiled.count > MAX_NAMED)
        text_printf(&list, "; and %zu more programs", coverage->unprofiled.count - MAX_NAMED);
    /* The kernel reports neither the name nor the file of such a program. */
    if (recorder->task_table->has_hidden)
        add_cause(&list, "a set-user-id or unreadable program ran");
    if (blind_spots & BLIND_IN_ALLOCATOR)
        add_cause(&list, "allocator-specific functions such as mallocx could not be wrapped");
    if (blind_spots & BLIND_IN_DEEP_BINDING)
        add_cause(&list, "a library loaded with RTLD_DEEPBIND hides its allocations and frees");
    TRY(text_check(&list));
    return list.chars.count
               ? recorder_note(recorder, "heap-unseen", "incomplete heap: %s", text_string(&list))
               : NULL;
}
