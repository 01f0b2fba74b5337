/* Runs a loop in anonymous memory, as a JIT compiler's code does. */
#include "burn.h"

#include <string.h>
#include <sys/mman.h>

KEPT static void loop(void)
{
    SPIN(400000);
}

int main(void)
{
    char *copy =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, (const void *)loop, 64);
    __builtin___clear_cache(copy, copy + 64);
    FOR_CPU_SECONDS(0.1)
    ((void (*)(void))copy)();
    return 0;
}
