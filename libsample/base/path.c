#include "path.h"

#include <stdarg.h>
#include <stdio.h>

const char *path_tidy(const char *path, char tidy[PATH_MAX])
{
    if (strlen(path) >= PATH_MAX)
        return path;
    if (path[0] == '/' && strstr(path, "/../") && realpath(path, tidy))
        return tidy;
    size_t size = 0, fixed; /* nothing before `fixed` can be stepped out of */
    if (path[0] == '/')
        tidy[size++] = '/';
    fixed = size;
    for (size_t length; *path; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        bool up = length == 2 && starts_with(path, "..");
        if (up && size > fixed) {
            while (size > fixed && tidy[--size] != '/')
                ;
        } else if (length > 1 || (length == 1 && *path != '.')) {
            if (size && tidy[size - 1] != '/')
                tidy[size++] = '/';
            memcpy(tidy + size, path, length);
            size += length;
            fixed = up ? size : fixed;
        }
    }
    tidy[size] = '\0';
    return tidy;
}

int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

bool path_format(char path[PATH_MAX], const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, PATH_MAX, format, arguments);
    va_end(arguments);
    return length >= 0 && length < PATH_MAX;
}
