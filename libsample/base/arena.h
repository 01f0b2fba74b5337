/* Memory that is freed all at once and never moves. All zeros is an empty arena. */
#pragma once

#include "common.h"

struct arena {
    struct arena_block *blocks;
    char *next;
    size_t left;
};

void *arena_allocate_block(struct arena *arena, size_t size);
void arena_free(struct arena *arena);
/* Forgets the contents, and keeps the newest block for reuse. */
void arena_reset(struct arena *arena);

/* Aligned to 8 bytes and not zeroed. This and the functions below return NULL without memory. */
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

/* Points `pointer` at room for `count` elements, or else is an error. */
#define arena_array(arena, pointer, count) \
    allocated((pointer) = arena_allocate(arena, (count) * sizeof *(pointer)))

/* The copy is followed by a NUL. */
void *arena_copy(struct arena *arena, const void *data, size_t size);
char *arena_string(struct arena *arena, const char *text);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);
