/* An allocator with C23's sized frees and its own string copies, none of which calls malloc or
 * free. */
#include <stddef.h>
#include <string.h>

void *__libc_malloc(size_t size);
void __libc_free(void *block);

void *malloc(size_t size)
{
    return __libc_malloc(size);
}

void free_sized(void *block, size_t size)
{
    (void)size;
    __libc_free(block);
}

void free_aligned_sized(void *block, size_t alignment, size_t size)
{
    (void)alignment;
    free_sized(block, size);
}

char *strndup(const char *text, size_t most)
{
    size_t length = strnlen(text, most);
    char *copy = __libc_malloc(length + 1);
    copy[length] = '\0';
    return memcpy(copy, text, length);
}

/* This one does, and must not be counted twice. */
char *strdup(const char *text)
{
    return memcpy(malloc(strlen(text) + 1), text, strlen(text) + 1);
}
