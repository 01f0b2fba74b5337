/* Built with -DNAME=a or b as a library; without, loads two such libraries one after the other. */
#include "burn.h"

#ifdef NAME
KEPT void NAME(double seconds)
{
    BURN(seconds);
}
#else
#include <dlfcn.h>
#include <stdio.h>

KEPT static void run(const char *path, const char *name, double seconds)
{
    void *library = dlopen(path, RTLD_NOW);
    void (*function)(double) = (void (*)(double))dlsym(library, name);
    printf("%p\n", (void *)function);
    function(seconds);
    dlclose(library);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    run(argv[1], "a", 0.3);
    run(argv[2], "b", 0.1);
    return 0;
}
#endif
