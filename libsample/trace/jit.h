/* Names for JIT code, from the perf-PID.map that runtimes write to /tmp. */
#pragma once

#include "origin.h"

#include "libsample/binary/symbols.h"

struct jit_map {
    uint32_t pid; /* as the process sees itself */
    uid_t owner;
    int folder; /* the process's /tmp, or -1 */
};

#define NO_JIT_MAP ((struct jit_map){.folder = -1})

struct jit_map jit_map_of(const struct origin *origin, uint32_t pid);
void jit_map_free(struct jit_map *map);
/* Replaces `symbols`, if the map is there and can be trusted. */
MUST_USE sp_error *jit_map_load(const struct jit_map *map, const struct origin *origin,
                                struct symbols *symbols);
