/* Embeds Python, and is called back by it, so that its own frames lie on both sides of Python's. */
#include "burn.h"

#include <dlfcn.h>

__attribute__((noinline)) void called_back(void)
{
    FOR_CPU_SECONDS(0.2)
    for (volatile int turn = 0; turn < 100000; turn++)
        continue;
}

int main(int argc, char **argv)
{
    void *python = argc == 3 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    if (!python)
        return 2;
    ((void (*)(void))dlsym(python, "Py_Initialize"))();
    int status = ((int (*)(const char *))dlsym(python, "PyRun_SimpleString"))(argv[2]);
    return status ? 1 : 0;
}
