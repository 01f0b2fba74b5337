#include "resumption.h"

#include "memory.h"

#include "libsample/record/os/procfs.h"

#include <sys/socket.h>
#include <sys/syscall.h>

/* The kernel counts a socket's timeout in its own ticks, which are no shorter than this. */
#define NEGLIGIBLE_DELAY_NS NS_PER_MS

struct scratch_option {
    union socket_value value;
    socklen_t size;
};

static void tie_to_tracer(struct resumption *resumption, const struct stopped *thread, bool is_tied)
{
    if (is_tied != resumption->has_other_arguments)
        ptrace(PTRACE_SETOPTIONS, thread->tid, 0,
               TRACER_OPTIONS | (is_tied ? PTRACE_O_EXITKILL : 0));
    resumption->has_other_arguments = is_tied;
}

static void issue(struct resumption *resumption, struct stopped *thread)
{
    const struct cut_call *cut = &resumption->cut;
    resumption->phase = RESUMPTION_ISSUED;
    if (is_restart_code(cut->result))
        return;
    tie_to_tracer(resumption, thread,
                  memcmp(&resumption->piece.call, &cut->call, sizeof cut->call) != 0);
    stopped_make_call(thread, &resumption->piece.call, cut->return_pc);
}

static void restore(struct resumption *resumption, struct stopped *thread)
{
    const struct cut_call *cut = &resumption->cut;
    /* The kernel is about to act on a restart code, and needs the registers as they are. */
    if (!is_restart_code(cut->result))
        stopped_end_call(thread, &cut->call, cut->return_pc, cut->result);
    tie_to_tracer(resumption, thread, false);
    resumption->phase = RESUMPTION_NONE;
    resumption->deadline = 0;
}

/* It might be killed for a call that the program itself never makes. */
static bool has_own_filter(const struct resumption *resumption, const struct stopped *thread)
{
    uint64_t known = resumption->record.known_filters;
    return task_status_field(thread->tid, "Seccomp", 10) &&
           (!known || task_status_field(thread->tid, "Seccomp_filters", 10) != known);
}

/* Makes the thread call getsockopt(2) for an option that we could not read ourselves. */
static bool ask_for_option(struct resumption *resumption, struct stopped *thread)
{
    const struct socket_options *socket = &resumption->cut.socket;
    unsigned wanted = socket->missing & ~resumption->asked;
    struct scratch_option scratch = {.size = sizeof scratch.value};
    uint64_t address = scratch_address(thread, sizeof scratch);
    if (!wanted || is_restart_code(resumption->cut.result) || has_own_filter(resumption, thread) ||
        !memory_write(thread->tid, address, &scratch, sizeof scratch))
        return false;
    enum socket_option option = (enum socket_option)__builtin_ctz(wanted);
    resumption->asked |= resumption->asking = 1u << option;
    resumption->piece.call = (struct system_call){
        SYS_getsockopt,
        .arguments = {(uint64_t)socket->fd, SOL_SOCKET, (uint64_t)socket_option_name(option),
                      address, address + offsetof(struct scratch_option, size)}};
    issue(resumption, thread);
    return true;
}

static void take_option(struct resumption *resumption, const struct stopped *thread)
{
    struct socket_options *socket = &resumption->cut.socket;
    union socket_value *value = &socket->values[__builtin_ctz(resumption->asking)];
    if (thread->result == 0 &&
        memory_read(thread->tid, resumption->piece.call.arguments[3], value, sizeof *value))
        socket->known |= resumption->asking;
    resumption->asking = 0;
}

