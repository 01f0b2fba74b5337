#include "preloading.h"

#include "lanes.h"

#include "libsample/base/path.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

/* It lies beside this code, in the build tree and in any prefix. */
static sp_error *find_library(char path[PATH_MAX])
{
    Dl_info own = {.dli_fname = ""};
    char beside[PATH_MAX];
    dladdr((void *)find_library, &own);
    path_format(beside, "%.*s" HEAP_LIBRARY, (int)(base_name(own.dli_fname) - own.dli_fname),
                own.dli_fname);
    return realpath(beside, path) ? NULL : error_system("cannot find %s", beside);
}

/* The user's own value stays, after ours. */
static sp_error *put_first(struct recorder *recorder, const char *name, const char *value)
{
    const char *own = getenv(name) ?: "",
               *setting =
                   arena_printf(&recorder->arena, "%s=%s%s%s", name, value, *own ? ":" : "", own);
    TRY(allocated(setting));
    return vec_push(&recorder->command_environment, setting);
}

sp_error *preloading_prepare(struct recorder *recorder, int lanes, int *library)
{
    char path[PATH_MAX];
    struct stat file;
    TRY(find_library(path));
    /* LD_PRELOAD has no way to quote these. */
    if (strpbrk(path, " :$")) {
        if ((*library = open(path, O_RDONLY | O_CLOEXEC)) < 0)
            return error_system("cannot open %s", path);
        path_format(path, "/proc/%d/fd/%d", getpid(), *library);
    }
    TRY(put_first(recorder, "LD_PRELOAD", path));
    /* Or AddressSanitizer would refuse to start behind another library. */
    TRY(put_first(recorder, "ASAN_OPTIONS", "verify_asan_link_order=0"));
    if (fstat(lanes, &file) != 0)
        return error_system("cannot share memory with the command");
    const char *setting = arena_printf(&recorder->arena, LANES_VARIABLE "=%ju:/proc/%d/fd/%d",
                                       (uintmax_t)file.st_ino, getpid(), lanes);
    TRY(allocated(setting));
    return vec_push(&recorder->command_environment, setting);
}
