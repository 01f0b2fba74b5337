/* An interrupted call, from its first follow-up to the result that the program receives. */
#include "own_thread.h"

#include "libsample/record/os/procfs.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

/* Each call began two seconds ago, so the short timeouts are due and the long ones are not. */
enum { SHORT_MS = 1000, LONG_MS = 1000000, LONG_SECONDS = 1000 };
enum { BUFFER = 0x10000, PIDFD_GETFD = 438 };

static struct resumption resumption;
static struct stopped thread;

static struct call_record default_record(void)
{
    return (struct call_record){monotonic_ns() - 2 * NS_PER_S,
                                .known_filters =
                                    task_status_field((uint32_t)gettid(), "Seccomp_filters", 10)};
}

/* If the tracer cannot duplicate a socket, the thread is made to read its options. */
static enum harm run_queries(enum harm harm)
{
    while (resumption.querying) {
        const uint64_t *arguments = resumption.followup.call.arguments;
        thread = leaving(resumption.followup.call,
                         syscall(resumption.followup.call.number, arguments[0], arguments[1],
                                 arguments[2], arguments[3], arguments[4]));
        harm = resumption_continue(&resumption, &thread, 0, false);
    }
    return harm;
}

static enum harm begin(struct system_call call, int64_t result, struct call_record record)
{
    thread = leaving(call, result);
    return run_queries(resumption_begin(&resumption, &thread, record));
}

static enum harm end_followup(int64_t result, bool was_interrupted)
{
    thread = leaving(resumption.followup.call, result);
    return run_queries(resumption_continue(&resumption, &thread, 0, was_interrupted));
}

static bool has_ended_with(int64_t result)
{
    return !resumption.phase && !resumption_needs_tracer(&resumption) &&
           resumption.partial.result == result;
}

static uint64_t with_timeout(int fd, int option, time_t seconds)
{
    cr_assert_eq(
        setsockopt(fd, SOL_SOCKET, option, &(struct timeval){seconds, 0}, sizeof(struct timeval)),
        0);
    return fd;
}

static void deny_duplicating_descriptors(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PIDFD_GETFD, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    cr_assert_eq(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    cr_assert_eq(
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(code), code}), 0);
}

Test(call_resumption, a_transfer_continues_only_while_tracing_interrupts_it)
{
    struct system_call call = CALL(SYS_write, (uint64_t)pipe_end(0), BUFFER, 100);
    cr_assert_eq(begin(call, 30, default_record()), HARM_NONE);
    cr_assert(resumption.phase == RESUMPTION_ISSUED && resumption.has_other_arguments);
    resumption.phase = RESUMPTION_ENTERED;
    cr_assert(resumption_needs_tracer(&resumption));
    cr_assert(end_followup(20, true) == HARM_NONE && resumption.followup.size == 50);
    cr_assert(end_followup(-ERESTARTSYS, true) == HARM_NONE &&
              resumption.phase == RESUMPTION_ISSUED);
    cr_assert(end_followup(10, false) == HARM_NONE && has_ended_with(60));

    begin(call, 30, default_record());
    cr_assert(end_followup(70, false) == HARM_NONE && has_ended_with(100));
    begin(call, 30, default_record());
    resumption_end(&resumption, &thread);
    cr_assert(has_ended_with(30));
}

#ifdef __x86_64__
Test(call_resumption, the_registers_hold_the_followup_and_then_the_call_again)
{
    const struct user_regs_struct *r = &thread.registers;
    uint64_t pipe = pipe_end(0);
    begin(CALL(SYS_write, pipe, BUFFER, 100, 4, 5, 6), 30, default_record());
    cr_assert(r->rax == SYS_write && r->orig_rax == UINT64_MAX && r->rip == RETURN_PC - 2);
    cr_assert(r->rdi == pipe && r->rsi == BUFFER + 30 && r->rdx == 70 && r->r10 == 4 &&
              r->r8 == 5 && r->r9 == 6);
    end_followup(70, false);
    cr_assert(r->rax == 100 && r->orig_rax == SYS_write && r->rip == RETURN_PC);
    cr_assert(r->rsi == BUFFER && r->rdx == 100);
}

Test(call_resumption, a_samples_registers_have_the_numbers_of_the_abi)
{
    struct registers registers;
    struct user_regs_struct *r = &thread.registers;
    unsigned long long *in_dwarf_order[] = {&r->rax, &r->rdx, &r->rcx, &r->rbx, &r->rsi, &r->rdi,
                                            &r->rbp, &r->rsp, &r->r8,  &r->r9,  &r->r10, &r->r11,
                                            &r->r12, &r->r13, &r->r14, &r->r15, &r->rip};
    for (size_t i = 0; i < COUNT_OF(in_dwarf_order); i++)
        *in_dwarf_order[i] = i;
    cr_assert(stopped_registers(&thread, &registers) && registers.pc == 16);
    for (unsigned i = 0; i <= 16; i++)
        cr_assert(registers.values[i] == i && registers.known >> i & 1, "register %u", i);
    thread.is_32_bit = true;
    cr_assert(!stopped_registers(&thread, &registers) || registers.is_compat);
}
#endif

