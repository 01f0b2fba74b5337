/*
 * syscalls SEED COUNT [storms] [threads]: makes COUNT system calls, drawn from those that a pending
 * signal can shorten, fail or restart, and prints each one's result and a checksum of its bytes.
 * The output depends on the seed alone.
 *
 * All the while, children exit and signals come that it ignores. With `storms`, bursts of quick
 * calls come in between, so that the ptrace engine stops tracing them. With `threads`, another
 * thread works.
 */
#include "syscalls.h"

#include "burn.h"

#include <errno.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/syscall.h>
#include <sys/time.h>

/* The signals never pause, so a timeout that each of them starts anew would not end at all. */
#define LATE_SECONDS 2.0
enum { MESSAGES = 24 };

static int source_file;

static long send_somehow(unsigned way, int fd, size_t size)
{
    struct iovec parts[PARTS];
    split(sent, size, parts);
    struct mmsghdr batch[] = {{{.msg_iov = parts, .msg_iovlen = 2}, 0},
                              {{.msg_iov = parts + 2, .msg_iovlen = 1}, 0}};
    struct msghdr whole = {.msg_iov = parts, .msg_iovlen = PARTS};
    switch (way) {
    case 0:
        return CALL(SYS_write, fd, (long)sent, (long)size);
    case 1:
        return CALL(SYS_writev, fd, (long)parts, PARTS);
    case 2:
        return CALL(SYS_pwritev2, fd, (long)parts, PARTS, -1);
    case 3:
        return CALL(SYS_sendto, fd, (long)sent, (long)size);
    case 4:
        return CALL(SYS_sendmsg, fd, (long)&whole);
    case 5:
        return CALL(SYS_sendfile, fd, source_file, (long)&(off_t){0}, (long)size);
    default: {
        long count = CALL(SYS_sendmmsg, fd, (long)batch, 2);
        return count == 2 ? (long)batch[0].msg_len + batch[1].msg_len : -count;
    }
    }
}

static void send_to_stream(void)
{
    int ends[2];
    enum channel channel = draw(CHANNELS);
    unsigned way = draw(channel == PIPE ? 3 : 7);
    open_channel(channel, ends);
    pid_t reader = start_draining(ends);
    long result = send_somehow(way, ends[1], draw_size());
    close(ends[1]);
    join(reader);
    printf("send %u to %u: %ld\n", way, channel, result);
}

static void receive_all(void)
{
    int ends[2];
    unsigned way = draw(4);
    size_t portion = way < 2 ? draw_size() / 8 : 100;
    struct iovec parts[PARTS];
    split(received, 8 * portion, parts);
    open_channel(way == 2 || (way != 3 && draw(2)) ? TCP_SOCKET : LOCAL_SOCKET, ends);
    if (way == 3)
        CHECK(!setsockopt(ends[0], SOL_SOCKET, SO_RCVLOWAT, &(int){800}, sizeof(int)));
    pid_t writer = start_feeding(ends[1], 8, portion);
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = PARTS};
    long flags[] = {MSG_WAITALL, 0, MSG_WAITALL | MSG_PEEK, 0},
         result = way == 1 ? CALL(SYS_recvmsg, ends[0], (long)&message, MSG_WAITALL)
                           : CALL(SYS_recvfrom, ends[0], (long)received, (long)(8 * portion),
                                  flags[way]);
    printf("receive %u: %ld %lx\n", way, result, checksum(received, result));
    for (long left = (long)(8 * portion) - result; way < 2 && left > 0;)
        left -= read(ends[0], received, (size_t)left);
    join(writer);
}

