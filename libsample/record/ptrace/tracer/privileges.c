#include "privileges.h"

#include "memory.h"

#include "libsample/base/path.h"
#include "libsample/binary/elf/elf_file.h"
#include "libsample/record/os/procfs.h"

#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

static uint64_t auxiliary_value(uint32_t pid, uint64_t type)
{
    Elf64_auxv_t entries[64];
    SCOPED_FD fd = task_open(pid, 0, "auxv");
    ssize_t size = read(fd, entries, sizeof entries);
    for (size_t i = 0; i < (size_t)MAX(size, 0) / sizeof *entries; i++)
        if (entries[i].a_type == type)
            return entries[i].a_un.a_val;
    return 0;
}

/* The status lists the real id first, and then the effective one. */
static uint64_t effective_id(uint32_t pid, const char *key)
{
    char status[1024],
        *at = task_read(pid, 0, "status", status, sizeof status) ? strstr(status, key) : NULL;
    if (!at)
        return 0;
    strtoull(at + strlen(key), &at, 10);
    return strtoull(at, NULL, 10);
}

enum exec_verdict exec_check(uint32_t pid)
{
    char path[PATH_MAX];
    struct stat file;
    struct statvfs mount;
    path_format(path, "/proc/%u/exe", pid);
    if (stat(path, &file) != 0)
        return errno == EACCES && !task_status_field(pid, "NoNewPrivs", 10) ? EXEC_UNREADABLE
                                                                            : EXEC_NORMAL;
    bool lacks_privileges =
        (file.st_mode & S_ISUID && effective_id(pid, "\nUid:") != file.st_uid) ||
        (file.st_mode & S_ISGID && file.st_mode & S_IXGRP &&
         effective_id(pid, "\nGid:") != file.st_gid) ||
        (getxattr(path, "security.capability", NULL, 0) > 0 &&
         !task_status_field(pid, "CapPrm", 16));
    /* With no_new_privs or a nosuid mount, the program would lack them even if untraced. */
    return lacks_privileges && !task_status_field(pid, "NoNewPrivs", 10) &&
                   statvfs(path, &mount) == 0 && !(mount.f_flag & ST_NOSUID)
               ? EXEC_LOST_PRIVILEGES
               : EXEC_NORMAL;
}

/* The path given to exec may name a script, or a descriptor that has since been closed. */
static bool names_program(uint32_t pid, uint64_t address)
{
    char name[PATH_MAX] = "", path[PATH_MAX];
    struct stat named, program;
    read_stack(pid, address, (uint8_t *)name, sizeof name - 1);
    return path_format(path, "/proc/%u/%s/%s", pid, name[0] == '/' ? "root" : "cwd", name) &&
           stat(path, &named) == 0 && path_format(path, "/proc/%u/exe", pid) &&
           stat(path, &program) == 0 && named.st_dev == program.st_dev &&
           named.st_ino == program.st_ino;
}

/* A new stack begins with the number of arguments, the arguments and the environment. */
bool exec_arrange_repeat(struct stopped *thread)
{
    static const char own_program[] = "/proc/self/exe";
    uint64_t count, name = auxiliary_value(thread->pid, AT_EXECFN);
    if (thread->is_32_bit || !memory_read(thread->tid, thread->sp, &count, sizeof count))
        return false;
    if (!names_program(thread->pid, name)) {
        name = scratch_address(thread, sizeof own_program);
        if (!memory_write(thread->tid, name, own_program, sizeof own_program))
            return false;
    }
    uint64_t arguments = thread->sp + sizeof count;
    return stopped_repeat_exec(thread, name, arguments, arguments + (count + 1) * sizeof count);
}

/* gcc links the runtime as a library, and clang exports it from the program. */
struct ptrace_use exec_ptrace_use(uint32_t pid)
{
    static const char *const signs[] = {"libasan.so", "liblsan.so", "libclang_rt.asan",
                                        "__lsan_do_leak_check", "__asan_init"};
    char path[PATH_MAX];
    SCOPED_ELF *program = NULL;
    if (!path_format(path, "/proc/%u/exe", pid) || !succeeded(elf_file_open(path, &program)))
        return (struct ptrace_use){0};
    static const char call[] = "\0ptrace";
    struct bytes names = elf_bytes_named(program, ".dynstr");
    struct ptrace_use use = {names.size && memmem(names.data, names.size, call, sizeof call),
                             .is_native = program->header.e_ident[EI_CLASS] == ELFCLASS64};
    for (size_t i = 0; names.size && i < COUNT_OF(signs); i++)
        use.checks_for_leaks |= memmem(names.data, names.size, signs[i], strlen(signs[i])) != NULL;
    return use;
}
