/* When the tracer traces a thread's calls, resumes one, and may detach. */
#include "scripted_tracee.h"

#include "libsample/record/ptrace/tracer/attach.h"
#include "libsample/record/ptrace/tracer/call_tracing.h"
#include "libsample/record/ptrace/tracer/shared_signals.h"
#include "libsample/record/ptrace/tracer/signals.h"

#include <signal.h>
#include <sys/wait.h>

#define ENDLESS_WAIT CALL(SYS_epoll_pwait, 3, 0, 1, UINT64_MAX)

TestSuite(call_tracing, .init = start_tracer);

/* Returns the signal with which the thread is resumed. */
static int stop_at(enum stop_kind kind, struct system_call call, int64_t result, int signal)
{
    struct stop stop = {signal, .thread = leaving(call, result)};
    stop.thread.kind = kind;
    stop.thread.history = &tracee->history;
    assert_ok(call_tracing_handle_stop(&tracer, tracee, &stop));
    return stop.signal;
}

/* A future timestamp keeps the bucket empty for the whole test. */
static void exhaust(struct token_bucket *bucket)
{
    *bucket = (struct token_bucket){0, monotonic_ns() + 1000 * NS_PER_S};
}

static void do_nothing(int number)
{
    (void)number;
}

Test(call_tracing, the_token_bucket_refills_within_its_bounds)
{
    struct token_bucket bucket = {0, 1000};
    token_bucket_update(&bucket, 2000, 8, 30);
    token_bucket_update(&bucket, 3000, 1, 0);
    cr_assert_eq(bucket.tokens_ns, 80 - 30 + 10);
    token_bucket_update(&bucket, NS_PER_S, 8, 30);
    cr_assert_eq(bucket.tokens_ns, BUCKET_CAPACITY_NS - 30);
    token_bucket_update(&bucket, NS_PER_S, 8, NS_PER_S);
    cr_assert_eq(bucket.tokens_ns, -BUCKET_CAPACITY_NS);
}

Test(call_tracing, tracing_ends_when_either_bucket_is_empty_but_only_at_an_exit)
{
    struct token_bucket *buckets[] = {&tracer.bucket, &tracee->tracing.bucket};
    for (size_t i = 0; i < COUNT_OF(buckets); i++) {
        tracer.bucket = tracee->tracing.bucket = token_bucket_full();
        stop_at(STOP_ON_REQUEST, CALL(SYS_getpid, 0), 1, 0);
        cr_assert_eq(tracee->tracing.position, BETWEEN_CALLS);
        exhaust(buckets[i]);
        stop_at(STOP_AT_ENTRY, CALL(SYS_getpid, 0), 0, 0);
        cr_assert_eq(tracee->tracing.position, INSIDE_CALL);
        exhaust(buckets[i]);
        stop_at(STOP_AT_EXIT, CALL(SYS_getpid, 0), 1, 0);
        cr_assert_eq(tracee->tracing.position, CALLS_UNTRACED);
    }
}

Test(call_tracing, some_threads_are_traced_at_any_cost)
{
    enum { RETRACED, DEBUGGEE, IS_32_BIT, EXPECTS_SIGNALS, RESUMED, NO_REASON };
    for (int reason = 0; reason <= NO_REASON; reason++) {
        struct stop stop = {.thread = leaving(ENDLESS_WAIT, reason == RESUMED ? -EINTR : 0)};
        stop.thread.kind = STOP_ON_REQUEST;
        stop.thread.is_32_bit = reason == IS_32_BIT;
        exhaust(&tracer.bucket);
        tracee->tracing.position = CALLS_UNTRACED;
        tracee->resumption = (struct resumption){0};
        tracee->interrupt = reason == RETRACED ? INTERRUPT_RETRACE : INTERRUPT_NONE;
        own_process()->debuggee_stops += reason == DEBUGGEE;
        own_process()->thread_count = 2;
        own_process()->exiting_children = reason == EXPECTS_SIGNALS;
        assert_ok(call_tracing_handle_stop(&tracer, tracee, &stop));
        cr_assert_eq(tracee->tracing.position, reason == NO_REASON ? CALLS_UNTRACED : BETWEEN_CALLS,
                     "reason %d", reason);
    }
}

