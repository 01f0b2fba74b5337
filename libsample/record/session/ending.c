#include "ending.h"

#include "libsample/record/os/job_control.h"

#include <unistd.h>

/* How often targets are polled. Attached ones more often: their usage is lost when they exit. */
#define CHILDREN_POLL_NS (100 * NS_PER_MS)
#define ATTACHED_POLL_NS (25 * NS_PER_MS)
/* Signals this close together are one request: timeout(1) signals us and our process group. */
#define SAME_REQUEST_NS (100 * NS_PER_MS)
/* Children that outlive the command are recorded until they have been idle this long. */
#define LINGER_NS NS_PER_S
#define IDLE_CPU_NS (10 * NS_PER_MS) /* less CPU time than this counts as idle */

sigset_t stop_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGQUIT);
    /* Under nohup it stays ignored. */
    struct sigaction on_hangup;
    if (sigaction(SIGHUP, NULL, &on_hangup) == 0 && on_hangup.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP);
    return signals;
}

/* True if the recording should end now. */
static bool handle_signals(struct session *session, struct ending *ending)
{
    struct command *command = &session->command;
    struct signalfd_siginfo signal;
    bool ends = false;
    while (read(ending->signals, &signal, sizeof signal) > 0) {
        if (job_control_take_signal(command, &signal))
            continue;
        session->stop.interrupted = true;
        /* The terminal signals the command directly, and a program may survive Ctrl-C. */
        bool from_terminal = signal.ssi_code == SI_KERNEL && signal.ssi_signo != SIGHUP;
        session->stop.saw_ctrl_c |= from_terminal && signal.ssi_signo == SIGINT;
        bool is_running = command->pid && !command->has_exited;
        if (is_running && !from_terminal)
            kill(command->pid, (int)signal.ssi_signo);
        int64_t now = monotonic_ns();
        /* Ctrl-C is the normal way to end a recording. Other signals may be followed by SIGKILL. */
        __atomic_store_n(&session->skip_downloads_before_ns,
                         signal.ssi_signo == SIGINT ? now : INT64_MAX, __ATOMIC_RELAXED);
        bool is_repeated = !from_terminal && ending->first_request_ns &&
                           now - ending->first_request_ns > SAME_REQUEST_NS;
        if (!from_terminal && !ending->first_request_ns)
            ending->first_request_ns = now;
        ends |= !is_running || is_repeated;
        if (ends && is_running)
            command->exit_status = KILLED_BY_SIGNAL + (int)signal.ssi_signo;
        session_set(session, SESSION_WANTS_CHECKPOINT);
    }
    return ends;
}

/* After the sampling thread has ended, these signals stay pending. */
static bool is_stop_pending(void)
{
    sigset_t stops = stop_signals(), pending;
    sigpending(&pending);
    sigandset(&pending, &pending, &stops);
    return !sigisemptyset(&pending);
}

bool ending_allows_download(void *context, const struct download *download)
{
    struct session *session = context;
    const struct record_hooks *hooks = &session->options->hooks;
    bool is_cancelled =
        is_stop_pending() ||
        download->start_ns < __atomic_load_n(&session->skip_downloads_before_ns, __ATOMIC_RELAXED);
    if (is_cancelled && download->is_slow && !download->is_finished)
        session_set(session, SESSION_SKIPS_DOWNLOADS);
    bool continues = !session_has(session, SESSION_SKIPS_DOWNLOADS);
    if (hooks->download && (continues || download->is_finished))
        hooks->download(hooks->context, download, !session_has(session, SESSION_SAMPLING_ENDED));
    return continues;
}

static bool children_are_done(struct session *session, struct ending *ending, int64_t now)
{
    if (!ending->busy_at_ns ||
        usage_total(session->targets.used) - ending->busy_usage_ns > IDLE_CPU_NS) {
        if (ending->busy_at_ns && now - ending->command_seen_at_ns > LINGER_NS)
            session_set(session, SESSION_LINGERS);
        ending->busy_at_ns = now;
        ending->busy_usage_ns = usage_total(session->targets.used);
    }
    return now - ending->busy_at_ns > LINGER_NS;
}

sp_error *ending_check(struct ending *ending, struct session *session, bool *is_over)
{
    const struct record_options *options = session->options;
    const struct command *command = &session->command;
    int64_t now = monotonic_ns();
    if (!command->has_exited)
        ending->command_seen_at_ns = now;
    *is_over = handle_signals(session, ending) || session_has(session, SESSION_ABANDONED);
    *is_over |= command->has_exited &&
                (!command->children_remain || !recorder_follows_command(&session->recorder));
    session->stop.timed_out = !*is_over && options->duration_ns &&
                              now - session->start_ns >= options->delay_ns + options->duration_ns;
    *is_over |= session->stop.timed_out;
    if (*is_over || (!options->pids.count && !command->has_exited) || now < ending->next_reading_ns)
        return NULL;
    ending->next_reading_ns =
        now + (options->pids.count ? MAX(ATTACHED_POLL_NS, least_poll_interval(options))
                                   : CHILDREN_POLL_NS);
    TRY(targets_read(&session->targets));
    /* A listing can miss a daemon that is being reparented. */
    bool none_remain = !session->targets.remain && (options->pids.count || ending->found_none);
    ending->found_none = !session->targets.remain;
    *is_over = none_remain || (command->has_exited && children_are_done(session, ending, now));
    return NULL;
}
