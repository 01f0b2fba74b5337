#include "installation.h"

#include <dlfcn.h>

void path_beside_library(char path[PATH_MAX], const char *name)
{
    Dl_info own = {.dli_fname = ""};
    dladdr((void *)path_beside_library, &own);
    path_format(path, "%.*s%s", folder_length(own.dli_fname), own.dli_fname, name);
}
