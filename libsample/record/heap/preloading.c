#include "preloading.h"

#include "protocol.h"

#include "libsample/base/path.h"
#include "libsample/record/os/procfs.h"

#include <fcntl.h>
#include <unistd.h>

/* Prepends to any value that the user has set. */
static sp_error *prepend_to_variable(struct recorder *recorder, const char *name, const char *value)
{
    const char *own = getenv(name) ?: "",
               *setting =
                   arena_printf(&recorder->arena, "%s=%s%s%s", name, value, *own ? ":" : "", own);
    TRY(allocated(setting));
    return vec_push(&recorder->command_environment, setting);
}

sp_error *preloading_prepare(struct recorder *recorder, int control_fd, int *folder)
{
    char beside[PATH_MAX], path[PATH_MAX];
    struct stat file;
    path_beside_library(beside, PRELOAD_FOLDER);
    if (!realpath(beside, path))
        return error_system("cannot find %s", beside);
    /* LD_PRELOAD has no way to quote these characters. */
    if (strpbrk(path, " :$")) {
        if ((*folder = open(path, O_DIRECTORY | O_CLOEXEC)) < 0)
            return error_system("cannot open %s", path);
        path_format(path, "/proc/%d/fd/%d", getpid(), *folder);
    }
    const char *entry = arena_printf(&recorder->arena, "%s" PRELOAD_FILE, path);
    TRY(allocated(entry));
    TRY(prepend_to_variable(recorder, "LD_PRELOAD", entry));
    /* Otherwise AddressSanitizer refuses to start unless it is the first library. */
    TRY(prepend_to_variable(recorder, "ASAN_OPTIONS", "verify_asan_link_order=0"));
    if (fstat(control_fd, &file) != 0)
        return error_system("cannot share memory with the command");
    uint64_t depth = seccomp_depth(task_status_field((uint32_t)gettid(), "Seccomp", 10),
                                   task_status_field((uint32_t)gettid(), "Seccomp_filters", 10));
    const char *setting =
        arena_printf(&recorder->arena, HEAP_VARIABLE "=%" PRIu64 ":%ju:/proc/%d/fd/%d", depth,
                     (uintmax_t)file.st_ino, getpid(), control_fd);
    TRY(allocated(setting));
    return vec_push(&recorder->command_environment, setting);
}