static void copy_file(void)
{
    unsigned way = draw(4);
    int out = open(".", O_TMPFILE | O_RDWR, 0600), ends[2];
    long size = (long)draw_size(), result;
    if (way == 0) {
        result = CALL(SYS_sendfile, out, source_file, (long)&(off_t){0}, size);
    } else if (way == 1) {
        out = memfd_create("copy", 0);
        result = CALL(SYS_copy_file_range, source_file, (long)&(off_t){0}, out, 0, size);
    } else if (way == 2) {
        size = 1 << 20;
        CHECK(!pipe(ends) && fcntl(ends[1], F_SETPIPE_SZ, size) == size);
        result = CALL(SYS_splice, open("/dev/urandom", O_RDONLY), 0, ends[1], 0, size);
    } else {
        size = 1 << 20;
        CHECK(!pipe(ends) && fcntl(ends[1], F_SETPIPE_SZ, size) == size);
        CHECK(write(ends[1], sent, (size_t)size) == size);
        result = CALL(SYS_splice, ends[0], 0, out, 0, 2 * size);
    }
    printf("copy %u: %ld %lx\n", way, result,
           checksum(received, pread(out, received, sizeof received, 0)));
}

static void fill_buffer(void)
{
    unsigned way = draw(5);
    int zeros = open("/dev/zero", O_RDONLY), noise = open("/dev/urandom", O_RDONLY);
    long size = (long)draw_size() / (way < 3 ? 1 : 4);
    struct iovec parts[PARTS];
    split(received, (size_t)size, parts);
    memset(received, 1, (size_t)size);
    long result = way == 0   ? CALL(SYS_read, zeros, (long)received, size)
                  : way == 1 ? CALL(SYS_preadv, zeros, (long)parts, PARTS, 7)
                  : way == 2 ? CALL(SYS_pread64, zeros, (long)received, size, 7)
                  : way == 3 ? CALL(SYS_readv, noise, (long)parts, PARTS)
                             : CALL(SYS_getrandom, (long)received, size);
    printf("fill %u: %ld %lx\n", way, result, way < 3 ? checksum(received, size) : 0);
}

static void list_folder(void)
{
    long result =
        CALL(SYS_getdents64, open("/bin", O_RDONLY | O_DIRECTORY), (long)received, sizeof received);
    printf("list: %ld\n", result);
}

static void receive_batch(void)
{
    int ends[2];
    struct mmsghdr batch[MESSAGES];
    struct iovec parts[MESSAGES];
    for (size_t i = 0; i < MESSAGES; i++) {
        parts[i] = (struct iovec){received + 100 * i, 100};
        batch[i] = (struct mmsghdr){{.msg_iov = &parts[i], .msg_iovlen = 1}, 0};
    }
    CHECK(!socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
    if (draw(2))
        CHECK(!setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){60, 0},
                          sizeof(struct timeval)));
    pid_t writer = start_feeding(ends[1], MESSAGES, 100);
    long result = CALL(SYS_recvmmsg, ends[0], (long)batch, MESSAGES);
    printf("receive a batch: %ld %lx, ", result, checksum(received, 100 * result));
    printf("then %ld\n", CALL(SYS_recvfrom, ends[0], (long)received, 1, MSG_DONTWAIT));
    for (long left = MESSAGES - result; left > 0; left--)
        CHECK(read(ends[0], received, 100) > 0);
    join(writer);
}

static void read_terminal(void)
{
    int ends[2];
    open_terminal(ends, 8, 0);
    pid_t typist = start_feeding(ends[1], 8, 1);
    printf("read a terminal: %ld\n", CALL(SYS_read, ends[0], (long)received, 100));
    join(typist);
}

static void await_events(void)
{
    aio_context_t context = 0;
    int first[2], second[2];
    struct io_event events[2];
    CHECK(!pipe(first) && !pipe(second) && !syscall(SYS_io_setup, 2, &context));
    struct iocb polls[] = {
        {1, .aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = (uint32_t)first[1], .aio_buf = POLLOUT},
        {2, .aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = (uint32_t)second[0], .aio_buf = POLLIN}};
    CHECK(syscall(SYS_io_submit, context, 2, (struct iocb *[]){&polls[0], &polls[1]}) == 2);
    pid_t writer = start_feeding(second[1], 1, 1);
    long result = CALL(SYS_io_getevents, (long)context, 2, 2, (long)events);
    printf("await events: %ld, the last %llu\n", result, events[result > 1].data);
    join(writer);
}

