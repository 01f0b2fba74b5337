/* Runs for 20 ms, half of it in the C library and half in the kernel. */
#include "../workloads/burn.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char words[200][16], zeros[1 << 18];

static int compare(const void *a, const void *b)
{
    return strcmp(a, b);
}

int main(void)
{
    int source = open("/dev/zero", O_RDONLY);
    unsigned state = 1;
    FOR_CPU_SECONDS(0.01)
    {
        for (size_t i = 0; i < sizeof words / sizeof *words; i++)
            snprintf(words[i], sizeof words[i], "%x", rand_r(&state));
        qsort(words, sizeof words / sizeof *words, sizeof *words, compare);
    }
    FOR_CPU_SECONDS(0.01)
    if (read(source, zeros, sizeof zeros) < 0)
        return 1;
    return 0;
}
