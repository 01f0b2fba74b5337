/* Finds the recorder and maps the memory shared with it. */
#pragma once

#include "preload.h"

#include "libsample/record/heap/protocol.h"

#include <linux/futex.h>

/* Both are NULL if there is no recorder. */
extern HIDDEN const struct heap_control *control;
extern HIDDEN struct heap_rings *rings;

/* Returns this process's id in the recorder's namespace, or 0 if it cannot be profiled. */
uint32_t connection_open(char *const *environment);

/* The kernel clears the owner's id in a robust mutex when the owner dies. */
static inline bool recorder_is_alive(void)
{
    return control && load_relaxed(&control->recorder.__data.__lock) & FUTEX_TID_MASK;
}