/* Submits a timeout or a read, and waits for it. Docker denies io_uring. */
static void await_uring(void)
{
    struct io_uring_params layout = {0};
    bool reads = draw(2);
    int ring = (int)syscall(SYS_io_uring_setup, 2, &layout), ends[2];
    if (ring < 0)
        return;
    uint8_t *rings = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *entry =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
    struct __kernel_timespec time = {0, 12000000};
    CHECK(rings != MAP_FAILED && entry != MAP_FAILED && !pipe(ends));
    *entry = (struct io_uring_sqe){.opcode = reads ? IORING_OP_READ : IORING_OP_TIMEOUT,
                                   .fd = reads ? ends[0] : -1,
                                   .addr = reads ? (uintptr_t)received : (uintptr_t)&time,
                                   .len = 1};
    *(uint32_t *)(rings + layout.sq_off.tail) = 1;
    pid_t writer = start_feeding(ends[1], 1, 1);
    long result = CALL(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS);
    printf("await io_uring: %ld, with %u complete\n", result,
           *(uint32_t *)(rings + layout.cq_off.tail));
    join(writer);
}

static long wait_somehow(unsigned way, long ms)
{
    struct timespec time = {0, ms * 1000000};
    struct timeval socket_time = {0, ms * 1000};
    int ends[2], set = epoll_create1(0);
    sigset_t never;
    sigemptyset(&never);
    open_channel(way % 2 ? LOCAL_SOCKET : TCP_SOCKET, ends);
    CHECK(!setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &socket_time, sizeof socket_time));
    CHECK(!setsockopt(ends[1], SOL_SOCKET, SO_SNDTIMEO, &socket_time, sizeof socket_time));
    switch (way) {
    case 0:
    case 1:
        return CALL(SYS_read, ends[0], (long)received, 1);
    case 2:
    case 3:
        CHECK(write(ends[1], sent, 5) == 5);
        return CALL(SYS_recvfrom, ends[0], (long)received, 10, MSG_WAITALL);
    case 4:
        set = listen_on_loopback(&(struct sockaddr_in){0});
        CHECK(!setsockopt(set, SOL_SOCKET, SO_RCVTIMEO, &socket_time, sizeof socket_time));
        return CALL(SYS_accept4, set);
    case 5:
        return CALL(SYS_write, ends[1], (long)sent, sizeof sent) > 0;
    case 6:
        return CALL(SYS_epoll_pwait, set, (long)received, 1, ms);
    case 7:
        return CALL(SYS_epoll_pwait, set, (long)received, 1, ms, (long)&never, 8);
    case 8:
        return CALL(SYS_rt_sigtimedwait, (long)&never, 0, (long)&time, 8);
    case 9: {
        int semaphore = semget(IPC_PRIVATE, 1, 0600);
        long result =
            CALL(SYS_semtimedop, semaphore, (long)&(struct sembuf){0, -1, 0}, 1, (long)&time);
        semctl(semaphore, 0, IPC_RMID);
        return result;
    }
    case 10:
    case 11: {
        aio_context_t context = 0;
        CHECK(!syscall(SYS_io_setup, 1, &context));
        return CALL(way == 10 ? SYS_io_getevents : SYS_io_pgetevents, (long)context, 1, 1,
                    (long)received, (long)&time);
    }
    case 12: {
        struct io_uring_params layout = {0};
        struct io_uring_getevents_arg extension = {.ts = (uintptr_t)&time};
        long ring = syscall(SYS_io_uring_setup, 1, &layout);
        /* Mapped, it outlasts its descriptor. Freeing it would interrupt a later call. */
        if (mmap(NULL, 4096, PROT_READ, MAP_SHARED, (int)ring, 0) != MAP_FAILED &&
            layout.features & IORING_FEAT_EXT_ARG)
            return CALL(SYS_io_uring_enter, ring, 0, 1,
                        IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG, (long)&extension,
                        sizeof extension);
    } /* fall through */
    case 13:
        return CALL(SYS_ppoll, 0, 0, (long)&time);
    case 14:
        return CALL(SYS_nanosleep, (long)&time);
    default:
        open_terminal(ends, 0, 1);
        return CALL(SYS_read, ends[0], (long)received, 1);
    }
}

