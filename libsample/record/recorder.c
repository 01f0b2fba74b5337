#include "recorder.h"

#include "libsample/base/text.h"

#include <dlfcn.h>

void recorder_free(struct recorder *recorder)
{
    event_queue_free(&recorder->queue);
    pythons_free(&recorder->pythons);
    vec_free(&recorder->processes);
    vec_free(&recorder->excluded);
    vec_free(&recorder->traced_processes);
    vec_free(&recorder->watched);
    vec_free(&recorder->command_environment);
    vec_free(&recorder->notes);
    sp_error_free(recorder->failure);
    arena_free(&recorder->arena);
}

sp_error *recorder_post(struct recorder *recorder, const struct event *event)
{
    if (event->time)
        return event_queue_push(&recorder->queue, event);
    struct event timed = *event;
    timed.time = (uint64_t)monotonic_ns();
    return event_queue_push(&recorder->queue, &timed);
}

sp_error *recorder_watch(struct recorder *recorder, int fd, size_t *slot)
{
    *slot = recorder->watched.count;
    return vec_push(&recorder->watched, (struct pollfd){.fd = fd, .events = POLLIN});
}

struct note *recorder_find_note(const struct recorder *recorder, const char *code)
{
    vec_each (note, &recorder->notes)
        if (equal(note->code, code))
            return note;
    return NULL;
}

sp_error *recorder_note(struct recorder *recorder, const char *code, const char *format, ...)
{
    if (recorder_find_note(recorder, code))
        return NULL;
    SCOPED_TEXT text = {0};
    TEXT_ADD_ARGUMENTS(&text, format);
    TRY(text_check(&text));
    struct note note = {arena_string(&recorder->arena, code),
                        .message = arena_string(&recorder->arena, text_string(&text))};
    TRY(allocated(note.code && note.message));
    return vec_push(&recorder->notes, note);
}

sp_error *recorder_alert(struct recorder *recorder, const char *code, const char *message)
{
    TRY(recorder_note(recorder, code, "%s", message));
    return recorder_find_note(recorder, code)->alerts++
               ? NULL
               : recorder_post_note(recorder, code, message, true);
}

sp_error *recorder_post_note(struct recorder *recorder, const char *code, const char *message,
                             bool is_alert)
{
    SCOPED_MEMORY byte_vec text = {0};
    TRY(vec_append(&text, code, strlen(code) + 1));
    TRY(vec_append(&text, message, strlen(message) + 1));
    return recorder_post(recorder, &(struct event){.kind = EVENT_WARNING,
                                                   .text = {text.items, text.count},
                                                   .warning.is_alert = is_alert});
}

void path_beside_library(char path[PATH_MAX], const char *name)
{
    Dl_info own = {.dli_fname = ""};
    dladdr((void *)path_beside_library, &own);
    path_format(path, "%.*s%s", folder_length(own.dli_fname), own.dli_fname, name);
}
