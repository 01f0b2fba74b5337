/* The calling thread's part of a recording: it unwinds what the sampling thread sends. */
#include "perf/events.h"
#include "procfs.h"
#include "session.h"

#include "libsample/base/random.h"
#include "libsample/base/text.h"

#include <errno.h>
#include <malloc.h>
#include <sys/wait.h>

#define CHECKPOINT_INTERVAL_NS (8 * NS_PER_S)
#define PROGRESS_INTERVAL_NS (250 * NS_PER_MS)
#define GRACE_NS (2 * NS_PER_S)

static sigset_t stop_signals(void)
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

void record_prepare_process(struct inheritance *inheritance)
{
    /* What one batch of events has freed should serve the next, not go back to the kernel. */
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    sigset_t signals = stop_signals();
    sigaddset(&signals, SIGCHLD);
    /* A failed write is reported, and must not end the recording. */
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &signals, &inheritance->blocked);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inheritance->on_child);
    getrlimit(RLIMIT_NOFILE, &inheritance->open_files);
    setrlimit(RLIMIT_NOFILE,
              &(struct rlimit){inheritance->open_files.rlim_max, inheritance->open_files.rlim_max});
}

static void notify(const struct session *session, const char *message)
{
    const struct record_hooks *hooks = &session->options->hooks;
    if (hooks->notice)
        hooks->notice(hooks->context, message);
}

static sp_error *announce_start(struct session *session)
{
    const struct record_hooks *hooks = &session->options->hooks;
    if (session->fallback_cause) {
        SCOPED_TEXT message = {0};
        text_printf(&message,
                    "%s; using ptrace instead, which is slower, shows no kernel frames, and can "
                    "shorten a large sendmsg, readv, sendfile or splice",
                    sp_error_message(session->fallback_cause));
        notify(session, text_string(&message));
    }
    return hooks->started ? hooks->started(hooks->context) : NULL;
}

struct schedule {
    bool has_started, told_of_children, takes_changes;
    int64_t checkpoint_ns, progress_ns;
};

static sp_error *attend_to_hooks(struct session *session, struct schedule *due)
{
    const struct record_hooks *hooks = &session->options->hooks;
    if (!session_has(session, SESSION_STARTED))
        return NULL;
    int64_t elapsed = monotonic_ns() - session->start_ns;
    if (!due->has_started)
        TRY(announce_start(session));
    due->has_started = true;
    if (session_has(session, SESSION_LINGERS) && !due->told_of_children) {
        notify(
            session,
            "the command has ended, but its children are still at work; Ctrl-C ends the recording");
        due->told_of_children = true;
    }
    if (hooks->progress && elapsed >= due->progress_ns) {
        hooks->progress(hooks->context, elapsed, trace_totals(session->trace).samples,
                        count_read(&session->engine.counts.lost));
        due->progress_ns = elapsed + PROGRESS_INTERVAL_NS;
    }
    /* Whoever has asked us to stop may not ask so politely next time. */
    if (__atomic_fetch_and(&session->flags, ~(unsigned)SESSION_WANTS_CHECKPOINT, __ATOMIC_ACQ_REL) &
        SESSION_WANTS_CHECKPOINT)
        due->checkpoint_ns = MIN(due->checkpoint_ns, elapsed + PROGRESS_INTERVAL_NS);
    if (!hooks->checkpoint || elapsed < due->checkpoint_ns)
        return NULL;
    due->checkpoint_ns = elapsed + CHECKPOINT_INTERVAL_NS;
    SCOPED_PROFILE *profile = NULL;
    TRY(session_profile(session, due->takes_changes ? EXTENT_CHANGES : EXTENT_SO_FAR, &profile));
    due->takes_changes = hooks->checkpoint(hooks->context, TAKE(profile), !due->takes_changes);
    return NULL;
}

static sp_error *receive(struct session *session)
{
    SCOPED_MEMORY event_vec batch = {0};
    struct schedule due = {.checkpoint_ns = CHECKPOINT_INTERVAL_NS};
    sp_error *error = NULL;
    while (channel_receive(&session->channel, &batch, PROGRESS_INTERVAL_NS)) {
        for (size_t i = 0; !error && i < batch.count; i++)
            error = trace_apply(session->trace, batch.items[i]);
        error = error ? error : attend_to_hooks(session, &due);
        if (error)
            session_raise(session, SESSION_ABANDONED);
    }
    return error || due.has_started || !session_has(session, SESSION_STARTED)
               ? error
               : announce_start(session);
}

