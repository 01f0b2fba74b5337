#include "supervisor.h"

#include "ending.h"

#include "libsample/record/calls/source.h"
#include "libsample/record/clock.h"
#include "libsample/record/crashes.h"
#include "libsample/record/heap/protocol.h"
#include "libsample/record/kernel_workers.h"
#include "libsample/record/offcpu/source.h"
#include "libsample/record/os/job_control.h"
#include "libsample/record/os/procfs.h"
#include "libsample/record/perf/source.h"
#include "libsample/record/ptrace/follower.h"
#include "libsample/record/ptrace/kernel_time.h"
#include "libsample/record/resident_sizes.h"
#include "libsample/record/syscalls/kernel_samples.h"
#include "libsample/record/task_table.h"

#include <sys/signalfd.h>

/* The interval between checks doubles, so short runs get several and long ones are cheap. */
#define MIN_CHECK_NS NS_PER_MS
#define MAX_CHECK_NS (50 * NS_PER_MS)
/* A continuous recording checks less often, if its samples are rare too. */
enum { PERIODS_PER_CHECK = 32 };
#define MIN_READ_INTERVAL_NS (4 * NS_PER_MS) /* limits the reads that thread exits trigger */

extern const struct source_kind ptrace_source, heap_source;

struct supervisor {
    struct session *session;
    struct recorder *recorder;
    VEC(struct source) sources;
    struct task_table task_table;
    struct ending ending;
    int child_signals;
    size_t signal_slot, child_slot;
    int64_t check_interval_ns, checked_at_ns, runnable_ns;
    int64_t interval_end_ns;  /* end of this interval, if another follows */
    struct end_event counted; /* totals at the end of the last interval */
    int64_t hidden_ns;        /* posted so far as privileged time */
    bool child_signalled;     /* in this round */
    bool saw_exit;            /* since read_at_ns */
    int64_t read_at_ns, quota_read_at_ns;
    size_t lasting_notes; /* those from the start, which hold for every interval */
};

/* Calls an optional function of every source, in order. The arguments may name `source`. */
#define TRY_SOURCES(supervisor, function, ...) \
    vec_each (source, &(supervisor)->sources)  \
    TRY(source->kind->function ? source->kind->function(__VA_ARGS__) : NULL)

static void drop_sources(struct supervisor *supervisor)
{
    while (supervisor->sources.count) {
        struct source *source = &supervisor->sources.items[--supervisor->sources.count];
        if (source->kind->free)
            source->kind->free(source);
        free(source->state);
    }
}

static void supervisor_free(struct supervisor *supervisor)
{
    drop_sources(supervisor);
    vec_free(&supervisor->sources);
    task_table_free(&supervisor->task_table);
    release_fd(&supervisor->ending.signals);
    release_fd(&supervisor->child_signals);
}

static sp_error *add_source(struct supervisor *supervisor, const struct source_kind *kind,
                            bool *denied)
{
    struct source source = {.kind = kind, .recorder = supervisor->recorder};
    TRY(vec_reserve(&supervisor->sources, supervisor->sources.count + 1));
    TRY(allocated(source.state = calloc(1, kind->state_size)));
    TRY(vec_push(&supervisor->sources, source));
    return kind->prepare ? kind->prepare(vec_last(&supervisor->sources), denied) : NULL;
}

static sp_error *choose_sources(struct supervisor *supervisor)
{
    const struct record_options *options = supervisor->recorder->options;
    bool denied = false;
    if (options->engine == ENGINE_PTRACE)
        return add_source(supervisor, &ptrace_source, &denied);
    if (kernel_time_is_wanted(options))
        TRY(add_source(supervisor, &kernel_time_source, &denied));
    if (options->calls)
        TRY(add_source(supervisor, &follower_source, &denied));
    sp_error *error = add_source(supervisor, &perf_source, &denied);
    if (!error && supervisor->recorder->sampling.sees_kernel && !options->whole_machine)
        error = add_source(supervisor, &kernel_samples_source, &denied);
    if (!error && options->wall)
        error = add_source(supervisor, &offcpu_source, &denied);
    if (!error || !denied || options->engine == ENGINE_PERF || options->whole_machine ||
        options->event)
        return error;
    drop_sources(supervisor);
    supervisor->recorder->notes.count = 0;
    supervisor->session->fallback_cause = error;
    return add_source(supervisor, &ptrace_source, &denied);
}

