/*
 * An allocator with the functions of jemalloc, tcmalloc and mimalloc. It uses no address twice.
 * The file FUNCTIONS lists most of them, as FREES(name), or as KIND(name, resizes, argument...):
 * one GIVES a block, COPIES a wide string, or STORES a block through its first argument.
 */
#include <stdbool.h>
#include <stddef.h>

enum { SLOT = 2048, SLOTS = 1024, SIZE = 1000, ALIGNMENT = 256, OUT_OF_MEMORY = 12 };

bool mock_fails;
/* If it is set, a function gets its block from this one. */
void *(*mock_delegate)(size_t size);

static _Alignas(SLOT) char pool[SLOTS][SLOT];
static size_t used;
static void *heaps[SLOTS];

/* Each holds a string of SIZE bytes with its terminator, in characters of `unit` bytes. */
static void *take(size_t unit)
{
    if (mock_fails)
        return NULL;
    for (size_t i = 0; unit && i < SIZE - unit; i += unit)
        pool[used][i] = 'x';
    return pool[used++];
}

void *malloc(size_t size)
{
    return size > SLOT ? NULL : take(0);
}

void *calloc(size_t count, size_t size)
{
    return count * size > SLOT ? NULL : take(0);
}

void free(void *block)
{
    (void)block;
}

#define FREES(name) \
    void name(void) \
    {               \
    }
#define GIVES(name, ...)                                      \
    void *name(void)                                          \
    {                                                         \
        return mock_delegate ? mock_delegate(SIZE) : take(1); \
    }
#define COPIES(name, ...)             \
    void *name(void)                  \
    {                                 \
        return take(sizeof(wchar_t)); \
    }
#define STORES(name, ...)                                           \
    int name(void **result)                                         \
    {                                                               \
        return mock_fails ? OUT_OF_MEMORY : (*result = take(0), 0); \
    }

#ifdef FUNCTIONS
#include FUNCTIONS
#endif

/* Every block has room for 1,024 bytes. */
size_t xallocx(void)
{
    return 1024;
}

void mock_put_next_in(void *heap)
{
    heaps[used] = heap;
}

/* The program has an aligned address within each of these blocks. */
bool mi_heap_visit_blocks(void *heap, bool all,
                          bool (*visit)(void *, void *, void *, size_t, void *), void *data)
{
    for (size_t i = 0; all && i < used; i++)
        if (heaps[i] == heap)
            visit(heap, NULL, pool[i] - ALIGNMENT / 2, SLOT / 2, data);
    return true;
}

void mi_heap_destroy(void)
{
}
