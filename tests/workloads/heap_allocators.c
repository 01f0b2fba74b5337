/*
 * Calls the functions that the loaded allocator has beside the malloc family, and prints which it
 * found. It finds them by weak references, or with -DBY_DLSYM by dlsym, or with -DLINKED it
 * needs jemalloc's, and so binds them lazily. Each of its functions allocates some
 * blocks of 1,000 bytes, and keeps one.
 */
#include "burn.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE = 1000 };

/* clang-format off */
#define FUNCTIONS(X) \
    X(void *, mallocx, (size_t, int)) X(void *, rallocx, (void *, size_t, int)) \
    X(size_t, xallocx, (void *, size_t, size_t, int)) X(void, dallocx, (void *, int)) \
    X(void, sdallocx, (void *, size_t, int)) \
    X(void *, tc_malloc, (size_t)) X(void *, tc_realloc, (void *, size_t)) \
    X(void *, tc_new, (size_t)) X(void, tc_delete_sized, (void *, size_t)) \
    X(int, tc_posix_memalign, (void **, size_t, size_t)) X(void, tc_free, (void *)) \
    X(void *, mi_malloc, (size_t)) X(void *, mi_calloc, (size_t, size_t)) \
    X(void *, mi_realloc, (void *, size_t)) X(char *, mi_strndup, (const char *, size_t)) \
    X(void *, mi_new_n, (size_t, size_t)) X(void, mi_free, (void *)) X(void *, mi_heap_new, (void)) \
    X(void *, mi_heap_malloc_aligned, (void *, size_t, size_t)) X(void, mi_heap_destroy, (void *)) \
    X(void, free_sized, (void *, size_t)) X(void, free_aligned_sized, (void *, size_t, size_t))
/* clang-format on */

#ifdef BY_DLSYM
#define DECLARE(result, name, parameters) static result(*name) parameters;
#define FIND(result, name, parameters) name = dlsym(RTLD_DEFAULT, #name);
#elif defined LINKED
#define DECLARE(result, name, parameters) result name parameters;
#define FIND(result, name, parameters)
#else
#define DECLARE(result, name, parameters) __attribute__((weak)) result name parameters;
#define FIND(result, name, parameters)
#endif

FUNCTIONS(DECLARE)

static void *volatile block;
static char text[2 * SIZE];

KEPT static void use_jemalloc(void)
{
    sdallocx(block = malloc(SIZE), SIZE, 0);
    free(block = mallocx(SIZE, 0));
    block = rallocx(mallocx(SIZE, 0), SIZE, 0);
    xallocx(block, 100L * SIZE * SIZE, 0, 0); /* fails */
    xallocx(block, SIZE, 0, 0);
    dallocx(block, 0);
    block = mallocx(SIZE, 0);
}

#ifndef LINKED
KEPT static void use_tcmalloc(void)
{
    void *aligned;
    tc_free(block = malloc(SIZE));
    free(block = tc_realloc(tc_malloc(SIZE), SIZE));
    tc_delete_sized(tc_new(SIZE), SIZE);
    tc_posix_memalign(&aligned, 64, SIZE);
}

KEPT static void use_mimalloc(void)
{
    mi_free(block = malloc(SIZE));
    free(block = mi_realloc(mi_calloc(10, SIZE / 10), SIZE));
    mi_free(mi_strndup(text, SIZE - 1));
    mi_free(mi_new_n(10, SIZE / 10));
    void *heap = mi_heap_new();
    for (int i = 0; i < 3; i++)
        mi_heap_malloc_aligned(heap, SIZE, 4096);
    mi_heap_destroy(heap);
    block = mi_malloc(SIZE);
}

KEPT static void use_sized_frees(void)
{
    free_sized(block = malloc(SIZE), SIZE);
    free_aligned_sized(block = aligned_alloc(8, SIZE), 8, SIZE);
    block = malloc(SIZE);
}
#endif

KEPT static void use_strings(void)
{
    free(block = strndup(text, SIZE - 1));
    free(block = strdup(text + SIZE));
    block = strdup(text + SIZE);
}

int main(void)
{
    FUNCTIONS(FIND)
    memset(text, 'x', sizeof text - 1);
    use_strings();
#ifdef LINKED
    use_jemalloc();
#else
#define PRINT(result, name, parameters) printf("%s", name ? #name " " : "");
    FUNCTIONS(PRINT)
    if (mallocx)
        use_jemalloc();
    if (tc_malloc)
        use_tcmalloc();
    if (mi_malloc)
        use_mimalloc();
    if (free_sized && free_aligned_sized)
        use_sized_frees();
#endif
    return 0;
}
