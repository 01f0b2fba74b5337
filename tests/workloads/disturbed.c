/*
 * disturbed calls [storms]: children block in system calls and get signals there, and each prints
 * its result. A signal is sent only once the child sleeps, so no timing matters. With `storms`,
 * many quick calls come first, so that the ptrace engine stops tracing them.
 *
 * disturbed threads: a second thread waits for a line, and then replaces the program.
 */
#include "syscalls.h"

#include "burn.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

enum { CAPACITY = 1 << 16, SIZE = 8 * CAPACITY, TIMEOUT_MS = 40, KERNEL_TICK_MS = 10 };
enum ending { BY_PEER, BY_HANDLER, BY_STOP, ENDINGS };

static const int ignored[] = {SIGWINCH, SIGURG, SIGCHLD, SIGCONT, SIGUSR1};
static const char *const ending_names[] = {"peer", "handler", "stop"};

static char state_of(pid_t pid)
{
    char text[256] = "";
    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    int fd = open(text, O_RDONLY);
    CHECK(read(fd, text, sizeof text - 1) > 0 && !close(fd));
    return strrchr(text, ')')[2];
}

/* False if it has ended. */
static bool await_sleep(pid_t pid)
{
    char state;
    while ((state = state_of(pid)) != 'S' && state != 'Z')
        usleep(300);
    return state == 'S';
}

static void disturb(pid_t child)
{
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        CHECK(await_sleep(child) && !kill(child, ignored[i]));
    CHECK(await_sleep(child) && !syscall(SYS_tgkill, child, child, SIGWINCH) && await_sleep(child));
}

static void interrupt(pid_t child, enum ending ending)
{
    int status;
    CHECK(!kill(child, ending == BY_HANDLER ? SIGALRM : SIGSTOP));
    if (ending == BY_STOP)
        CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status) &&
              !kill(child, SIGCONT));
}

static void write_to_pipe(enum ending ending)
{
    int ends[2];
    CHECK(!pipe(ends) && fcntl(ends[1], F_SETPIPE_SZ, CAPACITY) == CAPACITY);
    pid_t child = fork();
    if (!child)
        _exit(printf("write, %s: %ld\n", ending_names[ending],
                     CALL(SYS_write, ends[1], (long)sent, SIZE)) < 0);
    disturb(child);
    if (ending != BY_PEER)
        interrupt(child, ending);
    for (long total = 0; ending == BY_PEER && total < SIZE;) {
        total += read(ends[0], received + total, CAPACITY);
        CHECK(!memcmp(sent, received, (size_t)total) && !kill(child, SIGWINCH));
    }
    join(child);
}

static void await_event(enum ending ending)
{
    int ends[2], set = epoll_create1(0);
    CHECK(!pipe(ends) && !epoll_ctl(set, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){EPOLLIN}));
    pid_t child = fork();
    if (!child)
        _exit(printf("epoll, %s: %ld\n", ending_names[ending],
                     CALL(SYS_epoll_pwait, set, (long)received, 1, 1000000)) < 0);
    disturb(child);
    if (ending == BY_PEER)
        CHECK(write(ends[1], sent, 1) == 1);
    else
        interrupt(child, ending);
    join(child);
}

/* The signals go on until the call has ended, so it never does if each starts its timeout anew. */
static void time_out(void)
{
    int ends[2];
    open_channel(LOCAL_SOCKET, ends);
    CHECK(!setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, TIMEOUT_MS * 1000},
                      sizeof(struct timeval)));
    pid_t child = fork();
    if (!child) {
        double start = seconds_on(CLOCK_MONOTONIC);
        long result = CALL(SYS_read, ends[0], (long)received, 1);
        bool is_early = seconds_on(CLOCK_MONOTONIC) - start < (TIMEOUT_MS - KERNEL_TICK_MS) / 1e3;
        _exit(printf("timeout: %ld%s\n", result, is_early ? ", early" : "") < 0);
    }
    for (int signals = 0; await_sleep(child); signals++) {
        CHECK(signals < 5000 && !kill(child, SIGWINCH));
        usleep(2000);
    }
    join(child);
}

static void *replace_program(void *unused)
{
    puts("ready");
    getchar();
    execlp("sh", "sh", "-c", "echo replaced; exit 3", NULL);
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc >= 2);
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (!strcmp(argv[1], "threads"))
        return pthread_create(&(pthread_t){0}, NULL, replace_program, NULL) || pause();
    has_storms = argc > 2;
    dice = 2; /* its first draw asks for a storm, and each child has only that one */
    for (size_t i = 0; i < SIZE; i++)
        sent[i] = (uint8_t)(i % 251);
    signal(SIGUSR1, SIG_IGN);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    for (enum ending ending = 0; ending < ENDINGS; ending++) {
        write_to_pipe(ending);
        await_event(ending);
    }
    time_out();
    return 0;
}
