// Loads libraries and throws exceptions at a high rate; both take the dynamic loader's locks.
#include "burn.h"

#include <cstdio>
#include <dlfcn.h>
#include <stdexcept>

int main()
{
    int caught = 0;
    for (int i = 0; i < 10000; i++) {
        void *library = dlopen("libresolv.so.2", RTLD_NOW);
        try {
            if (library && dlclose(library) == 0)
                throw std::runtime_error("expected");
        } catch (const std::exception &) {
            caught++;
        }
    }
    printf("%d\n", caught);
}
