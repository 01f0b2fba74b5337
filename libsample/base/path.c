#include "path.h"

#include <stdarg.h>
#include <stdio.h>

const char *path_normalize(const char *path, char normal[PATH_MAX])
{
    if (strlen(path) >= PATH_MAX)
        return path;
    if (path[0] == '/' && strstr(path, "/../") && realpath(path, normal))
        return normal;
    size_t size = 0, fixed; /* ".." cannot remove anything before `fixed` */
    if (path[0] == '/')
        normal[size++] = '/';
    fixed = size;
    for (size_t length; *path; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        bool up = length == 2 && starts_with(path, "..");
        if (up && size > fixed) {
            while (size > fixed && normal[--size] != '/')
                ;
        } else if (length > 1 || (length == 1 && *path != '.')) {
            if (size && normal[size - 1] != '/')
                normal[size++] = '/';
            memcpy(normal + size, path, length);
            size += length;
            fixed = up ? size : fixed;
        }
    }
    normal[size] = '\0';
    return normal;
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
