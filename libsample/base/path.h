#pragma once

#include "common.h"

#include <limits.h>

/* Removes "." and ".." components into `normal`, or returns `path` itself if it is too long. If the
 * file exists, ".." is resolved through symbolic links, as the kernel would. */
const char *path_normalize(const char *path, char normal[PATH_MAX]);
/* The length of the path's directory part, including the last slash. */
int folder_length(const char *path);
/* False if the result does not fit. */
bool path_format(char path[PATH_MAX], const char *format, ...) PRINTF_LIKE(2);

static inline const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}
