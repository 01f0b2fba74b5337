/* The receiving thread: it unwinds the events that the sampling thread sends. */
#include "record.h"

#include "ending.h"
#include "summary.h"
#include "supervisor.h"

#include "libsample/base/random.h"
#include "libsample/base/text.h"
#include "libsample/profile/scoped.h"
#include "libsample/record/os/job_control.h"
#include "libsample/record/os/procfs.h"
#include "libsample/record/perf/events.h"

#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>

#define CHECKPOINT_INTERVAL_NS (8 * NS_PER_S) /* the most that is lost if we are killed */
#define PERF_MAP_BATCH_NS (10 * NS_PER_MS)
#define PROGRESS_INTERVAL_NS (250 * NS_PER_MS)
#define GRACE_NS (2 * NS_PER_S)            /* for the command to exit on SIGTERM */
#define CHILDREN_GRACE_NS (50 * NS_PER_MS) /* for its children, after it has exited */

sigset_t record_signals(void)
{
    sigset_t signals = stop_signals();
    job_control_add_signals(&signals);
    sigaddset(&signals, SIGCHLD);
    return signals;
}

static void notify(const struct session *session, const char *message)
{
    const struct record_hooks *hooks = &session->options->hooks;
    if (hooks->notice)
        hooks->notice(hooks->context, message);
}

/* A continuous recording must be cheap, and so loses no more samples, but more time, at a low rate.
 */
static int64_t checkpoint_interval(const struct session *session)
{
    enum { MAX_FACTOR = 8 };
    const struct record_options *options = session->options;
    int64_t factor = options->every_ns ? DEFAULT_RATE / options->rate : 1;
    return CHECKPOINT_INTERVAL_NS * MIN(MAX(factor, 1), (int64_t)MAX_FACTOR);
}

struct hook_state {
    bool has_started, reported_children, is_incremental;
    int64_t checkpoint_ns, progress_ns;
};

static sp_error *report_start_once(struct session *session, struct hook_state *state)
{
    const struct record_hooks *hooks = &session->options->hooks;
    if (state->has_started)
        return NULL;
    state->has_started = true;
    trace_set_start(session->trace, session->start_ns);
    if (session->fallback_cause) {
        SCOPED_TEXT message = {0};
        text_printf(&message,
                    "%s; using ptrace instead, which is slower and shows no kernel frames",
                    sp_error_message(session->fallback_cause));
        notify(session, text_string(&message));
    }
    return hooks->started ? hooks->started(hooks->context) : NULL;
}

static sp_error *run_due_hooks(struct session *session, struct hook_state *state)
{
    const struct record_hooks *hooks = &session->options->hooks;
    if (!session_has(session, SESSION_STARTED))
        return NULL;
    int64_t elapsed = monotonic_ns() - session->start_ns;
    TRY(report_start_once(session, state));
    if (session_has(session, SESSION_LINGERS) && !state->reported_children) {
        notify(
            session,
            "the command has ended, but its children are still running; Ctrl-C ends the recording");
        state->reported_children = true;
    }
    if (hooks->progress && elapsed >= state->progress_ns) {
        struct trace_totals totals = trace_totals(session->trace);
        hooks->progress(hooks->context, elapsed, totals.samples, totals.lost);
        state->progress_ns = elapsed + PROGRESS_INTERVAL_NS;
    }
    /* A request to stop may be followed by SIGKILL, so checkpoint soon. */
    if (session_clear(session, SESSION_WANTS_CHECKPOINT))
        state->checkpoint_ns = MIN(state->checkpoint_ns, elapsed + PROGRESS_INTERVAL_NS);
    bool is_delayed = session->interval.is_first && session->options->delay_ns;
    if (!hooks->checkpoint || is_delayed || elapsed < state->checkpoint_ns)
        return NULL;
    state->checkpoint_ns = elapsed + checkpoint_interval(session);
    SCOPED_PROFILE *profile = NULL;
    TRY(session_profile(session, state->is_incremental ? EXTENT_CHANGES : EXTENT_SO_FAR, &profile));
    state->is_incremental =
        hooks->checkpoint(hooks->context, TAKE(profile), !state->is_incremental) &&
        !session->options->heap && !session->options->calls;
    return NULL;
}

/* The events' clock stands still in a suspend, and ignores the setting of the date. Smaller
 * differences are only the time between the two readings, and would open gaps between intervals. */
