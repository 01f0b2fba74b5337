/* Calls each function of mock_allocator.c, and then once more while that has no memory. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>
#include <unistd.h>

/* All of them take and give words. */
typedef long function(long first, ...);

extern bool mock_fails;
extern function *mock_delegate;
/* NOLINTNEXTLINE(clang-diagnostic-incompatible-library-redeclaration) */
function malloc, mallocx, xallocx, strdup, realpath, mi_malloc, mi_heap_malloc, mi_heap_realpath,
    mi_realpath, mi_heap_destroy, mock_put_next_in, tc_malloc, tc_realloc, tc_new;

enum { OLD_SIZE = 7 };

/* The arguments, by the names that FUNCTIONS has for them. */
static const long size = 1000, count = 8, unit = 125, align = 64, flags = 2, heap = 3, text = 5,
                  none = 0;
static long block;
#define result ((long)&block)

#define FREES(name) function name;
#define GIVES(name, resizes, ...)           \
    function name;                          \
    static void by_##name(void)             \
    {                                       \
        name(__VA_ARGS__);                  \
    }                                       \
    static void kept_by_failed_##name(void) \
    {                                       \
        block = malloc(OLD_SIZE);           \
    }
#define COPIES GIVES
#define STORES GIVES
#ifdef FUNCTIONS
#include FUNCTIONS
#endif
#undef FREES
#undef GIVES

static void call_each(void)
{
#define FREES(name) name(malloc(OLD_SIZE));
#define GIVES(name, resizes, ...)           \
    block = resizes ? malloc(OLD_SIZE) : 0; \
    by_##name();                            \
    if (resizes)                            \
        kept_by_failed_##name();            \
    mock_fails = true;                      \
    by_##name();                            \
    mock_fails = false;
#ifdef FUNCTIONS
#include FUNCTIONS
#endif
}

/* The loader has made this read-only before the heap library starts. */
static function *const in_data[] = {tc_malloc};

static void by_address(function *const *table)
{
    function *volatile in_offset_table = tc_new;
    in_offset_table(size);
    table[0](size);
    ((function *)dlsym(RTLD_DEFAULT, "mallocx"))(size, flags);
}

/* These fill the caller's buffer. */
static void into_buffer(void)
{
    realpath(text, result);
    mi_realpath(text, result);
    mi_heap_realpath(heap, text, result);
}

/* The result is NULL, as for a failure, but the block is gone. */
static void resize_to_nothing(void)
{
    block = malloc(OLD_SIZE);
    mock_fails = true;
    tc_realloc(block, none);
    mock_fails = false;
}

static void through_another(void)
{
    mock_delegate = malloc;
    strdup(text);
    mi_malloc(size);
    mock_delegate = NULL;
}

static long kept_by_failed_xallocx(void)
{
    return malloc(OLD_SIZE);
}

static void grow_in_place(long first, long second, long third)
{
    xallocx(first, size - 10, 10L, flags);
    xallocx(second, size, size, flags);
    xallocx(third, 2 * size, 0L, flags);
}

static void in_destroyed_heap(void)
{
    mock_put_next_in(heap);
    mi_heap_malloc(heap, size);
}

static void in_other_heap(void)
{
    mi_heap_malloc(heap + 1, size);
}

int main(void)
{
    call_each();
    by_address(in_data);
    into_buffer();
    resize_to_nothing();
    through_another();
    grow_in_place(malloc(OLD_SIZE), malloc(OLD_SIZE), kept_by_failed_xallocx());
    in_destroyed_heap();
    in_other_heap();
    in_destroyed_heap();
    mi_heap_destroy(heap);
    /* The kernel cannot write there, if the page is read-only again. */
    return pipe((int *)in_data) == 0;
}
