/* Finds the recorder, and maps the memory that is shared with it. */
#pragma once

#include "guest.h"

#include "libsample/record/heap/protocol.h"

#include <linux/futex.h>

/* Both are NULL if there is no recorder. */
extern HIDDEN const struct heap_control *control;
extern HIDDEN struct heap_rings *rings;

/* Gives this process's id as the recorder knows it, or 0 if the process is to be left out. */
uint32_t connection_open(char *const *environment);

/* The kernel takes the owner's id out of a robust mutex when that thread dies. */
static inline bool recorder_is_there(void)
{
    return control && load_relaxed(&control->recorder.__data.__lock) & FUTEX_TID_MASK;
}
