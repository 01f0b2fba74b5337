/*
 * deny docker|ptrace|only-ptrace COMMAND...: runs a command under a seccomp filter. It denies those
 * of our calls that Docker's default filter does, and with `ptrace` that call too; the last mode
 * then allows perf.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DENY(number)                                   \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1), \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        DENY(strcmp(argv[1], "only-ptrace") ? SYS_perf_event_open : SYS_ptrace),
        DENY(SYS_pidfd_getfd),
        DENY(SYS_io_uring_setup),
        DENY(SYS_fsopen),
        DENY(strcmp(argv[1], "ptrace") ? SYS_fsopen : SYS_ptrace),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0)
        execvp(argv[2], argv + 2);
    return 2;
}
