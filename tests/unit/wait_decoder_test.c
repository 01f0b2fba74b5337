/* Decoding waits, from system calls that point to the test's own memory and pipes. */
#include "recorder_rig.h"

#include "libsample/record/offcpu/wait_decoder.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define AT(pointer) ((uint64_t)(uintptr_t)(pointer))

/* The highest ids that a thread can have. */
enum { FOLLOWED = (1 << 22) - 2, STRANGER, WAITER };

static struct wait_target awaited_by(const struct rig *rig, struct system_call call)
{
    SCOPED(futexes_free) struct futexes futexes = {.task_table = &rig->task_table};
    struct wait_target wait_target = {0};
    assert_ok(wait_decode(&futexes, (uint32_t)getpid(), (uint32_t)gettid(), &call, &wait_target));
    return wait_target;
}

static bool is_same(struct wait_target a, struct wait_target b)
{
    return a.kind == b.kind && a.lock == b.lock && a.holder_address == b.holder_address &&
           a.peer == b.peer && a.timeout_ns == b.timeout_ns && a.deadline == b.deadline &&
           a.is_sleep == b.is_sleep;
}

Test(wait_decoder, decodes_the_kind_timeout_and_child_of_each_call)
{
    SCOPED_RIG rig;
    rig_init(&rig);
    const struct timespec time = {3, 250}, invalid = {3, NS_PER_S}, endless = {INT64_MAX, 0};
    const int64_t ns = 3 * NS_PER_S + 250;
    const uint32_t word = 0;
    const struct wait_target sleep = {.kind = WAIT_EXTERNAL, .timeout_ns = ns, .is_sleep = true},
                             futex = {.kind = WAIT_FUTEX, .lock = AT(&word)},
                             timed_futex = {
                                 .kind = WAIT_FUTEX, .lock = AT(&word), .timeout_ns = ns};
    const struct {
        struct system_call call;
        struct wait_target wait_target;
    } cases[] = {
        {{SYS_nanosleep, {AT(&time)}}, sleep},
        {{SYS_clock_nanosleep, {CLOCK_REALTIME, 0, AT(&time)}}, sleep},
        {{SYS_restart_syscall, {CLOCK_MONOTONIC, 0, AT(&time)}}, sleep},
        {{SYS_nanosleep, {AT(&invalid)}}, {.kind = WAIT_EXTERNAL, .is_sleep = true}},
        {{SYS_nanosleep, {AT(&endless)}}, {.kind = WAIT_EXTERNAL, .is_sleep = true}},
        {{SYS_futex, {AT(&word), FUTEX_WAIT_PRIVATE}}, futex},
        {{SYS_futex, {AT(&word), FUTEX_WAIT_BITSET_PRIVATE}}, futex},
        {{SYS_futex, {AT(&word), FUTEX_WAKE_PRIVATE, 1}}, {0}},
        {{SYS_futex, {AT(&word), FUTEX_WAIT}}, {.kind = WAIT_SHARED_FUTEX, .lock = AT(&word)}},
        {{SYS_futex, {AT(&word), FUTEX_WAIT_PRIVATE, 0, AT(&time)}}, timed_futex},
        {{SYS_restart_syscall, {AT(&word), FUTEX_WAIT_PRIVATE, 0, AT(&time)}}, timed_futex},
        {{SYS_restart_syscall, {AT(&word), FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME}},
         futex},
        {{SYS_wait4, {77}}, {.kind = WAIT_CHILD, .peer = 77}},
        {{SYS_wait4, {(uint64_t)-1}}, {.kind = WAIT_CHILD}},
        {{SYS_wait4, {(uint32_t)-77}}, {.kind = WAIT_CHILD}},
        {{SYS_waitid, {P_PID, 77}}, {.kind = WAIT_CHILD, .peer = 77}},
        {{SYS_waitid, {P_PGID, 77}}, {.kind = WAIT_CHILD}},
        {{SYS_fsync, {1}}, {.kind = WAIT_EXTERNAL}},
        {{SYS_fdatasync, {1}}, {.kind = WAIT_EXTERNAL}},
        {{SYS_ppoll, {AT(&word), 1, AT(&time)}}, {.timeout_ns = ns}},
        {{SYS_ppoll, {AT(&word), 0, AT(&time)}}, {.kind = WAIT_EXTERNAL, .timeout_ns = ns}},
        {{SYS_pselect6, {4, 0, 0, 0, AT(&time)}}, {.timeout_ns = ns}},
        {{SYS_pselect6, {0, 0, 0, 0, AT(&time), AT(&word)}}, {.timeout_ns = ns}},
        {{SYS_pselect6, {0, 0, 0, 0, AT(&time)}}, {.kind = WAIT_EXTERNAL, .timeout_ns = ns}},
        {{SYS_epoll_pwait, {3, AT(&word), 1, 5000}}, {.timeout_ns = 5 * NS_PER_S}},
        {{SYS_epoll_pwait, {3, AT(&word), 1, UINT32_MAX}}, {0}},
#ifdef SYS_poll
        {{SYS_epoll_wait, {3, AT(&word), 1, 5000}}, {.timeout_ns = 5 * NS_PER_S}},
        {{SYS_poll, {AT(&word), 1, UINT32_MAX}}, {0}},
        {{SYS_restart_syscall, {AT(&word), 1, 5000}}, {.timeout_ns = 5 * NS_PER_S}},
        {{SYS_poll, {AT(&word), 0, 5000}}, {.kind = WAIT_EXTERNAL, .timeout_ns = 5 * NS_PER_S}},
#endif
        {{-1}, {0}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_assert(is_same(awaited_by(&rig, cases[i].call), cases[i].wait_target), "case %zu", i);
}

Test(wait_decoder, converts_a_deadline_to_the_event_clock)
{
    SCOPED_RIG rig;
    rig_init(&rig);
    struct timespec time;
    const uint32_t word = 0;
    const struct {
        clockid_t clock;
        struct system_call call;
    } cases[] = {
        {CLOCK_REALTIME, {SYS_clock_nanosleep, {CLOCK_REALTIME, TIMER_ABSTIME, AT(&time)}}},
        {CLOCK_MONOTONIC, {SYS_clock_nanosleep, {CLOCK_MONOTONIC, TIMER_ABSTIME, AT(&time)}}},
        {CLOCK_MONOTONIC, {SYS_futex, {AT(&word), FUTEX_WAIT_BITSET_PRIVATE, 0, AT(&time)}}},
        {CLOCK_REALTIME,
         {SYS_futex, {AT(&word), FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME, 0, AT(&time)}}},
        {CLOCK_REALTIME, {SYS_futex, {AT(&word), FUTEX_LOCK_PI_PRIVATE, 0, AT(&time)}}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t before = monotonic_ns();
        clock_gettime(cases[i].clock, &time);
        time.tv_sec += 100;
        struct wait_target wait_target = awaited_by(&rig, cases[i].call);
        int64_t read_at = wait_target.deadline - 100 * NS_PER_S;
        cr_assert(before <= read_at && read_at <= monotonic_ns() && !wait_target.timeout_ns, "%zu",
                  i);
    }
}

/* The words are glibc's: lock, count, owner, users; or readers, writers, two futexes, two unused,
 * and the writer. */
Test(wait_decoder, memory_around_a_futex_identifies_the_lock_and_holder)
{
    enum {
        WAIT = FUTEX_WAIT_PRIVATE,
        BITSET = FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME,
        NONE = -1
    };
    SCOPED_RIG rig;
    rig_init(&rig);
    rig_follow(&rig, FOLLOWED, FOLLOWED);
    const uint32_t self = (uint32_t)gettid(), contended = FUTEX_WAITERS | FOLLOWED;
    const struct {
        uint32_t words[8];
        uint32_t futex, operation, expected;
        int lock, holder;
        uint32_t peer;
    } cases[] = {
        {{2, 0, FOLLOWED, 1}, 0, WAIT, 2, 0, 2, FOLLOWED},
        {{2, 0, 0, 1}, 0, WAIT, 2, 0, 2, 0}, /* between two holders */
        {{2, 0, STRANGER, 1}, 0, WAIT, 2, 0, NONE, 0},
        {{2, 0, self, 1}, 0, WAIT, 2, 0, 2, 0},
        {{2, 0, FOLLOWED, 0}, 0, WAIT, 2, 0, NONE, 0},
        {{1, 0, FOLLOWED, 1}, 0, WAIT, 1, 0, NONE, 0},
        {{3, 0, FOLLOWED, 1}, 0, WAIT, 3, 0, NONE, 0},
        {{contended}, 0, FUTEX_LOCK_PI_PRIVATE, 0, 0, 0, FOLLOWED},
        {{contended}, 0, 13 | FUTEX_PRIVATE_FLAG, 0, 0, 0, FOLLOWED}, /* FUTEX_LOCK_PI2 */
        {{contended}, 0, WAIT, contended, 0, 0, FOLLOWED},            /* a robust mutex */
        {{3, 0, 3, 1, 0, 0, FOLLOWED}, 2, BITSET, 3, 0, 6, FOLLOWED},
        {{3, 0, 1, 3, 0, 0, FOLLOWED}, 3, BITSET, 3, 0, 6, FOLLOWED},
        {{10, 0, 2, 1, 0, 0, 0}, 2, BITSET, 2, 0, 6, 0}, /* held by a reader */
        {{3, 0, 3, 1, 0, 0, FOLLOWED}, 2, WAIT, 3, 2, NONE, 0},
        {{0, 0, 3, 1, 0, 0, FOLLOWED}, 2, BITSET, 3, 2, NONE, 0},
        {{3, 0, 4, 3, 0, 0, FOLLOWED}, 3, BITSET, 3, 3, NONE, 0},
        {{3, 0, 3, 4, 0, 0, FOLLOWED}, 2, BITSET, 3, 2, NONE, 0},
        {{3, 0, 3, 1, 1, 0, FOLLOWED}, 2, BITSET, 3, 2, NONE, 0},
        {{3, 0, 3, 1, 0, 1, FOLLOWED}, 2, BITSET, 3, 2, NONE, 0},
        {{3, 0, 3, 1, 0, 0, STRANGER}, 2, BITSET, 3, 2, NONE, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        _Alignas(8) uint32_t words[8];
        memcpy(words, cases[i].words, sizeof words);
        struct system_call call = {
            SYS_futex, {AT(&words[cases[i].futex]), cases[i].operation, cases[i].expected}};
        struct wait_target expected = {
            .kind = WAIT_FUTEX,
            .lock = AT(&words[cases[i].lock]),
            .holder_address = cases[i].holder == NONE ? 0 : AT(&words[cases[i].holder]),
            .peer = cases[i].peer};
        cr_assert(is_same(awaited_by(&rig, call), expected), "case %zu", i);
    }
}

Test(wait_decoder, a_futex_is_a_lock_only_if_its_call_and_memory_match)
{
    enum {
        WAIT = FUTEX_WAIT_PRIVATE,
        RUST = FUTEX_WAIT_BITSET_PRIVATE,
        GLIBC = RUST | FUTEX_CLOCK_REALTIME
    };
    SCOPED_RIG rig;
    rig_init(&rig);
    rig_follow(&rig, FOLLOWED, FOLLOWED);
    const struct {
        const char *what;
        uint32_t words[8], operation; /* the futex is the third */
        int shape, start;
        uint32_t holder;
        bool is_in_own_frame;
    } cases[] = {
        {"Rust's mutex, among words like an rwlock's", {3, 0, 2, 0, 0, 0, 0}, RUST, LOCK_MUTEX, 2},
        {"Rust's mutex, before what looks like an owner",
         {0, 0, 2, 0, FOLLOWED, 1},
         RUST,
         LOCK_MUTEX,
         2},
        {"Rust's parked thread", {0, 0, UINT32_MAX}, RUST, LOCK_NONE, 2},
        {"Rust's condition variable", {0, 0, 7}, RUST, LOCK_NONE, 2},
        {"musl's usual mutex", {0, 0, FUTEX_WAITERS | EBUSY, 1}, WAIT, LOCK_MUTEX, 1},
        {"musl's recursive mutex",
         {0, 1, FUTEX_WAITERS | FOLLOWED, 1},
         WAIT,
         LOCK_MUTEX,
         2,
         FOLLOWED},
        {"musl's condition variable", {0, 0, 2}, WAIT, LOCK_NONE, 2, .is_in_own_frame = true},
        {"musl's semaphore", {0, 0, FUTEX_WAITERS}, WAIT, LOCK_NONE, 2},
        {"the count of glibc's condition variable", {0, 0, 2}, GLIBC, LOCK_NONE, 2},
        {"a join in glibc 2.43", {0, 0, 2}, GLIBC & ~FUTEX_PRIVATE_FLAG, LOCK_NONE, 2},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        _Alignas(8) uint32_t words[8];
        memcpy(words, cases[i].words, sizeof words);
        struct wait_target seen =
            awaited_by(&rig, (struct system_call){SYS_futex,
                                                  {AT(&words[2]), cases[i].operation, words[2]},
                                                  cases[i].is_in_own_frame ? AT(words) : 0});
        cr_expect(seen.lock_shape == cases[i].shape && seen.lock == AT(&words[cases[i].start]) &&
                      seen.peer == cases[i].holder,
                  "%s", cases[i].what);
    }
}

static void *report_and_wait(void *ends)
{
    pid_t tid = gettid();
    int fd = *(int *)ends;
    return write(fd, &tid, sizeof tid) > 0 && read(fd, &tid, 1) == 0 ? NULL : ends;
}

Test(wait_decoder, an_unlisted_thread_can_be_joined_and_can_hold_a_lock)
{
    SCOPED_RIG rig;
    rig_init(&rig);
    int ends[2];
    pthread_t thread;
    uint32_t other = 0, self = (uint32_t)gettid();
    cr_assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    cr_assert(pthread_create(&thread, NULL, report_and_wait, &ends[1]) == 0);
    cr_assert(read(ends[0], &other, sizeof other) == sizeof other);
    const uint32_t mutex[8] = {2, 0, other, 1};
    struct wait_target join =
        awaited_by(&rig, (struct system_call){SYS_futex, {AT(mutex), FUTEX_WAIT_BITSET, other}});
    cr_assert(is_same(join, (struct wait_target){.kind = WAIT_JOIN, .peer = other}));
    struct system_call private = {SYS_futex, {AT(mutex), FUTEX_WAIT_PRIVATE, other}},
                       own = {SYS_futex, {AT(mutex), FUTEX_WAIT, self}},
                       locking = {SYS_futex, {AT(mutex), FUTEX_WAIT_PRIVATE, 2}};
    cr_assert_eq(awaited_by(&rig, private).kind, WAIT_FUTEX);
    cr_assert_eq(awaited_by(&rig, own).kind, WAIT_SHARED_FUTEX);
    cr_assert_eq(awaited_by(&rig, locking).peer, other);
    /* musl's thread: its own address, five more words, its id, and the state that is waited on. */
    uint64_t musl[9] = {0, AT(&musl[1]), [7] = other, 2};
    join = awaited_by(&rig, (struct system_call){SYS_futex, {AT(&musl[8]), FUTEX_WAIT_PRIVATE, 2}});
    cr_assert(is_same(join, (struct wait_target){.kind = WAIT_JOIN, .peer = other}));
    close(ends[0]);
    pthread_join(thread, NULL);
}

/* A followed process that has only this end of the pipe. */
static uint32_t start_holder(struct rig *rig, int kept, int other)
{
    char path[64];
    int access = fcntl(other, F_GETFL) & O_ACCMODE;
    close(other);
    uint32_t pid = start_idler();
    snprintf(path, sizeof path, "/proc/self/fd/%d", kept);
    cr_assert_eq(open(path, access | O_NONBLOCK), other);
    rig_follow(rig, pid, pid);
    return pid;
}

static void assert_transfer(struct pipes *pipes, long number, int fd, enum wait_kind kind,
                            uint32_t peer)
{
    struct wait_target wait_target = {0};
    struct operands operands;
    large_set_table large_sets = {0};
    operands_read((uint32_t)getpid(), (uint32_t)gettid(),
                  &(struct system_call){number, {(uint64_t)fd}}, &large_sets, &operands);
    assert_ok(wait_decode_transfer(pipes, &operands, &wait_target));
    cr_assert(wait_target.kind == kind && wait_target.peer == peer, "call %ld: kind %d and peer %u",
              number, wait_target.kind, wait_target.peer);
}

static void age_pipes(struct pipes *pipes)
{
    vec_each (peer, &pipes->peers)
        peer->read_at -= PIPE_PEER_TTL_NS + 1;
}

Test(wait_decoder, a_wait_on_a_pipe_is_for_the_one_process_at_its_other_end)
{
    SCOPED_RIG rig;
    rig_init(&rig);
    SCOPED(pipes_free) struct pipes pipes = {.task_table = &rig.task_table};
    int ends[2], unrelated[2];
    cr_assert(pipe(ends) == 0);
    rig_follow(&rig, (uint32_t)getpid(), (uint32_t)getpid());
    uint32_t reader = start_holder(&rig, ends[0], ends[1]),
             writer = start_holder(&rig, ends[1], ends[0]);
    cr_assert(pipe(unrelated) == 0);
    assert_transfer(&pipes, SYS_read, ends[0], WAIT_PIPE, writer);
    assert_transfer(&pipes, SYS_write, ends[1], WAIT_PIPE, reader);
    assert_transfer(&pipes, SYS_readv, ends[0], WAIT_PIPE, writer);
    assert_transfer(&pipes, SYS_writev, ends[1], WAIT_PIPE, reader);
    assert_transfer(&pipes, SYS_read, unrelated[0], WAIT_UNKNOWN, 0);

    start_holder(&rig, ends[1], ends[0]);
    age_pipes(&pipes);
    assert_transfer(&pipes, SYS_read, ends[0], WAIT_PIPE, 0);
    assert_transfer(&pipes, SYS_write, ends[1], WAIT_PIPE, reader);
}

Test(wait_decoder, another_thread_may_be_at_the_other_end_of_a_pipe_or_a_fifo)
{
    SCOPED_RIG rig;
    rig_init(&rig);
    SCOPED(pipes_free) struct pipes pipes = {.task_table = &rig.task_table};
    char path[] = "/tmp/awaited-XXXXXX";
    uint32_t self = (uint32_t)getpid();
    int file = mkstemp(path);
    cr_assert(unlink(path) == 0 && mkfifo(path, 0600) == 0);
    int fifo = open(path, O_RDWR), device = open("/dev/null", O_RDONLY);
    unlink(path);
    rig_follow(&rig, self, self);
    rig_follow(&rig, self, WAITER);
    assert_transfer(&pipes, SYS_read, fifo, WAIT_PIPE, self);
    assert_transfer(&pipes, SYS_read, file, WAIT_EXTERNAL, 0);
    assert_transfer(&pipes, SYS_read, device, WAIT_UNKNOWN, 0);
}

Test(wait_decoder, an_incomplete_search_leaves_the_peer_unknown)
{
    SCOPED_RIG rig;
    rig_init(&rig);
    SCOPED(pipes_free) struct pipes pipes = {.task_table = &rig.task_table};
    int ends[2], unrelated[2];
    cr_assert(pipe(ends) == 0);
    start_holder(&rig, ends[1], ends[0]);
    for (int i = 0; i < 200; i++)
        cr_assert_geq(dup(ends[0]), 0);
    start_holder(&rig, ends[0], ends[1]);
    cr_assert(pipe(unrelated) == 0);
    assert_transfer(&pipes, SYS_read, ends[0], WAIT_PIPE, 0);
    assert_transfer(&pipes, SYS_read, unrelated[0], WAIT_PIPE, 0);
}
