/*
 * Hides the preloaded heap library from stacks. An allocation's stack starts at the allocator's
 * caller. In other samples, the library's own work collapses into one frame, [heap profiler], and
 * its wrappers around the real allocator are removed.
 */
#pragma once

#include "sites.h"

struct heap_library {
    const char *name;   /* the file name; NULL if the heap is not recorded */
    VEC(uint8_t) roles; /* cached, by image id */
};

/* `frames` are innermost first. */
MUST_USE sp_error *own_frames_hide(struct heap_library *library, const struct sites *sites,
                                   bool is_allocation, id_vec *frames);
