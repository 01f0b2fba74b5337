#include "sanitizers.h"

#include "libsample/base/path.h"
#include "libsample/binary/elf_file.h"

sp_error *sanitizers_prepare(struct recorder *recorder)
{
    const char *own = getenv("LSAN_OPTIONS");
    const char *setting = arena_printf(&recorder->arena, "LSAN_OPTIONS=%s%sdetect_leaks=0",
                                       own ? own : "", own ? ":" : "");
    TRY(allocated(setting));
    return vec_push(&recorder->command_environment, setting);
}

/* gcc links the runtime as a library, and clang exports it from the program. */
static bool checks_for_leaks(uint32_t pid)
{
    static const char *const signs[] = {"libasan.so", "liblsan.so", "libclang_rt.asan",
                                        "__lsan_do_leak_check", "__asan_init"};
    char path[PATH_MAX];
    SCOPED_ELF *program = NULL;
    if (!path_format(path, "/proc/%u/exe", pid) || !succeeded(elf_file_open(path, &program)))
        return false;
    struct bytes names = elf_bytes_named(program, ".dynstr");
    for (size_t i = 0; names.size && i < COUNT_OF(signs); i++)
        if (memmem(names.data, names.size, signs[i], strlen(signs[i])))
            return true;
    return false;
}

sp_error *sanitizers_check(struct recorder *recorder, uint32_t pid)
{
    if (!checks_for_leaks(pid))
        return NULL;
    return recorder_note(recorder, "sanitizer",
                         recorder_follows_command(recorder)
                             ? "LeakSanitizer cannot run under ptrace, so it was turned off "
                               "(LSAN_OPTIONS=detect_leaks=0), and no leak was looked for"
                             : "LeakSanitizer cannot run under ptrace, so a sanitized process "
                               "that ended during the recording has failed for that reason");
}
