/* A bump allocator: memory never moves, and is freed all at once. All zeros is an empty arena. */
#pragma once

#include "common.h"

struct arena {
    struct arena_block *blocks;
    char *next;
    size_t left;
};

void *arena_allocate_block(struct arena *arena, size_t size);
void arena_free(struct arena *arena);
/* Discards the contents, but keeps the newest block for reuse. */
void arena_reset(struct arena *arena);

/* Aligned to 8 bytes and not zeroed. Like the functions below, returns NULL if out of memory. */
static inline void *arena_allocate(struct arena *arena, size_t size)
{
    if (size >= arena->left)
        return arena_allocate_block(arena, size);
    size_t rounded = (size + 7) & ~(size_t)7;
    void *memory = arena->next;
    arena->next += rounded;
    arena->left -= rounded;
    return memory;
}

/* Allocates `count` elements for `pointer`, and evaluates to an error or NULL. */
#define arena_array(arena, pointer, count) \
    allocated((pointer) = arena_allocate(arena, (count) * sizeof *(pointer)))

/* The copy is followed by a NUL. */
void *arena_copy(struct arena *arena, const void *data, size_t size);
char *arena_string(struct arena *arena, const char *text);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);