static void session_free(struct session *session)
{
    command_close(&session->command);
    trace_release(&session->trace);
    channel_free(&session->channel);
    release_fd(&session->engine.signals);
    release_fd(&session->engine.child_signals);
    free(session->engine.waits.buffer);
    sp_error_free(session->fallback_cause);
}

static sp_error *check_options(struct record_options *options)
{
    const struct event_type *event;
    struct task_status status;
    TRY(event_type_named(options->event, &event));
    options->event = event ? event->name : NULL;
    if (options->wall && (event || options->whole_machine))
        return error_argument("--wall follows one program's time, so it does not go with %s",
                              event ? "-e" : "-a");
    if (options->engine == ENGINE_PTRACE && (event || options->whole_machine))
        return error_argument("%s needs the perf engine", event ? "-e" : "-a");
    if (options->pid && !task_status_read((uint32_t)options->pid, 0, &status))
        return error_argument("there is no process %d", options->pid);
    if (options->pid)
        options->pid = (pid_t)task_status_field((uint32_t)options->pid, "Tgid", 10);
    return NULL;
}

static sp_error *session_open(struct session *session)
{
    const struct record_options *options = session->options;
    struct engine *engine = &session->engine;
    sigset_t signals = stop_signals();
    engine->signals = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    engine->child_signals = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    if (engine->signals < 0 || engine->child_signals < 0)
        return error_system("cannot watch for signals");
    engine->waits = (struct wait_sampler){.channel = &session->channel,
                                          .buffer_size = options->stack_size ? options->stack_size
                                                                             : MAX_STACK_COPY};
    TRY(allocate(engine->waits.buffer, engine->waits.buffer_size));
    struct trace_options trace = {.paths = options->paths,
                                  .arch = arch_host(),
                                  .live = true,
                                  .wall_metric = options->wall ? WALL_METRIC : 0};
    TRY(trace_new(&trace, &session->trace));
    if (!options->command)
        return NULL;
    siginfo_t unused;
    usage_read(options, waitid(P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT) == 0,
               &session->usage_at_start);
    TRY(command_fork(&session->command, options));
    trace_offer_binary(session->trace, command_open_binary(options->command[0]));
    return NULL;
}

/* The sampling thread alone decides when the terminal may stop us: see job_control_signals(). */
static sp_error *run_threads(struct session *session)
{
    sigset_t stops = job_control_signals(), before;
    pthread_sigmask(SIG_BLOCK, &stops, &before);
    pthread_t thread;
    errno = pthread_create(&thread, NULL, session_sample, session);
    sp_error *error = errno ? error_system("cannot start a thread") : NULL;
    if (!error) {
        error = receive(session);
        pthread_join(thread, NULL);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error_first(TAKE(session->error), error);
}

static void end_command(struct command *command)
{
    kill(command->pid, SIGTERM);
    for (int64_t deadline = monotonic_ns() + GRACE_NS;
         !command->has_exited && monotonic_ns() < deadline; command_reap(command))
        usleep(1000);
}

sp_error *record(const struct record_options *given, struct recording *recording)
{
    struct record_options options = *given;
    *recording = (struct recording){0};
    TRY(check_options(&options));
    SCOPED(session_free)
    struct session session = {.options = &options,
                              .run = run_name_from(random_from_system().state),
                              .command = NO_COMMAND};
    session.engine = (struct engine){.options = &options,
                                     .command = &session.command,
                                     .channel = &session.channel,
                                     .signals = -1,
                                     .child_signals = -1};
    channel_init(&session.channel);
    TRY(session_open(&session));
    TRY(run_threads(&session));
    struct command *command = &session.command;
    recording->exit_status = command->exit_status;
    errno = command->start_error;
    if (command->start_error)
        return errno == ENOENT && !strchr(command->name, '/')
                   ? error_argument("%s: command not found", command->name)
                   : error_system("cannot run %s", command->name);
    if (session.timed_out && command->pid && !command->has_exited)
        end_command(command);
    recording->interrupted = session.interrupted;
    recording->timed_out = session.timed_out;
    recording->is_left_running = session.timed_out && command->pid && !command->has_exited;
    recording->samples = trace_totals(session.trace).samples;
    recording->elapsed_ns = session.end_ns - session.start_ns;
    recording->user_ns = session_used(&session).user_ns;
    recording->system_ns = session_used(&session).system_ns;
    return session_profile(&session, EXTENT_FINAL, &recording->profile);
}