/* Issues the next piece, or else gives the program its result. */
static enum harm go_on(struct resumption *resumption, struct stopped *thread)
{
    struct cut_call *cut = &resumption->cut;
    const struct call_record *record = &resumption->record;
    int64_t now = monotonic_ns();
    /* The kernel would go on by restart_syscall(2), which that filter may forbid. */
    if (cut->result == -ERESTART_RESTARTBLOCK && cut->call.number != SYS_restart_syscall &&
        !thread->is_32_bit && has_own_filter(resumption, thread))
        cut->result = -EINTR;
    bool has_waited = now - record->began_at > NEGLIGIBLE_DELAY_NS;
    enum remainder remainder = remainder_plan(thread, cut, record->blocked_at, &resumption->piece);
    struct timeout timeout =
        remainder == REMAINDER_PIECE ? timeout_of(thread, cut, has_waited) : (struct timeout){0};
    resumption->deadline = 0;
    if (ask_for_option(resumption, thread))
        return HARM_NONE;
    bool is_renewed = timeout.is_per_wait && cut->result > 0;
    if (timeout.length_ns)
        resumption->deadline =
            (is_renewed ? resumption->progressed_at : record->began_at) + timeout.length_ns;
    resumption->may_be_late =
        (timeout.is_unknown && has_waited) || (timeout.length_ns && record->is_older);
    bool has_timed_out = resumption->deadline && resumption->deadline <= now;
    if (has_timed_out && cut->result < 0)
        cut->result = timeout.result;
    if (remainder == REMAINDER_PIECE && !has_timed_out &&
        (resumption->deadline || !is_restart_code(cut->result))) {
        issue(resumption, thread);
        return HARM_NONE;
    }
    restore(resumption, thread);
    if (has_timed_out && resumption->may_be_late)
        return HARM_LATE_TIMEOUT;
    return remainder == REMAINDER_LOST ? HARM_CUT_SHORT : HARM_NONE;
}

enum harm resumption_begin(struct resumption *resumption, struct stopped *thread,
                           struct call_record record)
{
    *resumption = (struct resumption){.cut = {thread->call, thread->return_pc, thread->result},
                                      .record = record,
                                      .progressed_at = record.blocked_at ?: monotonic_ns()};
    return go_on(resumption, thread);
}

/* A transfer that fails after some progress keeps quiet about it, but our piece has not. */
static enum harm judge_failed_piece(struct resumption *resumption, const struct stopped *thread,
                                    int64_t error)
{
    int fd;
    if (error >= 0 || error == -EAGAIN || is_interruption(error) || resumption->cut.result <= 0 ||
        !call_direction(&resumption->cut.call, &fd) ||
        descriptor_kind(thread, fd) != DESCRIPTOR_SOCKET)
        return HARM_NONE;
    resumption->drops_sigpipe = error == -EPIPE;
    return error == -EPIPE ? HARM_NONE : HARM_LOST_ERROR;
}

enum harm resumption_continue(struct resumption *resumption, struct stopped *thread,
                              int64_t blocked_at, bool was_interrupted)
{
    if (resumption->asking) {
        take_option(resumption, thread);
        return go_on(resumption, thread);
    }
    struct cut_call *cut = &resumption->cut;
    int64_t result = thread->result, moved = remainder_book(thread, cut, &resumption->piece);
    bool is_whole = moved && moved == resumption->piece.size;
    if (moved)
        resumption->progressed_at = blocked_at && !is_whole ? blocked_at : monotonic_ns();
    /* An interrupted recvmmsg leaves that as the socket's error, and the first piece gets it. */
    bool is_echo = cut->call.number == SYS_recvmmsg && cut->result > 0 && is_interruption(result);
    if (is_whole || is_echo || (was_interrupted && result_may_be_cut(thread)))
        return go_on(resumption, thread);
    restore(resumption, thread);
    bool has_timed_out = result == -EAGAIN || result == -ETIME || result == -EALREADY ||
                         (!result && (thread->is_32_bit || resumption->record.is_older));
    return has_timed_out && resumption->may_be_late
               ? HARM_LATE_TIMEOUT
               : judge_failed_piece(resumption, thread, result);
}

void resumption_abandon(struct resumption *resumption, struct stopped *thread)
{
    restore(resumption, thread);
}

bool resumption_needs_tracer(const struct resumption *resumption)
{
    return resumption->phase == RESUMPTION_ISSUED || resumption->has_other_arguments ||
           resumption->deadline;
}