Test(call_tracing, a_wait_that_was_interrupted_to_be_traced_is_traced_when_the_kernel_restarts_it)
{
    struct stop stop = {.thread = leaving(CALL(SYS_futex, 0), -ERESTARTSYS), .was_in_wait = true};
    stop.thread.kind = STOP_ON_REQUEST;
    exhaust(&tracer.bucket);
    tracee->tracing.position = CALLS_UNTRACED;
    tracee->interrupt = INTERRUPT_RETRACE;
    assert_ok(call_tracing_handle_stop(&tracer, tracee, &stop));
    cr_assert_eq(tracee->tracing.position, BETWEEN_CALLS);
    cr_assert(tracee->tracing.repeats_wait && !tracee->resumption.phase);
}

Test(call_tracing, a_traced_call_is_resumed_only_if_tracing_interrupted_it)
{
    stop_at(STOP_AT_ENTRY, ENDLESS_WAIT, 0, 0);
    stop_at(STOP_AT_EXIT, ENDLESS_WAIT, -EINTR, 0);
    cr_assert_eq(tracee->resumption.phase, RESUMPTION_NONE);

    struct system_call wait = CALL(SYS_epoll_pwait, 3, 0, 1, 1000000);
    stop_at(STOP_AT_ENTRY, wait, 0, 0);
    int64_t deadline = tracee->tracing.entered_at + 1000 * NS_PER_S;
    own_process()->signalled_at = monotonic_ns();
    stop_at(STOP_AT_EXIT, wait, -EINTR, 0);
    cr_assert(tracee->resumption.phase == RESUMPTION_ISSUED && tracer.timeout_at == deadline);
    stop_at(STOP_AT_ENTRY, wait, 0, 0);
    call_tracing_end_timeouts(&tracer, deadline - 1);
    cr_assert(tracee->resumption.phase == RESUMPTION_ENTERED && tracer.timeout_at == deadline);
    call_tracing_end_timeouts(&tracer, deadline);
    cr_assert_eq(tracer.timeout_at, INT64_MAX);
}

Test(call_tracing, a_call_entered_with_an_interrupt_pending_is_cancelled_or_resumed)
{
    bool has_filter = task_status_field(tracee->tid, "Seccomp", 10);
    tracee->interrupt = INTERRUPT_PLAIN;
    stop_at(STOP_AT_ENTRY, ENDLESS_WAIT, 0, 0);
    cr_assert_eq(tracee->tracing.entry_kind, has_filter ? ENTRY_DISTURBED : ENTRY_CANCELLED);
    tracee->interrupt = INTERRUPT_NONE;
    tracee->tracing.entry_kind = ENTRY_DISTURBED;
    stop_at(STOP_AT_EXIT, ENDLESS_WAIT, -EINTR, 0);
    cr_assert_eq(tracee->resumption.phase, RESUMPTION_ISSUED);
    stop_at(STOP_AT_ENTRY, ENDLESS_WAIT, 0, 0);
    cr_assert_eq(tracee->tracing.entry_kind, ENTRY_CLEAN);
}

