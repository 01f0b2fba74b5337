/* Embeds Python, and is called back by it, so that its own frames lie on both sides of Python's. */
#include "burn.h"

#include <dlfcn.h>
#include <sys/mman.h>

__attribute__((noinline)) void called_back(void)
{
    FOR_CPU_SECONDS(0.2)
    for (volatile int turn = 0; turn < 100000; turn++)
        continue;
}

/* LIBRARY CODE...: loads the library anew for each piece of code, at another address. */
int main(int argc, char **argv)
{
    for (int i = 2; i < argc; i++) {
        void *python = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
        if (!python)
            return 2;
        char *initialize = dlsym(python, "Py_Initialize");
        ((void (*)(void))initialize)();
        if (((int (*)(const char *))dlsym(python, "PyRun_SimpleString"))(argv[i]))
            return 1;
        ((void (*)(void))dlsym(python, "Py_Finalize"))();
        dlclose(python);
        (void)mmap(initialize, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    return 0;
}
