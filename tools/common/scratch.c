#include "scratch.h"

#include <dirent.h>
#include <unistd.h>

bool scratch_create(char path[PATH_MAX], const char *tool)
{
    if (path_format(path, "%s/%s-XXXXXX", temporary_folder(), tool) && mkdtemp(path))
        return true;
    *path = '\0';
    return false;
}

void scratch_remove(const char *path)
{
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder)
        closedir(folder);
    rmdir(path);
}
