/* A child puts other code where its parent has some, and each has its own map. It does 75%. */
#include "burn.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

KEPT static void loop(void)
{
    SPIN(400000);
}

static void run_as(char *code, const char *name, double seconds)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%lx 40 %s\n", (unsigned long)code, name);
    fclose(map);
    puts(path);
    fflush(stdout);
    memcpy(code, (const void *)loop, 64);
    __builtin___clear_cache(code, code + 64);
    FOR_CPU_SECONDS(seconds)
    ((void (*)(void))code)();
}

int main(void)
{
    char *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    run_as(code, "of_parent", 0.1);
    if (fork() == 0)
        run_as(code, "of_child", 0.3);
    wait(NULL);
    return 0;
}
