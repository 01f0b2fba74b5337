/* heap_host PLUGIN [deep]: a C program that calls a plugin, which is this file with -DPLUGIN. */
#include <dlfcn.h>
#include <stdlib.h>

#ifdef PLUGIN
void *volatile block;

void in_plugin(void)
{
    block = malloc(1000);
}
#else
int main(int argc, char **argv)
{
    void *plugin = dlopen(argv[1], RTLD_NOW | (argc > 2 ? RTLD_DEEPBIND : 0));
    ((void (*)(void))dlsym(plugin, "in_plugin"))();
    /* It must find no operator new, and no allocator's own function, that it would not alone. */
    return dlsym(RTLD_DEFAULT, "_Znwm") || dlsym(RTLD_DEFAULT, "mallocx");
}
#endif