static int64_t find_clock_step(const struct session *session)
{
    int64_t step_ns = realtime_ns() - session->start_unix_ns - (monotonic_ns() - session->start_ns);
    return llabs(step_ns - session->interval.clock_step_ns) > NS_PER_S
               ? step_ns
               : session->interval.clock_step_ns;
}

static sp_error *end_interval(struct session *session, const struct event *end,
                              struct hook_state *state)
{
    const struct record_options *options = session->options;
    struct interval *interval = &session->interval;
    interval->end_ns = (int64_t)end->time;
    interval->used = (struct usage){.user_ns = end->end.user_ns, .system_ns = end->end.system_ns};
    interval->throttled_ns = end->end.throttled_ns;
    if (!end->end.continues)
        return NULL;
    TRY(report_start_once(session, state));
    if (options->hooks.interval && (!interval->is_first || !options->delay_ns)) {
        SCOPED_PROFILE *profile = NULL;
        TRY(session_profile(session, EXTENT_INTERVAL, &profile));
        TRY(options->hooks.interval(options->hooks.context, TAKE(profile)));
    }
    state->is_incremental = false;
    state->checkpoint_ns = interval->end_ns - session->start_ns + checkpoint_interval(session);
    text_free(&interval->notes);
    *interval = (struct interval){interval->end_ns, .clock_step_ns = find_clock_step(session)};
    trace_set_start(session->trace, interval->start_ns);
    return trace_reset(session->trace);
}

static sp_error *apply_event(struct session *session, const struct event *event,
                             struct hook_state *state)
{
    const struct record_hooks *hooks = &session->options->hooks;
    if (event->kind == EVENT_WARNING && !event->warning.is_alert)
        text_add_bytes(&session->interval.notes, event->text.data, event->text.size);
    else if (event->kind == EVENT_WARNING && hooks->alert)
        hooks->alert(hooks->context, warning_event_code(event), warning_event_message(event));
    TRY(trace_apply(session->trace, event));
    return event->kind == EVENT_END ? end_interval(session, event, state) : NULL;
}

/* Reading it costs the program a few percent, so a rare truncation is accepted. */
static void request_red_zone(struct session *session)
{
    enum { MIN_SAMPLES = 4, MIN_PERCENT = 2 };
    struct trace_totals totals = trace_totals(session->trace);
    if (totals.cut_at_red_zone >= MAX(MIN_SAMPLES, totals.samples * MIN_PERCENT / 100))
        __atomic_store_n(&session->channel.wants_red_zone, true, __ATOMIC_RELAXED);
}

/* Code that is replaced within one batch may get the name of its successor. */
static void request_small_batches(struct session *session)
{
    if (trace_totals(session->trace).follows_perf_map)
        __atomic_store_n(&session->channel.batch_ns,
                         MAX(PERF_MAP_BATCH_NS, least_poll_interval(session->options)),
                         __ATOMIC_RELAXED);
}

static sp_error *receive(struct session *session)
{
    SCOPED_MEMORY event_vec batch = {0};
    struct hook_state state = {.checkpoint_ns = checkpoint_interval(session)};
    int64_t timeout_ns = MAX(PROGRESS_INTERVAL_NS, 2 * least_poll_interval(session->options));
    sp_error *error = NULL;
    while (channel_receive(&session->channel, &batch, timeout_ns)) {
        for (size_t i = 0; !error && i < batch.count; i++)
            error = apply_event(session, batch.items[i], &state);
        request_red_zone(session);
        request_small_batches(session);
        error = error ? error : run_due_hooks(session, &state);
        if (error)
            session_set(session, SESSION_ABANDONED);
    }
    return error || !session_has(session, SESSION_STARTED) ? error
                                                           : report_start_once(session, &state);
}

static void session_free(struct session *session)
{
    if (session->options->before_free)
        session->options->before_free();
    text_free(&session->interval.notes);
    command_close(&session->command);
    trace_release(&session->trace);
    channel_free(&session->channel);
    targets_free(&session->targets);
    recorder_free(&session->recorder);
    sp_error_free(session->fallback_cause);
}

/* "2027-01-31T14:05:00Z@host/1f3a09c2", which every tool and pprof can show as it is. */
static struct run_name name_run(void)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";
    struct run_name name;
    char date[24], host[HOST_NAME_MAX + 1] = "";
    strftime(date, sizeof date, "%FT%TZ", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    gethostname(host, sizeof host - 1);
    host[strspn(host, plain)] = '\0';
    snprintf(name.text, sizeof name.text, "%.20s@%.63s/%08x", date, host,
             (uint32_t)random_from_system().state);
    return name;
}