Test(call_resumption, the_next_vector_follows_a_complete_followup)
{
    struct iovec vectors[] = {{(void *)BUFFER, 10}, {(void *)BUFFER, 20}};
    begin(CALL(SYS_writev, (uint64_t)pipe_end(0), AT(vectors), 2), 4, default_record());
    cr_assert(end_followup(6, false) == HARM_NONE && resumption.phase &&
              resumption.followup.size == 20);
    cr_assert(end_followup(20, false) == HARM_NONE && has_ended_with(30));
}

Test(call_resumption, the_kernel_restarts_a_call_without_a_timeout_by_itself)
{
    cr_assert_eq(
        begin(CALL(SYS_read, (uint64_t)pipe_end(0), BUFFER, 1), -ERESTARTSYS, default_record()),
        HARM_NONE);
    cr_assert(has_ended_with(-ERESTARTSYS));
    begin(CALL(SYS_epoll_pwait, 3, BUFFER, 1, UINT64_MAX), -EINTR, default_record());
    cr_assert(resumption_needs_tracer(&resumption) && !resumption.has_other_arguments);
    resumption.phase = RESUMPTION_ENTERED;
    cr_assert_not(resumption_needs_tracer(&resumption));
}

Test(call_resumption, a_timeout_keeps_its_original_deadline)
{
    struct call_record record = default_record();
    begin(CALL(SYS_epoll_pwait, 3, BUFFER, 1, LONG_MS), -EINTR, record);
    cr_assert(end_followup(-EINTR, true) == HARM_NONE &&
              resumption.deadline == record.began_at + LONG_SECONDS * NS_PER_S);
    resumption.phase = RESUMPTION_ENTERED;
    cr_assert(resumption_needs_tracer(&resumption));
    cr_assert(end_followup(0, false) == HARM_NONE && has_ended_with(0));

    cr_assert(begin(CALL(SYS_epoll_pwait, 3, BUFFER, 1, SHORT_MS), -EINTR, record) == HARM_NONE &&
              has_ended_with(0));
    struct system_call receive =
        CALL(SYS_recvfrom, with_timeout(tcp_socket(), SO_RCVTIMEO, 1), BUFFER, 100, MSG_WAITALL);
    cr_assert(begin(receive, -EINTR, record) == HARM_NONE && has_ended_with(-EAGAIN));
    cr_assert(begin(receive, 30, record) == HARM_NONE && has_ended_with(30));

    /* The kernel would restart this read with the whole of its timeout. */
    record.began_at += NS_PER_S;
    begin(CALL(SYS_read, (uint64_t)terminal(false, 0, 250), BUFFER, 1), -ERESTARTSYS, record);
    cr_assert(resumption.phase && resumption.deadline == record.began_at + 25 * NS_PER_S);
}

Test(call_resumption, progress_restarts_only_a_per_wait_timeout)
{
    struct call_record record = default_record();
    record.blocked_at = record.began_at + NS_PER_S;
    struct system_call local = CALL(
        SYS_write, with_timeout(local_socket(SOCK_STREAM), SO_SNDTIMEO, LONG_SECONDS), BUFFER, 100);
    begin(CALL(SYS_write, with_timeout(tcp_socket(), SO_SNDTIMEO, LONG_SECONDS), BUFFER, 100), 30,
          record);
    cr_assert_eq(resumption.deadline, record.began_at + LONG_SECONDS * NS_PER_S);
    begin(local, -EINTR, record);
    cr_assert_eq(resumption.deadline, record.began_at + LONG_SECONDS * NS_PER_S);
    begin(local, 30, record);
    end_followup(-EINTR, true);
    cr_assert_eq(resumption.deadline, record.blocked_at + LONG_SECONDS * NS_PER_S);
    thread = leaving(resumption.followup.call, 10);
    cr_assert_eq(resumption_continue(&resumption, &thread, record.blocked_at + 5, true), HARM_NONE);
    cr_assert_eq(resumption.deadline, record.blocked_at + 5 + LONG_SECONDS * NS_PER_S);
}