static sp_error *start_sources(struct supervisor *supervisor)
{
    struct recorder *recorder = supervisor->recorder;
    const struct record_options *options = recorder->options;
    TRY(choose_sources(supervisor));
    if (!procfs_matches_namespace())
        TRY(recorder_note(recorder, "foreign-proc",
                          "/proc is from another pid namespace, so waits and other data read there "
                          "are unreliable; mount a new one"));
    if (kernel_workers_are_unsampled(recorder))
        TRY(add_source(supervisor, &kernel_workers_source, &(bool){false}));
    if (!options->whole_machine)
        TRY(add_source(supervisor, &crashes_source, &(bool){false}));
    TRY(add_source(supervisor, &resident_sizes_source, &(bool){false}));
    if (options->calls)
        TRY(add_source(supervisor, &calls_source, &(bool){false}));
    if (options->heap)
        TRY(add_source(supervisor, &heap_source, &(bool){false}));
    struct invocation invocation = {options->command, options->silence_command,
                                    options->inheritance};
    if (options->command)
        TRY(command_fork(recorder->command, &invocation, &recorder->command_environment));
    TRY_SOURCES(supervisor, start, source);
    if (options->wall) {
        TRY(trace_enable_critical_path(recorder->trace, recorder_follows_command(recorder)));
        TRY(trace_count_waits(recorder->trace));
    }
    return options->heap ? trace_enable_heap(recorder->trace, HEAP_LIBRARY) : NULL;
}

static sp_error *watch_signals(struct supervisor *supervisor)
{
    sigset_t signals = stop_signals();
    job_control_add_signals(&signals);
    supervisor->ending.signals = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    supervisor->child_signals = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    if (supervisor->ending.signals < 0 || supervisor->child_signals < 0)
        return error_system("cannot watch for signals");
    TRY(recorder_watch(supervisor->recorder, supervisor->ending.signals, &supervisor->signal_slot));
    return recorder_watch(supervisor->recorder, supervisor->child_signals, &supervisor->child_slot);
}

static void read_quota(struct session *session)
{
    const id_vec *pids = &session->options->pids;
    quota_read(&session->quota, pids->count ? pids->items[0] : (uint32_t)session->command.pid);
}

static sp_error *start(struct supervisor *supervisor)
{
    struct session *session = supervisor->session;
    TRY(watch_signals(supervisor));
    sp_error *error = start_sources(supervisor);
    if (error && session->fallback_cause && sp_error_kind_of(error) != SP_ERROR_ARGUMENT)
        return error_context(error, "cannot record: %s", sp_error_message(session->fallback_cause));
    TRY(error);
    /* After the fork, so that the command does not inherit the priority. */
    wake_promptly();
    targets_start(&session->targets);
    supervisor->lasting_notes = session->recorder.notes.count;
    session->start_unix_ns = realtime_ns();
    supervisor->checked_at_ns = session->start_ns = monotonic_ns();
    const struct record_options *options = session->options;
    int64_t first_interval_ns = options->delay_ns ? options->delay_ns : options->every_ns;
    supervisor->interval_end_ns =
        first_interval_ns ? session->start_ns + first_interval_ns : INT64_MAX;
    read_quota(session);
    command_release(&session->command);
    return NULL;
}

