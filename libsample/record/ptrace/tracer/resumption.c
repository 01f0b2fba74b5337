#include "resumption.h"

#include "memory.h"

#include "libsample/record/os/procfs.h"

#include <sys/socket.h>
#include <sys/syscall.h>

/* The kernel counts a socket's timeout in jiffies, which are at least this long. */
#define NEGLIGIBLE_DELAY_NS NS_PER_MS

struct scratch_option {
    union socket_value value;
    socklen_t size;
};

static void set_exit_kill(struct resumption *resumption, const struct stopped *thread, bool is_on)
{
    if (is_on != resumption->has_other_arguments)
        ptrace(PTRACE_SETOPTIONS, thread->tid, 0, TRACER_OPTIONS | (is_on ? PTRACE_O_EXITKILL : 0));
    resumption->has_other_arguments = is_on;
}

static void issue(struct resumption *resumption, struct stopped *thread)
{
    const struct partial_call *partial = &resumption->partial;
    resumption->phase = RESUMPTION_ISSUED;
    if (is_restart_code(partial->result))
        return;
    set_exit_kill(resumption, thread,
                  !system_calls_equal(&resumption->followup.call, &partial->call));
    stopped_make_call(thread, &resumption->followup.call, partial->return_pc);
}

void resumption_end(struct resumption *resumption, struct stopped *thread)
{
    const struct partial_call *partial = &resumption->partial;
    /* The kernel is about to act on a restart code, and needs the registers unchanged. */
    if (!is_restart_code(partial->result))
        stopped_end_call(thread, &partial->call, partial->return_pc, partial->result);
    thread->result = partial->result;
    set_exit_kill(resumption, thread, false);
    resumption->phase = RESUMPTION_NONE;
    resumption->deadline = 0;
}

/* Such a filter might kill the thread for a call that the program itself never makes. */
static bool has_own_filter(const struct resumption *resumption, const struct stopped *thread)
{
    uint64_t known = resumption->record.known_filters;
    return task_status_field(thread->tid, "Seccomp", 10) &&
           (!known || task_status_field(thread->tid, "Seccomp_filters", 10) != known);
}

/* Makes the thread call getsockopt(2) for an option that the tracer could not read. */
static bool query_option(struct resumption *resumption, struct stopped *thread)
{
    const struct socket_options *socket = &resumption->partial.socket;
    unsigned wanted = socket->missing & ~resumption->queried;
    struct scratch_option scratch = {.size = sizeof scratch.value};
    uint64_t address = scratch_address(thread, sizeof scratch);
    if (!wanted || is_restart_code(resumption->partial.result) ||
        has_own_filter(resumption, thread) ||
        !memory_write(thread->tid, address, &scratch, sizeof scratch))
        return false;
    enum socket_option option = (enum socket_option)__builtin_ctz(wanted);
    resumption->queried |= resumption->querying = 1u << option;
    resumption->followup.call = (struct system_call){
        SYS_getsockopt,
        .arguments = {(uint64_t)socket->fd, SOL_SOCKET, (uint64_t)socket_option_name(option),
                      address, address + offsetof(struct scratch_option, size)}};
    issue(resumption, thread);
    return true;
}

static void store_option(struct resumption *resumption, const struct stopped *thread)
{
    struct socket_options *socket = &resumption->partial.socket;
    union socket_value *value = &socket->values[__builtin_ctz(resumption->querying)];
    if (thread->result == 0 &&
        memory_read(thread->tid, resumption->followup.call.arguments[3], value, sizeof *value))
        socket->known |= resumption->querying;
    resumption->querying = 0;
}