Test(call_resumption, a_timeout_from_before_the_recording_is_reported_as_late)
{
    struct call_record record = default_record();
    struct system_call wait = CALL(SYS_epoll_pwait, 3, BUFFER, 1, LONG_MS);
    record.predates_attach = true;
    cr_assert_eq(begin(CALL(SYS_epoll_pwait, 3, BUFFER, 1, SHORT_MS), -EINTR, record),
                 HARM_LATE_TIMEOUT);
    static const int64_t timeouts[] = {0, -EAGAIN, -ETIME, -EALREADY};
    for (size_t i = 0; i < COUNT_OF(timeouts); i++)
        cr_assert(begin(wait, -EINTR, record) == HARM_NONE &&
                  end_followup(timeouts[i], false) == HARM_LATE_TIMEOUT);
    cr_assert(begin(wait, -EINTR, record) == HARM_NONE && end_followup(1, false) == HARM_NONE);
    begin(CALL(SYS_read, (uint64_t)tcp_socket(), BUFFER, 1), -EINTR, record);
    cr_assert_eq(end_followup(0, false), HARM_NONE);
}

Test(call_resumption, a_followup_that_consumes_a_socket_error_is_reported)
{
    struct system_call send = CALL(SYS_write, (uint64_t)tcp_socket(), BUFFER, 100),
                       write = CALL(SYS_write, (uint64_t)pipe_end(0), BUFFER, 100);
    const struct {
        struct system_call call;
        int64_t first, second;
        enum harm harm;
        bool drops_sigpipe;
    } rows[] = {{send, 30, -ECONNRESET, HARM_LOST_ERROR},
                {send, 30, -EPIPE, HARM_NONE, true},
                {send, 30, -EAGAIN},
                {send, 30, -EINTR},
                {send, -EINTR, -ECONNRESET},
                {send, -EINTR, -EPIPE},
                {write, 30, -EPIPE}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        begin(rows[i].call, rows[i].first, default_record());
        cr_assert_eq(end_followup(rows[i].second, false), rows[i].harm, "row %zu", i);
        cr_assert_eq(resumption.drops_sigpipe, rows[i].drops_sigpipe, "row %zu", i);
        cr_assert(has_ended_with(rows[i].first > 0 ? rows[i].first : rows[i].second), "row %zu", i);
    }
}

Test(call_resumption, a_batch_continues_after_the_stale_error_from_its_interruption)
{
    struct mmsghdr batch[3] = {0};
    begin(CALL(SYS_recvmmsg, (uint64_t)local_socket(SOCK_DGRAM), AT(batch), 3), 1,
          default_record());
    cr_assert(end_followup(-ERESTARTSYS, false) == HARM_NONE && resumption.phase);
    cr_assert(end_followup(2, false) == HARM_NONE && has_ended_with(3));
}

Test(call_resumption, a_close_that_slept_is_reported_as_returning_early)
{
    struct call_record record = default_record();
    cr_assert_eq(begin(CALL(SYS_close, 99), 0, record), HARM_NONE);
    record.blocked_at = record.began_at;
    cr_assert(begin(CALL(SYS_close, 99), 0, record) == HARM_EARLY_RETURN && has_ended_with(0));
}

Test(call_resumption, the_thread_reads_a_sockets_options_unless_it_has_a_filter_of_its_own)
{
    int fd = local_socket(SOCK_STREAM);
    struct system_call call =
        CALL(SYS_read, with_timeout(fd, SO_RCVTIMEO, LONG_SECONDS), BUFFER, 100);
    cr_assert_eq(setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &(int){80}, sizeof(int)), 0);
    struct call_record before_filter = default_record();
    deny_duplicating_descriptors();
    struct call_record record = default_record();
    cr_assert(begin(call, 30, record) == HARM_NONE && resumption.followup.size == 50);
    cr_assert(resumption.deadline == record.began_at + LONG_SECONDS * NS_PER_S &&
              !resumption.may_be_late);

    cr_assert(begin(call, -EINTR, before_filter) == HARM_NONE && !resumption.queried);
    cr_assert_eq(end_followup(-EAGAIN, false), HARM_LATE_TIMEOUT);
}

Test(call_resumption, a_sleep_is_reissued_only_under_the_programs_own_filter)
{
    struct system_call sleep = CALL(SYS_nanosleep, AT(&((struct timespec){LONG_SECONDS, 0})));
    struct call_record before_filter = default_record();
    deny_duplicating_descriptors();
    begin(sleep, -ERESTART_RESTARTBLOCK, default_record());
    cr_assert(has_ended_with(-ERESTART_RESTARTBLOCK));
    begin(CALL(SYS_restart_syscall, 0), -ERESTART_RESTARTBLOCK, before_filter);
    cr_assert(has_ended_with(-ERESTART_RESTARTBLOCK));
    begin(sleep, -ERESTART_RESTARTBLOCK, before_filter);
    cr_assert(resumption.phase &&
              resumption.deadline == before_filter.began_at + LONG_SECONDS * NS_PER_S);
}
