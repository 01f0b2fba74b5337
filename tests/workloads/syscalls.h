/* What the calls of syscalls.c are made of: seeded sizes, channels, and peers at their far ends. */
#pragma once

#include <arpa/inet.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define CALL(number, ...) checked_call(number, (long[6]){__VA_ARGS__})

#ifndef TRANSFER_SIZE
#define TRANSFER_SIZE (8 << 20)
#endif

enum { PARTS = 3 };

static uint64_t dice;
static bool has_storms;
static uint8_t sent[TRANSFER_SIZE], received[TRANSFER_SIZE];

static inline unsigned draw(unsigned limit)
{
    dice = dice * 6364136223846793005u + 1442695040888963407u;
    return (unsigned)(dice >> 33) % limit;
}

static inline size_t draw_size(void)
{
    return TRANSFER_SIZE / 8 + draw(TRANSFER_SIZE / 8 * 7);
}

static inline unsigned long checksum(const uint8_t *bytes, long size)
{
    unsigned long sum = 0;
    for (long i = 0; i < size; i += 61)
        sum = sum * 31 + bytes[i];
    return sum;
}

/* Gives -errno, and checks that the call leaves its arguments' registers alone. */
static inline long checked_call(long number, const long arguments[6])
{
    for (int i = has_storms && draw(3) ? 1500 : 0; i > 0; i--)
        getppid();
#ifdef __x86_64__
    register long a __asm__("rdi") = arguments[0], b __asm__("rsi") = arguments[1],
                    c __asm__("rdx") = arguments[2], d __asm__("r10") = arguments[3],
                    e __asm__("r8") = arguments[4], f __asm__("r9") = arguments[5];
    long result = number;
    __asm__ volatile("syscall"
                     : "+a"(result), "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f)
                     :
                     : "rcx", "r11", "memory");
    long kept[] = {a, b, c, d, e, f};
#else
    register long a __asm__("x0") = arguments[0], b __asm__("x1") = arguments[1],
                    c __asm__("x2") = arguments[2], d __asm__("x3") = arguments[3],
                    e __asm__("x4") = arguments[4], f __asm__("x5") = arguments[5],
                    n __asm__("x8") = number;
    __asm__ volatile("svc 0"
                     : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f), "+r"(n)
                     :
                     : "memory");
    long result = a, kept[] = {arguments[0], b, c, d, e, f};
#endif
    CHECK(!memcmp(kept, arguments, sizeof kept));
    return result;
}

static inline void split(uint8_t *bytes, size_t size, struct iovec parts[PARTS])
{
    size_t first = draw((unsigned)size / 2), second = draw((unsigned)size / 2);
    parts[0] = (struct iovec){bytes, first};
    parts[1] = (struct iovec){bytes + first, second};
    parts[2] = (struct iovec){bytes + first + second, size - first - second};
}

static inline int listen_on_loopback(struct sockaddr_in *address)
{
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    *address = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    CHECK(!bind(listener, (struct sockaddr *)address, sizeof *address) && !listen(listener, 1));
    CHECK(!getsockname(listener, (struct sockaddr *)address, &(socklen_t){sizeof *address}));
    return listener;
}

enum channel { PIPE, LOCAL_SOCKET, TCP_SOCKET, CHANNELS };

/* The first end reads. */
static inline void open_channel(enum channel channel, int ends[2])
{
    if (channel != TCP_SOCKET) {
        CHECK(channel == PIPE ? !pipe(ends) : !socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
        return;
    }
    struct sockaddr_in address;
    int listener = listen_on_loopback(&address);
    ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(!connect(ends[1], (struct sockaddr *)&address, sizeof address));
    CHECK((ends[0] = accept(listener, NULL, NULL)) >= 0);
}

/* The first end is the terminal, and the second types into it. */
static inline void open_terminal(int ends[2], cc_t least, cc_t deciseconds)
{
    struct termios settings;
    ends[1] = posix_openpt(O_RDWR | O_NOCTTY);
    CHECK(!unlockpt(ends[1]) && (ends[0] = open(ptsname(ends[1]), O_RDWR | O_NOCTTY)) >= 0);
    CHECK(!tcgetattr(ends[0], &settings));
    cfmakeraw(&settings);
    settings.c_cc[VMIN] = least;
    settings.c_cc[VTIME] = deciseconds;
    CHECK(!tcsetattr(ends[0], TCSANOW, &settings));
}

static inline void do_nothing(int number)
{
    (void)number;
}

static inline void join(pid_t child)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

/* A child that writes `count` portions, with a pause before each. */
static inline pid_t start_feeding(int fd, size_t count, size_t portion)
{
    pid_t child = fork();
    for (size_t i = 0; !child && i < count; i++) {
        usleep((useconds_t)(12000 / count));
        CHECK(write(fd, sent + i * portion, portion) == (ssize_t)portion);
    }
    if (!child)
        _exit(0);
    return child;
}

/* A child that reads until the end, haltingly, and tells what it got. */
static inline pid_t start_draining(int ends[2])
{
    pid_t child = fork();
    if (child)
        return child;
    close(ends[1]);
    long total = 0;
    for (ssize_t got;
         (got = read(ends[0], received + total, sizeof received - (size_t)total)) > 0;) {
        if (total >> 19 != (total + got) >> 19)
            usleep(1000);
        total += got;
    }
    printf("  drained %ld %lx\n", total, checksum(received, total));
    _exit(0);
}
