/* A heap for other profilers: 40 MB from big() and 10 MB from small(), of which half is freed. */
#include <stdlib.h>

void *volatile kept;

__attribute__((noinline)) static void big(void)
{
    for (int i = 0; i < 1000; i++)
        kept = malloc(40000); /* big line */
}

__attribute__((noinline)) static void small(void)
{
    void *blocks[1000];
    for (int i = 0; i < 1000; i++)
        kept = blocks[i] = calloc(1, 10000);
    for (int i = 0; i < 500; i++)
        free(blocks[i]);
}

int main(void)
{
    big();
    small();
    return kept == NULL;
}