/* Collection has already posted everything that an event before `until` depends on. */
static sp_error *dispatch_events(struct supervisor *supervisor, int64_t until)
{
    struct channel *channel = &supervisor->session->channel;
    for (;;) {
        SCOPED_MEMORY struct event *event =
            event_queue_pop(&supervisor->recorder->queue, (uint64_t)until);
        if (!event)
            return channel_release(channel, until);
        TRY_SOURCES(supervisor, resolve, source, event);
        if (event->kind == EVENT_NONE)
            continue;
        supervisor->saw_exit |=
            event->kind == EVENT_EXIT && ids_contain(&supervisor->recorder->processes, event->pid);
        if (event->kind == EVENT_FORK)
            TRY(command_add_task(supervisor->recorder->command, event->tid));
        TRY(task_table_observe(&supervisor->task_table, event, channel));
        TRY_SOURCES(supervisor, observe, source, event);
        TRY(channel_send_owned(channel, TAKE(event)));
    }
}

static void sleep_until_needed(struct supervisor *supervisor, int64_t deadline)
{
    struct recorder *recorder = supervisor->recorder;
    int64_t now = monotonic_ns();
    vec_each (source, &supervisor->sources) {
        int64_t own = source->kind->deadline ? source->kind->deadline(source, now) : deadline;
        deadline = MIN(deadline, own);
    }
    struct timespec timeout = timespec_of(MAX(deadline - now, 0));
    /* Any signal to this process wakes whoever polls a signalfd. Those come first in `watched`. */
    size_t deferred = recorder->has_frequent_signals ? supervisor->child_slot + 1 : 0;
    ppoll(recorder->watched.items + deferred, recorder->watched.count - deferred, &timeout, NULL);
    if (deferred)
        poll(recorder->watched.items, deferred, 0);
    struct signalfd_siginfo signal;
    supervisor->child_signalled = recorder->watched.items[supervisor->child_slot].revents &&
                                  read(supervisor->child_signals, &signal, sizeof signal) > 0;
}

/* An attached process's usage vanishes when it exits; thread exits are the only advance notice. */
static sp_error *read_usage_before_exit(struct supervisor *supervisor, int64_t now)
{
    if (!supervisor->saw_exit || !supervisor->session->options->pids.count ||
        now < supervisor->read_at_ns + MIN_READ_INTERVAL_NS)
        return NULL;
    supervisor->saw_exit = false;
    supervisor->read_at_ns = now;
    return targets_read(&supervisor->session->targets);
}

static sp_error *run_round(struct supervisor *supervisor, int64_t now)
{
    supervisor->recorder->complete_until = now;
    TRY_SOURCES(supervisor, collect, source, now);
    TRY(dispatch_events(supervisor, supervisor->recorder->complete_until));
    TRY_SOURCES(supervisor, act, source, now);
    TRY(read_usage_before_exit(supervisor, now));
    if (supervisor->task_table.open_gaps) {
        SCOPED_MEMORY id_vec present = {0};
        TRY(targets_list(&supervisor->session->targets, &present));
        TRY(task_table_refresh(&supervisor->task_table, &present));
    }
    if (supervisor->child_signalled) {
        TRY(task_table_poll_hidden(&supervisor->task_table));
        command_reap(supervisor->recorder->command);
        job_control_follow_stop(supervisor->recorder->command);
    }
    return NULL;
}

