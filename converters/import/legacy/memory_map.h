/* The memory map at the end of a legacy profile: /proc/self/maps, or lines of "START-END: PATH". */
#pragma once

#include "converters/import/converter.h"
#include "libsample/trace/events/event.h"

struct mapped_code {
    uint64_t start; /* the sort key, so it must come first */
    struct map_event map;
    const char *path;
};

/* All zeros is empty. */
struct memory_map {
    VEC(struct mapped_code) list;
    struct arena arena;
    const char *build; /* what "$build" stands for in a path */
};

/* Keeps executable mappings, and ignores other lines. */
MUST_USE sp_error *memory_map_add_line(struct memory_map *map, const char *line);
/* If no line had a mapping, adds the program that the user named, at its fixed addresses. */
MUST_USE sp_error *memory_map_finish(struct memory_map *map, const struct search_paths *paths);
void memory_map_free(struct memory_map *map);
