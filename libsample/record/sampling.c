/* The sampling thread: picks an engine, runs it, and decides when the recording is over. */
#include "clock.h"
#include "session.h"

#include <sys/wait.h>
#include <time.h>

#define CHECK_INTERVAL_NS (100 * NS_PER_MS)
/* Children that outlive the command are followed until they have been idle this long. */
#define LINGER_NS NS_PER_S
#define IDLE_CPU_NS (10 * NS_PER_MS)

static sp_error *start_ptrace(struct engine *engine)
{
#ifdef __x86_64__
    bool denied;
    /* Faster than this, a thread would do little but stop. */
    enum { MAX_PTRACE_RATE = 4000 };
    struct random random = random_from_system();
    if (engine->options->rate > MAX_PTRACE_RATE)
        engine->period_ns = choose_period(MAX_PTRACE_RATE, &random);
    engine->kind = &ptrace_engine;
    return engine->kind->start(engine, &denied);
#else
    (void)engine;
    return error_argument("the ptrace engine runs on x86-64 only");
#endif
}

static sp_error *start_engine(struct session *session)
{
    const struct record_options *options = session->options;
    struct engine *engine = &session->engine;
    struct random random = random_from_system();
    engine->period_ns = choose_period(options->rate, &random);
    if (options->engine == ENGINE_PTRACE)
        return start_ptrace(engine);
    bool denied = false;
    engine->kind = &perf_engine;
    sp_error *error = engine->kind->start(engine, &denied);
    if (!error || !denied || options->engine == ENGINE_PERF || options->whole_machine ||
        options->event)
        return error;
    engine->kind->free(engine);
    session->fallback_cause = error;
    return error_context(start_ptrace(engine), "cannot record: %s", sp_error_message(error));
}

struct watch {
    int64_t first_request_ns; /* when we were first asked to stop, or 0 */
    int64_t next_check_ns;
    int64_t busy_at_ns, busy_usage_ns;
};

/* True if the recording should end now. */
static bool handle_signals(struct session *session, struct watch *watch)
{
    struct command *command = &session->command;
    struct signalfd_siginfo signal;
    bool ends = false;
    while (read(session->engine.signals, &signal, sizeof signal) > 0) {
        session->interrupted = true;
        /* The terminal signals the command itself, and a program may go on after Ctrl-C. */
        bool from_terminal = signal.ssi_code == SI_KERNEL && signal.ssi_signo != SIGHUP;
        bool is_running = command->pid && !command->has_exited;
        if (is_running && !from_terminal)
            kill(command->pid, (int)signal.ssi_signo);
        /* timeout(1) signals twice at once, to us and to our process group. */
        int64_t now = monotonic_ns();
        bool insists = !from_terminal && watch->first_request_ns &&
                       now - watch->first_request_ns > CHECK_INTERVAL_NS;
        if (!from_terminal && !watch->first_request_ns)
            watch->first_request_ns = now;
        ends |= !is_running || insists;
        if (ends && is_running)
            command->exit_status = 128 + (int)signal.ssi_signo;
        session_raise(session, SESSION_WANTS_CHECKPOINT);
    }
    return ends;
}

static bool children_are_done(struct session *session, struct watch *watch, int64_t now)
{
    if (!watch->busy_at_ns || usage_total(session->usage) - watch->busy_usage_ns > IDLE_CPU_NS) {
        if (watch->busy_at_ns && now - session->end_ns > LINGER_NS)
            session_raise(session, SESSION_LINGERS);
        watch->busy_at_ns = now;
        watch->busy_usage_ns = usage_total(session->usage);
    }
    return now - watch->busy_at_ns > LINGER_NS;
}

static bool is_over(struct session *session, struct watch *watch)
{
    const struct record_options *options = session->options;
    struct command *command = &session->command;
    int64_t now = monotonic_ns();
    if (!command->has_exited)
        session->end_ns = now;
    if (handle_signals(session, watch) || session_has(session, SESSION_ABANDONED))
        return true;
    session->timed_out = options->duration_ns && now - session->start_ns >= options->duration_ns;
    if (session->timed_out)
        return true;
    if (command->has_exited &&
        (!command->children_remain || options->pid || options->whole_machine))
        return true;
    if ((!options->pid && !command->has_exited) || now < watch->next_check_ns)
        return false;
    watch->next_check_ns = now + (options->pid ? CHECK_INTERVAL_NS / 4 : CHECK_INTERVAL_NS);
    return !usage_read(options, true, &session->usage) ||
           (command->has_exited && children_are_done(session, watch, now));
}

static sp_error *sample(struct session *session)
{
    struct engine *engine = &session->engine;
    struct command *command = &session->command;
    TRY(start_engine(session));
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    session->start_unix_ns = now.tv_sec * NS_PER_S + now.tv_nsec;
    session->start_ns = monotonic_ns();
    if (session->options->pid || session->options->whole_machine)
        usage_read(session->options, false, &session->usage_at_start);
    session->usage = session->usage_at_start;
    command_release(command);
    struct watch watch = {0};
    for (bool over = false; !over;) {
        TRY(engine->kind->step(engine));
        over = is_over(session, &watch);
        command_check_start(command);
        bool begins =
            (command->has_started || !command->pid) && !session_has(session, SESSION_STARTED);
        if (begins)
            session_raise(session, SESSION_STARTED);
        if (over)
            __atomic_and_fetch(&session->flags, ~(unsigned)SESSION_WANTS_CHECKPOINT,
                               __ATOMIC_RELEASE);
        TRY(channel_flush(&session->channel, begins));
    }
    session->end_ns = monotonic_ns();
    TRY(engine->kind->stop(engine));
    session->left_children = command->has_exited && command->children_remain;
    usage_read(session->options, command->children_remain, &session->usage);
    return channel_flush(&session->channel, true);
}

void *session_sample(void *context)
{
    struct session *session = context;
    pthread_setname_np(pthread_self(), "sampler");
    session->error = sample(session);
    channel_close(&session->channel);
    if (session->engine.kind)
        session->engine.kind->free(&session->engine);
    return NULL;
}