Test(call_tracing, a_handled_signal_ends_a_call_and_an_ignored_one_does_not)
{
    signal(SIGUSR1, do_nothing);
    cr_assert_eq(stop_at(STOP_FOR_SIGNAL, ENDLESS_WAIT, -EINTR, SIGWINCH), SIGWINCH);
    cr_assert_eq(tracee->resumption.phase, RESUMPTION_ISSUED);
    cr_assert_eq(stop_at(STOP_FOR_SIGNAL, ENDLESS_WAIT, -EINTR, SIGUSR1), SIGUSR1);
    cr_assert_eq(tracee->resumption.phase, RESUMPTION_NONE);

    tracee->tracing.position = CALLS_UNTRACED;
    exhaust(&tracer.bucket);
    stop_at(STOP_FOR_SIGNAL, ENDLESS_WAIT, -EINTR, SIGUSR1);
    stop_at(STOP_FOR_SIGNAL, ENDLESS_WAIT, -EINTR, SIGWINCH);
    cr_assert_eq(tracee->resumption.phase, RESUMPTION_NONE);
}

Test(call_tracing, a_call_is_resumed_while_another_thread_may_have_taken_its_signal)
{
    pid_t stopped = fork();
    if (stopped == 0)
        _exit(raise(SIGSTOP));
    cr_assert_eq(waitid(P_PID, (id_t)stopped, &(siginfo_t){0}, WSTOPPED | WNOWAIT), 0);
    bool is_resumed[2];
    for (uint32_t others = 0; others < 2; others++) {
        own_process()->thread_count = 1 + others;
        stop_at(STOP_AT_ENTRY, ENDLESS_WAIT, 0, 0);
        stop_at(STOP_AT_EXIT, ENDLESS_WAIT, -EINTR, 0);
        is_resumed[others] = tracee->resumption.phase == RESUMPTION_ISSUED;
    }
    kill(stopped, SIGKILL);
    cr_assert(!is_resumed[0] && is_resumed[1]);
}

static volatile sig_atomic_t signals_handled;

static void count_signal(int number)
{
    (void)number;
    signals_handled++;
}

Test(call_tracing, a_signal_is_forwarded_only_once_a_restarted_call_has_been_entered)
{
    struct system_call wait = CALL(SYS_rt_sigsuspend, 0);
    signal(SIGUSR1, count_signal);
    stop_at(STOP_AT_ENTRY, wait, 0, 0);
    stop_at(STOP_AT_EXIT, wait, -ERESTARTSYS, 0);
    cr_assert(tracee->tracing.is_restarting);
    tracee->signals.forwarded.si_signo = SIGUSR1;
    tracee->signals.is_deferred = tracer.is_detaching = true;
    stop_at(STOP_ON_REQUEST, CALL(SYS_getpid, 0), 1, 0);
    cr_assert(signals_handled == 0 && !tracer_may_exit(&tracer));
    stop_at(STOP_AT_ENTRY, wait, 0, 0);
    cr_assert_eq(signals_handled, 1);
}

Test(call_tracing, only_the_sigpipe_of_a_followup_is_dropped)
{
    tracee->resumption.drops_sigpipe = true;
    cr_assert_eq(stop_at(STOP_FOR_SIGNAL, CALL(SYS_getpid, 0), 1, SIGTERM), SIGTERM);
    cr_assert_eq(stop_at(STOP_FOR_SIGNAL, CALL(SYS_getpid, 0), 1, SIGPIPE), 0);
    stop_at(STOP_AT_ENTRY, CALL(SYS_getpid, 0), 0, 0);
    cr_assert_eq(stop_at(STOP_FOR_SIGNAL, CALL(SYS_getpid, 0), 1, SIGPIPE), SIGPIPE);
}

