#include "arena.h"

#include <stdarg.h>
#include <stdio.h>

/* Blocks double in size: small arenas stay small, and the cap bounds the unused tail. */
enum { MIN_BLOCK_SIZE = 4096, MAX_BLOCK_SIZE = 1 << 18 };

struct arena_block {
    struct arena_block *older;
    size_t size;
};

void *arena_allocate_block(struct arena *arena, size_t size)
{
    if (size > SIZE_MAX / 2)
        return NULL;
    size_t rounded = (size + 7) & ~(size_t)7;
    size_t next_size =
        arena->blocks ? MIN(arena->blocks->size * 2, (size_t)MAX_BLOCK_SIZE) : MIN_BLOCK_SIZE;
    size_t block_size = MAX(rounded, next_size);
    struct arena_block *block = malloc(sizeof *block + block_size);
    if (!block)
        return NULL;
    prefault(block, block_size);
    *block = (struct arena_block){arena->blocks, block_size};
    *arena = (struct arena){block, (char *)(block + 1) + rounded, block_size - rounded};
    return block + 1;
}

static void free_blocks(struct arena_block *block)
{
    while (block) {
        struct arena_block *older = block->older;
        free(block);
        block = older;
    }
}

void arena_free(struct arena *arena)
{
    free_blocks(arena->blocks);
    *arena = (struct arena){0};
}

void arena_reset(struct arena *arena)
{
    struct arena_block *block = arena->blocks;
    if (!block)
        return;
    free_blocks(TAKE(block->older));
    *arena = (struct arena){block, (char *)(block + 1), block->size};
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    char *copy = arena_allocate(arena, size + 1);
    if (!copy)
        return NULL;
    if (size)
        memcpy(copy, data, size);
    copy[size] = '\0';
    return copy;
}

char *arena_string(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, strlen(text));
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = length < 0 ? NULL : arena_allocate(arena, (size_t)length + 1);
    if (!text)
        return NULL;
    va_start(arguments, format);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}
