#include "stack.h"

#include <pthread.h>
#include <sys/resource.h>

enum { MIN_PAGE_SIZE = 4096, ABOVE_FIRST_FRAME = 64 };
/* `stackblock_size` lies within the first 1,700 bytes, and the descriptor is larger than this. */
enum { DESCRIPTOR_WORDS = 1792 / sizeof(uintptr_t) };
/* With an unlimited stack, the kernel places other mappings much farther away than this. */
#define MAX_MAIN_STACK (UINT64_C(1) << 30)

extern void *__libc_stack_end __attribute__((weak)); /* NOLINT: the loader's name */

struct range {
    uintptr_t start, end;
};

static struct range main_stack;
static size_t size_word; /* of `stackblock_size` in glibc's thread descriptor; 0 if not found */
static bool has_inner_guards;

/*
 * The kernel keeps other mappings out of the range that RLIMIT_STACK allows. For other threads,
 * pthread_getattr_np would make a system call, so the descriptor's `stackblock` and
 * `stackblock_size` are read directly. Their offset is found in the main thread's descriptor, where
 * glibc sets them to 0 and __libc_stack_end. An old glibc has no descriptor without libpthread.
 */
void stack_start(void)
{
    struct rlimit limit = {0};
    uintptr_t top = (uintptr_t)__libc_stack_end;
    const uintptr_t *descriptor = (const uintptr_t *)pthread_self();
    system_call(SYS_prlimit64, 0, RLIMIT_STACK, 0, (long)&limit);
    main_stack =
        (struct range){top - (limit.rlim_cur < MAX_MAIN_STACK ? limit.rlim_cur : MAX_MAIN_STACK),
                       top + ABOVE_FIRST_FRAME};
    for (size_t word = 1; descriptor && word < DESCRIPTOR_WORDS && !size_word; word++)
        size_word = descriptor[word] == top && !descriptor[word - 1] ? word : 0;
}

static bool contains(struct range range, uintptr_t address)
{
    return address - range.start < range.end - range.start;
}

/* Returns 0 on a foreign stack. A thread's descriptor lies at the top of its stack. */
static uintptr_t top_above(uintptr_t sp)
{
    if (contains(main_stack, sp))
        return main_stack.end;
    const uintptr_t *descriptor = (const uintptr_t *)pthread_self();
    uintptr_t start = size_word ? descriptor[size_word - 1] : 0, top = (uintptr_t)descriptor;
    return start && contains((struct range){start, start + descriptor[size_word]}, top) &&
                   contains((struct range){start, top}, sp)
               ? top
               : 0;
}

/* Coroutine stacks may be carved out of an array on the thread's stack, with guard pages. */
void stack_note_guard_page(const void *page)
{
    uintptr_t sp = (uintptr_t)__builtin_frame_address(0), top = top_above(sp);
    if (top && contains((struct range){sp, top}, (uintptr_t)page))
        store_relaxed(&has_inner_guards, true);
}

struct stack_copy copy_stack(uint64_t *into, uintptr_t sp, size_t limit)
{
    typedef uint64_t pair __attribute__((vector_size(16), aligned(8), may_alias));
    uintptr_t top = load_relaxed(&has_inner_guards) ? 0 : top_above(sp);
    size_t size = top ? top - sp : MIN_PAGE_SIZE - sp % MIN_PAGE_SIZE;
    size = (size < limit ? size : limit) / sizeof(pair) * sizeof(pair);
    for (size_t i = 0; i < size / sizeof(pair); i++)
        ((pair *)into)[i] = ((const volatile pair *)sp)[i];
    return (struct stack_copy){size, !top};
}