Test(call_tracing, each_harm_has_the_warning_that_the_manual_names)
{
    static const struct {
        uint64_t request;
        bool is_ours;
        int64_t result;
        const char *code;
    } attempts[] = {{PTRACE_ATTACH, true, -EPERM, "ptrace-nested"},
                    {PTRACE_SEIZE, true, -EPERM, "ptrace-nested"},
                    {PTRACE_SEIZE, false, -EPERM, ""},
                    {PTRACE_SEIZE, true, -EINVAL, ""},
                    {PTRACE_CONT, true, -EPERM, ""}};
    for (size_t i = 0; i < COUNT_OF(attempts); i++) {
        struct system_call call =
            CALL(SYS_ptrace, attempts[i].request, attempts[i].is_ours ? tracee->tid : NO_SUCH_ID);
        stop_at(STOP_AT_ENTRY, call, 0, 0);
        stop_at(STOP_AT_EXIT, call, attempts[i].result, 0);
        struct posted posted = take_posted();
        cr_assert_str_eq(posted.note, attempts[i].code, "row %zu", i);
    }

    const struct {
        struct system_call call;
        int64_t first, second;
        const char *code;
    } rows[] = {
        {CALL(SYS_close, 99), 0, 0, "ptrace-cut-call"},
        {CALL(SYS_epoll_pwait, 3, 0, 1, 1), -EINTR, 0, "ptrace-late-timeout"},
        {CALL(SYS_write, (uint64_t)tcp_socket(), 0, 100), 30, -ECONNRESET, "ptrace-lost-error"}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        tracee->tracing.position = CALLS_UNTRACED;
        tracee->attached_at = tracee->blocked.at = monotonic_ns() - NS_PER_S;
        tracee->latest.slices = tracee->blocked.slices + 1;
        stop_at(STOP_FOR_SIGNAL, rows[i].call, rows[i].first, SIGWINCH);
        while (tracee->resumption.phase) {
            struct system_call followup = tracee->resumption.followup.call;
            stop_at(STOP_AT_ENTRY, followup, 0, 0);
            stop_at(STOP_AT_EXIT, followup, rows[i].second, 0);
        }
        struct posted posted = take_posted();
        cr_assert_str_eq(posted.note, rows[i].code);
    }
}

Test(call_tracing, the_tracer_stays_while_a_thread_could_notice_its_exit)
{
    const struct tracee affected[] = {{.interrupt = INTERRUPT_PLAIN},
                                      {.tracing.position = BETWEEN_CALLS},
                                      {.tracing = {INSIDE_CALL, .entry_kind = ENTRY_DISTURBED}},
                                      {.resumption.deadline = 1},
                                      {.signals.burst_until = INT64_MAX}};
    const struct tracee unaffected[] = {
        {.tracing.position = INSIDE_CALL},
        {.signals.burst_until = 1},
        {.interrupt = INTERRUPT_PLAIN, .state = TRACEE_EXITING},
        {.tracing.position = BETWEEN_CALLS, .state = TRACEE_SUSPENDED}};
    for (size_t i = 0; i < COUNT_OF(affected); i++) {
        *tracee = affected[i];
        cr_assert_not(tracer_may_exit(&tracer), "row %zu", i);
        cr_assert_eq(tracer_awaits_stop(&tracer), tracee->interrupt != INTERRUPT_NONE, "row %zu",
                     i);
    }
    for (size_t i = 0; i < COUNT_OF(unaffected); i++) {
        *tracee = unaffected[i];
        cr_assert(tracer_may_exit(&tracer) && !tracer_awaits_stop(&tracer), "row %zu", i);
    }
    tracer.has_backlog = true;
    cr_assert(!tracer_may_exit(&tracer) && tracer_awaits_stop(&tracer));
}

Test(call_tracing, a_thread_is_detached_only_on_its_return_to_user_mode)
{
    tracer.is_detaching = true;
    stop_at(STOP_ON_REQUEST, ENDLESS_WAIT, 0, 0);
    for (enum stop_kind kind = STOP_FOR_SIGNAL; kind <= STOP_AT_EVENT; kind++)
        cr_assert_eq(call_tracing_may_detach(&tracer, tracee, &(struct stop){.thread.kind = kind}),
                     kind != STOP_AT_ENTRY && kind != STOP_AT_EVENT);
    cr_assert_not(call_tracing_may_detach(&tracer, tracee, &(struct stop){.is_group_stop = true}));

    struct tracee *worker = add_relative(tracee->pid);
    own_process()->thread_count = 2;
    cr_assert(call_tracing_may_detach(&tracer, worker, &(struct stop){0}));
    own_process()->exiting_children = 1;
    cr_assert_not(call_tracing_may_detach(&tracer, worker, &(struct stop){0}));
    cr_assert(call_tracing_may_detach(&tracer, tracee, &(struct stop){0}));
    stop_at(STOP_ON_REQUEST, ENDLESS_WAIT, -EINTR, 0);
    cr_assert_not(call_tracing_may_detach(&tracer, tracee, &(struct stop){0}));
}

