/* The recorded processes that run CPython, maintained from their events. */
#pragma once

#include "detection.h"

#include "libsample/base/keyed.h"
#include "libsample/base/text.h"
#include "libsample/trace/events/event.h"

#include <pthread.h>

/* One process's interpreter, at its addresses there. */
struct python {
    struct python_layout layout;
    uint64_t runtime, evaluator, code_start, code_end;
    int64_t loaded_from; /* see struct interpreted_header */
};

/* All zeros is empty. One thread observes events, and any thread may call pythons_find(). */
struct pythons {
    pthread_mutex_t lock;
    KEYED(struct python) by_pid; /* changed under the lock */
    size_t count;                /* atomic: of those */

    struct interner files;
    VEC(struct python_binary) binaries; /* by id in `files` */
    struct text problem; /* about the first interpreter whose frames cannot be read */
};

/* Follows mappings, forks and execs, and ignores other events. `is_new_program` says that the
 * process has only just begun its program. */
MUST_USE sp_error *pythons_observe(struct pythons *pythons, const struct event *event,
                                   bool is_new_program);
void pythons_remove(struct pythons *pythons, uint32_t pid);
bool pythons_find(struct pythons *pythons, uint32_t pid, struct python *python);
void pythons_free(struct pythons *pythons);

/* False if the sampled thread is certainly outside the interpreter, as far as its copy reaches. */
bool python_may_be_running(const struct python *python, const struct event *sample);