/* A thread id selects its process. */
static sp_error *find_processes(const id_vec *given, id_vec *pids)
{
    vec_each (id, given) {
        uint32_t pid = (uint32_t)task_status_field(*id, "Tgid", 10);
        if (!pid)
            return error_argument("there is no process %u", *id);
        if (!ids_contain(pids, pid))
            TRY(vec_push(pids, pid));
    }
    return NULL;
}

static sp_error *session_open(struct session *session)
{
    const struct record_options *options = session->options;
    session->paths = *options->paths;
    session->paths.downloads = (struct download_watcher){session, ending_allows_download};
    TRY(trace_new(
        &(struct origin){
            .host = system_host(), .paths = &session->paths, .arch = arch_host(), .live = true},
        &session->trace));
    session->recorder = (struct recorder){.options = options,
                                          .pid = (uint32_t)getpid(),
                                          .trace = session->trace,
                                          .command = &session->command,
                                          .channel = &session->channel};
    session->targets.recorder = &session->recorder;
    if (options->command)
        trace_offer_binary(session->trace, command_open_binary(options->command[0]));
    return targets_find(&session->targets);
}

static sp_error *run_threads(struct session *session)
{
    pthread_t thread;
    int nice = getpriority(PRIO_PROCESS, (id_t)gettid());
    errno = pthread_create(&thread, NULL, supervise, session);
    if (errno)
        return error_system("cannot start a thread");
    sp_error *error = receive(session);
    pthread_join(thread, NULL);
    /* The sampling thread may have shared its priority, which the next command would inherit. */
    setpriority(PRIO_PROCESS, (id_t)gettid(), nice);
    return error_first(TAKE(session->error), error);
}

static void end_command(struct command *command)
{
    kill(command->pid, SIGTERM);
    int64_t deadline = monotonic_ns() + GRACE_NS;
    for (; command->children_remain && monotonic_ns() < deadline; command_reap(command)) {
        if (command->has_exited)
            deadline = MIN(deadline, monotonic_ns() + CHILDREN_GRACE_NS);
        usleep(1000);
    }
}

sp_error *record_check_event(const char *name, bool *is_event)
{
    const struct event_type *event;
    TRY(event_type_named(name, &event));
    *is_event = event != NULL;
    return NULL;
}

sp_error *record(const struct record_options *given, struct recording *recording)
{
    struct record_options options = *given;
    const struct event_type *event;
    SCOPED_MEMORY id_vec pids = {0};
    *recording = (struct recording){0};
    TRY(event_type_named(options.event, &event));
    TRY(find_processes(&given->pids, &pids));
    options.event = event ? event->name : NULL;
    options.pids = pids;
    SCOPED(session_free)
    struct session session = {
        .options = &options, .run = name_run(), .interval.is_first = true, .command = NO_COMMAND};
    channel_init(&session.channel);
    session.channel.batch_ns = MAX(session.channel.batch_ns, least_poll_interval(&options));
    TRY(session_open(&session));
    TRY(run_threads(&session));
    struct command *command = &session.command;
    recording->pid = (uint32_t)command->pid;
    recording->exit_status = command->exit_status;
    errno = command->start_error;
    if (command->start_error)
        return errno == ENOENT && !strchr(command->name, '/')
                   ? error_argument("%s: command not found", command->name)
                   : error_system("cannot run %s", command->name);
    if (session.stop.timed_out && command->pid && !command->has_exited)
        end_command(command);
    TRY(targets_warn_of_unrecorded(&session.targets));
    recording->signal = command->signal;
    recording->died_of_ctrl_c = command->signal == SIGINT && session.stop.saw_ctrl_c;
    recording->timed_out = session.stop.timed_out;
    recording->is_left_running = session.stop.timed_out && command->pid && !command->has_exited;
    session.interval.end_ns = session.end_ns;
    TRY(session_profile(&session, EXTENT_FINAL, &recording->profile));
    recording->interrupted =
        session.stop.interrupted || session_has(&session, SESSION_SKIPS_DOWNLOADS);
    struct usage used = session_used(&session);
    recording->samples = trace_totals(session.trace).samples;
    recording->elapsed_ns = MAX(session.end_ns - session.interval.start_ns, 0);
    recording->user_ns = used.user_ns;
    recording->system_ns = used.system_ns;
    return TAKE(session.recorder.failure);
}
