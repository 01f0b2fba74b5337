/*
 * Runs `early`, then the command in its first argument, then `late`. With -DPREFIX=other_ the
 * same code has other names. With -DLIBRARY it has no main, and with -DCALLER nothing else.
 */
#include "burn.h"

#include <stdlib.h>
#include <unistd.h>

#ifndef PREFIX
#define PREFIX
#endif
#define JOIN(a, b) a##b
#define NAMED(prefix, name) JOIN(prefix, name)

void phases(const char *command);

#ifndef CALLER
KEPT static void NAMED(PREFIX, early)(void)
{
    BURN(0.2);
}

KEPT static void NAMED(PREFIX, late)(void)
{
    BURN(0.1);
}

KEPT void phases(const char *command)
{
    NAMED(PREFIX, early)();
    if (system(command) != 0)
        _exit(1);
    NAMED(PREFIX, late)();
}
#endif

#ifndef LIBRARY
int main(int argc, char **argv)
{
    phases(argc > 1 ? argv[1] : "true");
    return 0;
}
#endif
