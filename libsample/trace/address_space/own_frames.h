/*
 * Keeps the preloaded heap library out of stacks. An allocation's stack starts at the allocator's
 * caller. In other samples, the library's own work becomes one frame, [heap profiler], and its
 * wrappers vanish from between the program and the real allocator.
 */
#pragma once

#include "sites.h"

struct heap_library {
    const char *name;   /* of its file; NULL if no heap is recorded */
    VEC(uint8_t) roles; /* by image, once known */
};

/* `frames` are innermost first. */
MUST_USE sp_error *own_frames_hide(struct heap_library *library, const struct sites *sites,
                                   bool is_allocation, id_vec *frames);
