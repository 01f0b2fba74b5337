/*
 * io waits|kernel ROUNDS: short waits, or short stays in the kernel, in turn with longer ones.
 * io rapid ROUNDS: about 20,000 waits a second.
 * io resources: one long wait for each kind of resource.
 *
 * Prints "NAME SECONDS" for each part, and "NAME_turns COUNT" for how often it ran.
 */
#include "burn.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE = 4096, PAGES = 128, ANSWER_US = 60000 };

struct part {
    const char *name;
    void (*run)(void);
    int turns; /* in each round */
    double seconds;
};

#define PART(name, turns)     \
    {                         \
#name, name, turns, 0 \
    }
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

static int file, questions[2], answers[2];
static char byte, *pages;

static void check(long result)
{
    if (result < 0) {
        perror("io");
        exit(1);
    }
}

KEPT static void short_nap(void)
{
    usleep(10); /* 60 us, with the timer's slack */
}

KEPT static void middling_nap(void)
{
    usleep(300);
}

KEPT static void long_nap(void)
{
    usleep(3000);
}

KEPT static void sync_file(void)
{
    check(pwrite(file, "x", 1, 0));
    check(fdatasync(file)); /* syncs */
}

KEPT static void ask_child(void)
{
    check(write(questions[1], "?", 1));
    check(read(answers[0], &byte, 1)); /* awaits the answer */
}

static void start_child(useconds_t delay)
{
    check(pipe(questions));
    check(pipe(answers));
    if (fork() != 0) {
        close(questions[0]);
        close(answers[1]);
        return;
    }
    prctl(PR_SET_NAME, "answerer");
    close(questions[1]);
    close(answers[0]);
    while (read(questions[0], &byte, 1) == 1) {
        usleep(delay);
        check(write(answers[1], "!", 1));
    }
    _exit(0);
}

KEPT static void compute(void)
{
    SPIN(600000);
}

KEPT static void copy_zeros(void)
{
    static char buffer[1 << 20];
    check(read(file, buffer, sizeof buffer)); /* copies */
}

KEPT static void tiny_calls(void)
{
    for (int i = 0; i < 1000; i++)
        getppid();
}

KEPT static void touch_pages(void)
{
    for (size_t i = 0; i < PAGES; i++)
        pages[i * PAGE] = 1; /* faults */
}

KEPT static void drop_pages(void)
{
    check(madvise(pages, (size_t)PAGES * PAGE, MADV_DONTNEED));
}

static void run_parts(struct part *parts, size_t count, int rounds, clockid_t clock)
{
    for (int round = 0; round < rounds; round++)
        for (struct part *part = parts; part < parts + count; part++) {
            double start = seconds_on(clock);
            for (int turn = 0; turn < part->turns; turn++)
                part->run();
            part->seconds += seconds_on(clock) - start;
        }
    for (struct part *part = parts; part < parts + count; part++)
        printf("%s %f\n%s_turns %d\n", part->name, part->seconds, part->name, part->turns * rounds);
}

static void waits(int rounds)
{
    struct part parts[] = {PART(short_nap, 30), PART(sync_file, 10), PART(ask_child, 20),
                           PART(middling_nap, 6), PART(long_nap, 1)};
    start_child(10);
    check(file = open("synced", O_CREAT | O_WRONLY, 0600));
    run_parts(parts, COUNT_OF(parts), rounds, CLOCK_MONOTONIC);
    close(questions[1]);
    wait(NULL);
}

static void rapid_nap(void)
{
    usleep(25);
}

static void rapid(int rounds)
{
    prctl(PR_SET_TIMERSLACK, 1);
    run_parts((struct part[]){PART(rapid_nap, 100)}, 1, rounds, CLOCK_MONOTONIC);
}

static void kernel(int rounds)
{
    struct part parts[] = {PART(compute, 1), PART(copy_zeros, 6), PART(tiny_calls, 2),
                           PART(touch_pages, 1), PART(drop_pages, 1)};
    check(file = open("/dev/zero", O_RDONLY));
    pages = mmap(NULL, (size_t)PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
                 -1, 0);
    run_parts(parts, COUNT_OF(parts), rounds, CLOCK_THREAD_CPUTIME_ID);
}

/* Returns a connection to a child, which echoes each byte after a delay. */
static int connect_to_echo(struct sockaddr *address, socklen_t size)
{
    int listener = socket(address->sa_family, SOCK_STREAM, 0);
    check(bind(listener, address, size));
    check(getsockname(listener, address, &size));
    check(listen(listener, 1));
    if (fork() == 0) {
        int client = accept(listener, NULL, NULL);
        while (read(client, &byte, 1) == 1) {
            usleep(ANSWER_US);
            check(write(client, &byte, 1));
        }
        _exit(0);
    }
    close(listener);
    int server = socket(address->sa_family, SOCK_STREAM, 0);
    usleep(ANSWER_US);
    check(connect(server, address, size));
    return server;
}

static void await_sockets(void)
{
    struct sockaddr_in internet = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_un local = {AF_UNIX, "echo.socket"};
    int tcp = connect_to_echo((struct sockaddr *)&internet, sizeof internet),
        unix_socket = connect_to_echo((struct sockaddr *)&local, sizeof local),
        set = epoll_create1(0);
    printf("port %d\n", ntohs(internet.sin_port));
    check(send(tcp, "?", 1, 0));
    check(recv(tcp, &byte, 1, 0));
    check(write(unix_socket, "?", 1));
    check(poll((struct pollfd[]){{unix_socket, POLLIN}, {tcp, POLLIN}}, 2, -1));
    check(epoll_ctl(set, EPOLL_CTL_ADD, tcp, &(struct epoll_event){EPOLLIN}));
    check(write(tcp, "?", 1));
    check(epoll_wait(set, &(struct epoll_event){0}, 1, -1));
    shutdown(tcp, SHUT_WR);
    shutdown(unix_socket, SHUT_WR);
    wait(NULL);
    wait(NULL);
    unlink(local.sun_path);
}

/* The instruction after this call belongs to the next line. */
KEPT static void nap_without_libc(void)
{
#ifdef __x86_64__
    long number = SYS_clock_nanosleep;
    static const struct timespec nap = {.tv_nsec = ANSWER_US * 1000L};
    __asm__ volatile("xor %%r10d, %%r10d; syscall" /* inline */
                     : "+a"(number)
                     : "D"(0L), "S"(0L), "d"(&nap)
                     : "rcx", "r10", "r11");
    __asm__ volatile("nop");
#endif
}

static void resources(void)
{
    nap_without_libc();
    await_sockets();
    start_child(ANSWER_US);
    ask_child();
    close(questions[1]);
    wait(NULL);
    check(mkfifo("fifo", 0600));
    pid_t child = fork();
    if (child == 0)
        execlp("sh", "sh", "-c", "sleep 0.06; : > fifo; exec sleep 0.06", NULL);
    check(open("fifo", O_RDONLY));
    waitpid(child, NULL, 0);
    unlink("fifo");
}

int main(int argc, char **argv)
{
    int rounds = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
    if (strcmp(argv[1], "waits") == 0)
        waits(rounds);
    else if (strcmp(argv[1], "rapid") == 0)
        rapid(rounds);
    else if (strcmp(argv[1], "kernel") == 0)
        kernel(rounds);
    else
        resources();
    return 0;
}
