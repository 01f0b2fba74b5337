/*
 * The test's own thread, in the place of a stopped one. The tracer reads its descriptors and its
 * memory as it would a tracee's, and the ptrace requests fail without effect.
 */
#pragma once

#include "support.h"

#include "libsample/record/ptrace/tracer/resumption.h"
#include "libsample/record/ptrace/tracer/timeouts.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CALL(number, ...) ((struct system_call){number, {__VA_ARGS__}})
#define AT(pointer) ((uint64_t)(uintptr_t)(pointer))

enum { RETURN_PC = 0x401000, UNMAPPED = 8 };

static uint64_t own_stack[128];

static inline struct stopped leaving(struct system_call call, int64_t result)
{
    return (struct stopped){(uint32_t)getpid(),     (uint32_t)gettid(),
                            STOP_AT_EXIT,           .in_call = true,
                            .call = call,           .result = result,
                            .return_pc = RETURN_PC, .sp = AT(own_stack + COUNT_OF(own_stack))};
}

static inline int local_socket(int type)
{
    int ends[2];
    cr_assert_eq(socketpair(AF_UNIX, type, 0, ends), 0);
    return ends[0];
}

/* It is never bound or connected. */
static inline int tcp_socket(void)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    cr_assert_geq(fd, 0);
    return fd;
}

static inline int pipe_end(int flags)
{
    int ends[2];
    cr_assert_eq(pipe2(ends, flags), 0);
    return ends[1];
}

static inline int terminal(bool is_canonical, cc_t least, cc_t deciseconds)
{
    struct termios settings;
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    cr_assert_eq(unlockpt(master), 0);
    int fd = open(ptsname(master), O_RDWR | O_NOCTTY);
    cr_assert_eq(tcgetattr(fd, &settings), 0);
    settings.c_lflag = is_canonical ? ICANON : 0;
    settings.c_cc[VMIN] = least;
    settings.c_cc[VTIME] = deciseconds;
    cr_assert_eq(tcsetattr(fd, TCSANOW, &settings), 0);
    return fd;
}