static void time_out(void)
{
    /* The kernel counts some timeouts in its ticks, of up to 10 ms, and may round down by one. */
    unsigned way = draw(16), ms = 20 + draw(10);
    double start = seconds_on(CLOCK_MONOTONIC);
    long result = wait_somehow(way, ms);
    double waited = seconds_on(CLOCK_MONOTONIC) - start;
    printf("time out %u: %ld, %s\n", way, result,
           waited < (ms - 10) / 1e3 ? "early"
           : waited > LATE_SECONDS  ? "late"
                                    : "in time");
}

/* A signal that is handled, and a stop by job control, must still end a call. */
static void be_interrupted(void)
{
    int ends[2], status;
    unsigned way = draw(2), is_stopped = draw(2);
    CHECK(!pipe(ends));
    pid_t child = fork();
    if (!child) {
        printf("be interrupted %u %u: %ld\n", way, is_stopped,
               way ? CALL(SYS_write, ends[1], (long)sent, sizeof sent)
                   : CALL(SYS_epoll_pwait, epoll_create1(0), (long)received, 1, -1));
        _exit(0);
    }
    /* It may not be in its call yet, so this goes on until it has ended. */
    do {
        usleep(5000);
        kill(child, SIGWINCH);
        kill(child, is_stopped ? SIGSTOP : SIGALRM);
        status = -1;
        CHECK(waitpid(child, &status, is_stopped ? WUNTRACED : WNOHANG) >= 0);
    } while (!WIFEXITED(status) && !kill(child, SIGCONT));
}

static void *work(void *unused)
{
    for (;; getppid())
        SPIN(1000000);
    return unused;
}

/* A tracer cannot prepare for the first ignored signal among threads, so that one ends no call. */
static void start_working(void)
{
    CHECK(!pthread_create(&(pthread_t){0}, NULL, work, NULL));
    pid_t herald = fork();
    if (!herald)
        _exit(usleep(100000) || kill(getppid(), SIGWINCH) || usleep(20000));
    join(herald);
}

static void start_noise(void)
{
    static const int ignored[] = {SIGWINCH, SIGURG, SIGUSR1, SIGCHLD};
    pid_t parent = getpid();
    signal(SIGUSR1, SIG_IGN);
    if (fork())
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    double end = seconds_on(CLOCK_MONOTONIC) + 10 * LATE_SECONDS;
    while (getppid() == parent && seconds_on(CLOCK_MONOTONIC) < end) {
        if (draw(2))
            usleep(draw(16000));
        else
            SPIN(draw(100000));
        kill(parent, ignored[draw(COUNT_OF(ignored))]);
    }
    _exit(0);
}

int main(int argc, char **argv)
{
    static void (*const operations[])(void) = {
        send_to_stream, send_to_stream, send_to_stream, receive_all,   receive_all,  copy_file,
        fill_buffer,    list_folder,    receive_batch,  read_terminal, await_events, await_uring,
        time_out,       time_out,       time_out,       be_interrupted};
    CHECK(argc >= 3);
    setvbuf(stdout, NULL, _IOLBF, 0);
    dice = strtoul(argv[1], NULL, 10);
    for (size_t i = 0; i < sizeof sent; i++)
        sent[i] = (uint8_t)(i % 251 + i / 65521);
    source_file = memfd_create("source", 0);
    CHECK(write(source_file, sent, sizeof sent) == sizeof sent);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    for (int i = 3; i < argc; i++) {
        has_storms |= !strcmp(argv[i], "storms");
        if (!strcmp(argv[i], "threads"))
            start_working();
    }
    start_noise();
    for (long count = strtol(argv[2], NULL, 10); count > 0; count--) {
        operations[draw(COUNT_OF(operations))]();
        closefrom(source_file + 1);
    }
    puts("done");
    return 0;
}