Test(call_tracing, a_signal_is_ignored_by_its_disposition_or_by_default)
{
    static const int by_default[] = {SIGCHLD, SIGURG, SIGWINCH, SIGCONT},
                     others[] = {SIGHUP, SIGUSR1, SIGTSTP, 64};
    for (size_t i = 0; i < COUNT_OF(by_default); i++) {
        signal(by_default[i], SIG_DFL);
        signal(others[i], SIG_DFL);
        cr_assert(signal_is_ignored(tracee->tid, by_default[i]) &&
                  !signal_is_ignored(tracee->tid, others[i]));
        signal(by_default[i], do_nothing);
        signal(others[i], SIG_IGN);
        cr_assert(!signal_is_ignored(tracee->tid, by_default[i]) &&
                  signal_is_ignored(tracee->tid, others[i]));
        cr_assert_eq(signal_is_spurious(tracee->tid, by_default[i]), by_default[i] == SIGCONT);
    }
    for (int number = 1; number < NSIG; number++)
        cr_assert_eq(is_stop_signal(number), number >= SIGSTOP && number <= SIGTTOU);
}

Test(call_tracing, signals_are_expected_among_threads_while_a_child_exits_with_sigchld_ignored)
{
    struct tracee *child = add_relative(NO_SUCH_ID);
    signal(SIGCHLD, SIG_DFL);
    shared_signals_note_exit(&tracer, child);
    own_process()->thread_count = 2;
    signal(SIGCHLD, do_nothing);
    shared_signals_note_exit(&tracer, child);
    cr_assert_not(shared_signals_are_expected(&tracer, tracee));

    signal(SIGCHLD, SIG_DFL);
    shared_signals_note_exit(&tracer, child);
    cr_assert(shared_signals_are_expected(&tracer, tracee));
    assert_ok(shared_signals_note_delivery(&tracer, tracee, SIGCHLD));
    shared_signals_note_reaped(&tracer, child);
    cr_assert(!own_process()->exiting_children && own_process()->child_reaped_at &&
              !own_process()->burst_until);
}

Test(call_tracing, a_signal_that_a_worker_takes_from_the_untraced_main_thread_is_reported)
{
    static const struct {
        int signal;
        enum call_position position;
        bool is_shared, is_reported;
    } rows[] = {{SIGWINCH, CALLS_UNTRACED, true, true},
                {SIGWINCH, INSIDE_CALL, true},
                {SIGCHLD, CALLS_UNTRACED, true},
                {SIGCONT, CALLS_UNTRACED, true},
                {SIGURG, CALLS_UNTRACED, true},
                {SIGPIPE},
                {SIGXFSZ}};
    struct tracee *worker = add_relative(tracee->pid);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGURG);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    worker->resumed.at = monotonic_ns();
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        *own_process() = (struct traced_process){tracee->pid, .thread_count = 2};
        tracee->tracing.position = rows[i].position;
        assert_ok(shared_signals_note_delivery(&tracer, worker, rows[i].signal));
        cr_assert_eq(take_posted().counts[EVENT_WARNING], rows[i].is_reported, "row %zu", i);
        cr_assert_eq(shared_signal_was_taken(&tracer, tracee, false), rows[i].is_shared, "row %zu",
                     i);
        cr_assert_eq(own_process()->burst_until,
                     rows[i].is_shared ? worker->signals.burst_until : 0, "row %zu", i);
    }
}