static sp_error *check(struct supervisor *supervisor, int64_t now, bool *is_over)
{
    struct session *session = supervisor->session;
    struct command *command = &session->command;
    const struct record_options *options = session->options;
    if (!options->wall && !options->whole_machine && !options->every_ns &&
        task_table_has_runnable(&supervisor->task_table, now - supervisor->checked_at_ns))
        supervisor->runnable_ns += now - supervisor->checked_at_ns;
    supervisor->checked_at_ns = now;
    if (now >= supervisor->quota_read_at_ns + least_poll_interval(options)) {
        read_quota(session);
        supervisor->quota_read_at_ns = now;
    }
    int64_t relaxed_ns =
        MIN(least_poll_interval(options), PERIODS_PER_CHECK * NS_PER_S / options->rate);
    supervisor->check_interval_ns =
        MIN(2 * supervisor->check_interval_ns, MAX(MAX_CHECK_NS, relaxed_ns));
    TRY(task_table_poll_hidden(&supervisor->task_table));
    TRY(recorder_post(supervisor->recorder, &(struct event){.kind = EVENT_CLOCK}));
    TRY(ending_check(&supervisor->ending, session, is_over));
    if (*is_over)
        session_clear(session, SESSION_WANTS_CHECKPOINT);
    command_check_start(command);
    if ((!command->has_started && command->pid) || session_has(session, SESSION_STARTED))
        return NULL;
    session_set(session, SESSION_STARTED);
    return channel_flush(&session->channel, true);
}

/* An unprivileged counter omits the page faults that occur inside system calls. */
static int64_t faults_in_kernel(const struct recorder *recorder, struct usage used)
{
    const struct sampling *sampling = &recorder->sampling;
    int64_t faults = (sampling->counts_minor_faults ? used.minor_faults : 0) +
                     (sampling->counts_major_faults ? used.major_faults : 0);
    return sampling->sees_kernel ? 0 : MAX(faults - recorder->counted, 0);
}

/* Totals since the start of the recording. */
static struct end_event count_so_far(const struct session *session)
{
    const struct recorder *recorder = &session->recorder;
    struct usage used = session->targets.used;
    struct sampled_total sampled = targets_total(&session->targets);
    int64_t kernel_events = faults_in_kernel(recorder, used),
            total = sampled.amount + kernel_events;
    bool has_thread_clocks = recorder->sampling.counts_by_clock && recorder->sampling.period_ns &&
                             !session->options->whole_machine;
    return (struct end_event){total,
                              used.user_ns,
                              used.system_ns,
                              MAX(total - sampled.stolen_ns - usage_total(used), 0),
                              .unclocked_ns = has_thread_clocks ? total - recorder->counted : 0,
                              .kernel_events = kernel_events,
                              .stolen_ns = sampled.stolen_ns,
                              .throttled_ns = session->quota.throttled_ns};
}

static sp_error *post_end(struct supervisor *supervisor, bool goes_on)
{
    struct recorder *recorder = supervisor->recorder;
    struct event end = {.kind = EVENT_END, .time = (uint64_t)monotonic_ns()},
                 hidden = {.kind = EVENT_UNSAMPLED,
                           .time = end.time,
                           .unsampled.cause = UNSAMPLED_PRIVILEGED};
    TRY(targets_read(&supervisor->session->targets));
    read_quota(supervisor->session);
    struct end_event now = count_so_far(supervisor->session), then = supervisor->counted;
    end.end = (struct end_event){now.total - then.total,
                                 MAX(now.user_ns - then.user_ns, 0),
                                 MAX(now.system_ns - then.system_ns, 0),
                                 MAX(now.unsplit_ns - then.unsplit_ns, 0),
                                 now.unclocked_ns - then.unclocked_ns,
                                 !recorder->sampling.sees_kernel && recorder->sampling.period_ns,
                                 goes_on,
                                 MAX(now.kernel_events - then.kernel_events, 0),
                                 MAX(now.stolen_ns - then.stolen_ns, 0),
                                 now.throttled_ns - then.throttled_ns};
    supervisor->counted = now;
    hidden.unsampled.amount = now.total - now.kernel_events - recorder->counted -
                              supervisor->task_table.hidden_cpu_ns - supervisor->hidden_ns;
    supervisor->hidden_ns += hidden.unsampled.amount;
    if (supervisor->task_table.has_hidden)
        TRY(recorder_post(recorder, &hidden));
    return recorder_post(recorder, &end);
}

