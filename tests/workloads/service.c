/* service leak SECONDS: halfway through, it starts to keep memory, and `rehash` starts to run.
 * service hog 0: once its input ends, it takes up to 1 GiB.
 * service jit SECONDS: it keeps replacing generated code, and appends each version to its map. */
#include "burn.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SLOT_SIZE = 64, SLOTS = 64, KEPT_BYTES = 128 << 10 };

void *volatile last_block;

KEPT static void serve(void)
{
    BURN(0.001);
}

KEPT static void rehash(void)
{
    BURN(0.002);
    last_block = memset(malloc(KEPT_BYTES), 1, KEPT_BYTES);
}

static void leak(double seconds)
{
    double start = seconds_on(CLOCK_MONOTONIC);
    while (seconds_on(CLOCK_MONOTONIC) < start + seconds) {
        serve();
        if (seconds_on(CLOCK_MONOTONIC) > start + seconds / 2)
            rehash();
    }
}

static void hog(void)
{
    while (getchar() != EOF)
        continue;
    BURN(0.1);
    for (size_t size = 0; size < 1 << 30; size += KEPT_BYTES)
        last_block = memset(malloc(KEPT_BYTES), 1, KEPT_BYTES);
}

KEPT static void loop(void)
{
    SPIN(20000);
}

static void jit(double seconds)
{
    char path[64], *code = mmap(NULL, SLOT_SIZE * SLOTS, PROT_READ | PROT_WRITE | PROT_EXEC,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    for (size_t slot = 0; slot < SLOTS; slot++)
        memcpy(code + slot * SLOT_SIZE, (const void *)loop, SLOT_SIZE);
    __builtin___clear_cache(code, code + SLOT_SIZE * SLOTS);
    size_t version = 0;
    FOR_CPU_SECONDS(seconds)
    {
        char *slot = code + version % SLOTS * SLOT_SIZE;
        fprintf(map, "%lx %x version_%zu_%0100d\n", (unsigned long)slot, SLOT_SIZE, version++, 0);
        fflush(map);
        ((void (*)(void))slot)();
    }
    fclose(map);
    puts(path);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    if (strcmp(argv[1], "hog") == 0)
        hog();
    else
        (strcmp(argv[1], "jit") == 0 ? jit : leak)(strtod(argv[2], NULL));
    return 0;
}