/* Issues the next follow-up, or else returns the result to the program. */
static enum harm advance(struct resumption *resumption, struct stopped *thread)
{
    struct partial_call *partial = &resumption->partial;
    const struct call_record *record = &resumption->record;
    int64_t now = monotonic_ns();
    /* The kernel would continue with restart_syscall(2), which the filter may forbid. */
    if (partial->result == -ERESTART_RESTARTBLOCK && partial->call.number != SYS_restart_syscall &&
        !thread->is_32_bit && has_own_filter(resumption, thread))
        partial->result = -EINTR;
    bool has_waited = now - record->began_at > NEGLIGIBLE_DELAY_NS;
    enum call_plan plan = followup_plan(thread, partial, record->blocked_at, &resumption->followup);
    struct timeout timeout =
        plan == PLAN_FOLLOWUP ? timeout_of(thread, partial, has_waited) : (struct timeout){0};
    resumption->deadline = 0;
    if (query_option(resumption, thread))
        return HARM_NONE;
    bool is_renewed = timeout.is_per_wait && partial->result > 0;
    if (timeout.length_ns)
        resumption->deadline =
            (is_renewed ? resumption->progressed_at : record->began_at) + timeout.length_ns;
    resumption->may_be_late =
        (timeout.is_unknown && has_waited) || (timeout.length_ns && record->predates_attach);
    bool has_timed_out = resumption->deadline && resumption->deadline <= now;
    if (has_timed_out && partial->result < 0)
        partial->result = timeout.result;
    if (plan == PLAN_FOLLOWUP && !has_timed_out &&
        (resumption->deadline || !is_restart_code(partial->result))) {
        issue(resumption, thread);
        return HARM_NONE;
    }
    resumption_end(resumption, thread);
    if (has_timed_out && resumption->may_be_late)
        return HARM_LATE_TIMEOUT;
    return plan == PLAN_IMPOSSIBLE ? HARM_EARLY_RETURN : HARM_NONE;
}

enum harm resumption_begin(struct resumption *resumption, struct stopped *thread,
                           struct call_record record)
{
    *resumption = (struct resumption){.partial = {thread->call, thread->return_pc, thread->result},
                                      .record = record,
                                      .progressed_at = record.blocked_at ?: monotonic_ns()};
    return advance(resumption, thread);
}

/* A transfer that fails after some progress suppresses its error, but the follow-up has not. */
static enum harm check_failed_followup(struct resumption *resumption, const struct stopped *thread,
                                       int64_t error)
{
    int fd;
    if (error >= 0 || error == -EAGAIN || is_interruption(error) ||
        resumption->partial.result <= 0 || !call_direction(&resumption->partial.call, &fd) ||
        descriptor_kind(thread, fd) != DESCRIPTOR_SOCKET)
        return HARM_NONE;
    resumption->drops_sigpipe = error == -EPIPE;
    return error == -EPIPE ? HARM_NONE : HARM_LOST_ERROR;
}

enum harm resumption_continue(struct resumption *resumption, struct stopped *thread,
                              int64_t blocked_at, bool was_interrupted)
{
    if (resumption->querying) {
        store_option(resumption, thread);
        return advance(resumption, thread);
    }
    struct partial_call *partial = &resumption->partial;
    int64_t result = thread->result, moved = followup_merge(thread, partial, &resumption->followup);
    bool is_complete = moved && moved == resumption->followup.size;
    if (moved)
        resumption->progressed_at = blocked_at && !is_complete ? blocked_at : monotonic_ns();
    /* An interrupted recvmmsg stores that as the socket's error, which a follow-up receives. */
    bool is_stale_error =
        partial->call.number == SYS_recvmmsg && partial->result > 0 && is_interruption(result);
    if (is_complete || is_stale_error || (was_interrupted && result_may_be_short(thread)))
        return advance(resumption, thread);
    resumption_end(resumption, thread);
    bool has_timed_out = result == -EAGAIN || result == -ETIME || result == -EALREADY ||
                         (!result && (thread->is_32_bit || resumption->record.predates_attach));
    return has_timed_out && resumption->may_be_late
               ? HARM_LATE_TIMEOUT
               : check_failed_followup(resumption, thread, result);
}

bool resumption_needs_tracer(const struct resumption *resumption)
{
    return resumption->phase == RESUMPTION_ISSUED || resumption->has_other_arguments ||
           resumption->deadline;
}