/* The receiving thread writes the interval, and may not read the notes itself. */
static sp_error *hand_over_notes(struct supervisor *supervisor)
{
    struct recorder *recorder = supervisor->recorder;
    vec_each (note, &recorder->notes)
        TRY(recorder_post_note(recorder, note->code, note->message, false));
    recorder->notes.count = supervisor->lasting_notes;
    return NULL;
}

static sp_error *end_interval(struct supervisor *supervisor, int64_t now)
{
    const struct session *session = supervisor->session;
    int64_t every = session->options->every_ns;
    bool was_delay = supervisor->interval_end_ns == session->start_ns + session->options->delay_ns;
    supervisor->interval_end_ns =
        every ? now + every - (now - supervisor->interval_end_ns) % every : INT64_MAX;
    TRY_SOURCES(supervisor, count, source);
    if (!was_delay)
        TRY(hand_over_notes(supervisor));
    TRY(post_end(supervisor, true));
    TRY(run_round(supervisor, monotonic_ns()));
    return channel_flush(&supervisor->session->channel, true);
}

static sp_error *serve(struct supervisor *supervisor)
{
    struct session *session = supervisor->session;
    const struct command *command = &session->command;
    int64_t duration = session->options->duration_ns;
    for (bool is_over = false; !is_over;) {
        bool had_exited = command->has_exited, had_children = command->children_remain;
        int64_t next_check =
            MIN(supervisor->checked_at_ns + supervisor->check_interval_ns,
                duration ? session->start_ns + session->options->delay_ns + duration : INT64_MAX);
        sleep_until_needed(supervisor, MIN(next_check, supervisor->interval_end_ns));
        int64_t now = monotonic_ns();
        TRY(run_round(supervisor, now));
        /* A wake-up costs more than a check, so check early if already awake. */
        int64_t leeway = supervisor->recorder->sampling.wakes_with_program
                             ? 0
                             : supervisor->check_interval_ns / 2;
        if (now >= next_check - leeway || command->has_exited != had_exited ||
            command->children_remain != had_children ||
            supervisor->recorder->watched.items[supervisor->signal_slot].revents)
            TRY(check(supervisor, now, &is_over));
        if (!is_over && now >= supervisor->interval_end_ns)
            TRY(end_interval(supervisor, now));
        TRY(channel_flush(&session->channel, false));
    }
    return NULL;
}

static sp_error *finish(struct supervisor *supervisor)
{
    struct session *session = supervisor->session;
    session->end_ns = monotonic_ns();
    session->runnable_share =
        (double)supervisor->runnable_ns / (double)(session->end_ns - session->start_ns);
    TRY_SOURCES(supervisor, stop, source);
    TRY(task_table_poll_hidden(&supervisor->task_table));
    TRY(post_end(supervisor, false));
    TRY(dispatch_events(supervisor, INT64_MAX));
    TRY_SOURCES(supervisor, conclude, source);
    const struct text *unread = &session->recorder.pythons.problem;
    if (unread->chars.count)
        TRY(recorder_note(&session->recorder, "python-build", "Python's frames were not read: %s",
                          text_string(unread)));
    return channel_flush(&session->channel, true);
}

static sp_error *sample(struct session *session)
{
    SCOPED(supervisor_free)
    struct supervisor supervisor = {.session = session,
                                    .recorder = &session->recorder,
                                    .task_table.recorder = &session->recorder,
                                    .ending.signals = -1,
                                    .child_signals = -1,
                                    .check_interval_ns = MIN_CHECK_NS};
    session->recorder.task_table = &supervisor.task_table;
    sp_error *error = start(&supervisor);
    error = error ? error : serve(&supervisor);
    error = error ? error : finish(&supervisor);
    /* Release the receiver first: closing the counters is slow. */
    channel_close(&session->channel);
    session->recorder.task_table = NULL;
    return error;
}

void *supervise(void *context)
{
    struct session *session = context;
    pthread_setname_np(pthread_self(), "sampler");
    session->error = sample(session);
    session_set(session, SESSION_SAMPLING_ENDED);
    return NULL;
}
