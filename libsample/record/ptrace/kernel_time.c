#include "kernel_time.h"

#include "connection.h"

#include "libsample/record/os/procfs.h"
#include "libsample/record/perf/access.h"
#include "libsample/record/task_table.h"

#include <math.h>
#include <signal.h>

/* Kernel time is notable from this share of a process's CPU time, which keeps [kernel] under 5%. */
#define NOTABLE_SHARE 0.03
/* Less would give a few samples at most, and most programs use this much to start. */
#define NOTABLE_NS (8 * NS_PER_MS)
/* The kernel's own split of CPU time is sampled at its ticks, and rounded. */
#define SYSTEM_TIME_ERROR_NS (20 * NS_PER_MS)
/* A traced process is judged after samples of this much time. A long call's come at its end. */
#define REVIEW_NS (200 * NS_PER_MS)
/* A process that is nearly due is checked this often; any other only in rounds that run anyway. */
#define EAGER_CHECK_NS (2 * NS_PER_MS)
#define CHECK_NS (10 * NS_PER_MS)
enum { CHECKS_PER_ROUND = 32 };
/* Each stop slows the program. So after this many samples, the next episode takes half as many. */
enum { SAMPLES_PER_HALVING = 600, MAX_HALVINGS = 2 };

enum phase { RESTING, TRACING, LEAVING };

struct metered {
    uint32_t pid;
    enum { UNTRACED, TRACED, REFUSED } state;
    bool has_forked, is_worth_tracing;
    int64_t start_ns, cpu_ns; /* its CPU clock when it was first seen, and last read */
    int64_t explained_ns;     /* by perf's samples, or as part of an episode */
    int64_t user_sampled_ns, kernel_sampled_ns; /* since the last review */
};

/* The samples at one string instruction, which the tracer cannot tell from page faults. */
struct string_instruction {
    int64_t by_tracer, by_perf, accepted;
};

struct kernel_time {
    struct connection tracer;
    enum phase phase;
    KEYED(struct metered) processes;
    KEYED(struct string_instruction) strings; /* by address */
    size_t next_to_check;
    int64_t checked_at;
    bool is_eager;
    bool must_leave;     /* the tracer has refused a process, which it may still hold */
    int64_t samples;     /* in the kernel or in waits, so far */
    int halvings;        /* of the rate, in this episode */
    int64_t unposted_ns; /* kernel time of the traced processes */
};

bool kernel_time_is_wanted(const struct record_options *options)
{
    return options->engine == ENGINE_AUTO && !options->leaves_kernel_time && !options->event &&
           !options->whole_machine && !options->heap && !options->calls &&
           options->rate <= MAX_PTRACE_RATE && perf_sees_only_user_space() &&
           access("/proc/self/schedstat", R_OK) == 0;
}

/* Only what the tracer finds there beyond perf's samples, and their error, is in page faults. */
static sp_error *is_in_kernel(struct kernel_time *self, const struct event *sample, bool *result)
{
    struct string_instruction *at;
    *result = !sample->sample.may_be_in_user_space;
    if (*result)
        return NULL;
    TRY(keyed_find_or_add(&self->strings, sample->capture.ip, at, (struct string_instruction){0}));
    *result =
        (double)(++at->by_tracer - at->by_perf - at->accepted) > 1 + 2 * sqrt((double)at->by_perf);
    at->accepted += *result;
    return NULL;
}

static sp_error *handle_event(struct source *source, const struct event *event)
{
    struct kernel_time *self = source->state;
    struct channel *channel = source->recorder->channel;
    struct metered *process = keyed_find(&self->processes, event->pid);
    if (event->kind == EVENT_TIMES)
        self->unposted_ns += event->times.on_cpu_ns;
    if (event->kind == EVENT_UNSAMPLED && process) {
        process->state = REFUSED;
        self->must_leave = self->is_eager = true;
    }
    self->samples += event->kind == EVENT_OFFCPU_SAMPLE;
    if (event->kind == EVENT_STOPPED || event->kind == EVENT_OFFCPU_SAMPLE)
        return channel_send(channel, event);
    if (event->kind != EVENT_SAMPLE)
        return NULL;
    bool is_wanted;
    TRY(is_in_kernel(self, event, &is_wanted));
    if (!is_wanted)
        return NULL;
    self->samples += event->sample.count;
    if (process && event->sample.count)
        process->kernel_sampled_ns += event->sample.weight;
    struct event sample = *event, limit = {EVENT_KERNEL_TIME, .time = event->time,
                                           .unsampled.amount = self->unposted_ns};
    self->unposted_ns = 0;
    sample.sample.is_from_tracer = true;
    TRY(channel_send(channel, &limit));
    return channel_send(channel, &sample);
}

static sp_error *prepare(struct source *source, bool *denied)
{
    struct kernel_time *self = source->state;
    (void)denied;
    return connection_open(&self->tracer, source, handle_event);
}

static int64_t deadline(struct source *source, int64_t now)
{
    const struct kernel_time *self = source->state;
    (void)now;
    return self->is_eager ? self->checked_at + EAGER_CHECK_NS : INT64_MAX;
}

static sp_error *collect(struct source *source, int64_t now)
{
    struct kernel_time *self = source->state;
    struct recorder *recorder = source->recorder;
    (void)now;
    if (self->phase != RESTING || recorder->watched.items[self->tracer.poll_slot].revents)
        TRY(connection_collect(&self->tracer));
    if (self->tracer.has_closed)
        recorder->traced_processes.count = 0;
    if (self->tracer.has_closed || (self->phase == LEAVING && self->tracer.has_replied))
        self->phase = RESTING;
    channel_await(recorder->channel,
                  self->phase == RESTING ? INT64_MAX : self->tracer.complete_until);
    return NULL;
}

static sp_error *observe(struct source *source, const struct event *event)
{
    struct kernel_time *self = source->state;
    struct metered *process = keyed_find(&self->processes, event->pid);
    bool is_exec = event->kind == EVENT_NAME && event->name.is_exec;
    self->is_eager |= is_exec;
    if (event->kind == EVENT_FORK && event->pid != event->fork.parent_pid) {
        struct metered *parent = keyed_find(&self->processes, event->fork.parent_pid);
        if (parent)
            parent->has_forked = true;
    }
    if (!process &&
        (is_exec || event->kind == EVENT_FORK || event->kind == EVENT_EXISTING_THREAD)) {
        struct metered added = {.pid = event->pid};
        if (event->kind == EVENT_EXISTING_THREAD)
            process_cpu_time(event->pid, &added.start_ns);
        added.cpu_ns = added.start_ns;
        return keyed_add(&self->processes, event->pid, added);
    }
    if (process && is_exec) /* a new program is judged afresh */
        *process = (struct metered){.pid = process->pid,
                                    .has_forked = process->has_forked,
                                    .start_ns = process->cpu_ns,
                                    .cpu_ns = process->cpu_ns};
    if (process && event->kind == EVENT_EXIT &&
        !keyed_find(&source->recorder->task_table->processes, event->pid))
        keyed_remove(&self->processes, process);
    if (process && process->state != TRACED && event->kind == EVENT_UNSAMPLED &&
        event->unsampled.cause == UNSAMPLED_KERNEL_WORKER)
        process->explained_ns += event->unsampled.amount;
    if (!process || event->kind != EVENT_SAMPLE)
        return NULL;
    struct string_instruction *at = keyed_find(&self->strings, event->capture.ip);
    if (process->state != TRACED) {
        process->explained_ns += event->sample.weight;
        return NULL;
    }
    self->unposted_ns -= event->sample.weight;
    process->user_sampled_ns += event->sample.weight;
    if (at)
        at->by_perf++;
    return NULL;
}

/* The tracer does not see such a process's children exit, whose ignored SIGCHLD could then end a
 * call early (tracer/shared_signals.h). */
static bool has_unguarded_children(const struct recorder *recorder, const struct metered *process)
{
    struct task_status status;
    const struct followed_process *followed =
        keyed_find(&recorder->task_table->processes, process->pid);
    return process->has_forked && followed && followed->thread_count > 1 &&
           task_status_read(process->pid, process->pid, &status) &&
           !(status.caught_signals & SIGNAL_BIT(SIGCHLD));
}

static int halvings_due(const struct kernel_time *self)
{
    return (int)MIN(self->samples / SAMPLES_PER_HALVING, (int64_t)MAX_HALVINGS);
}

static sp_error *trace_process(struct source *source, struct metered *process)
{
    struct kernel_time *self = source->state;
    struct recorder *recorder = source->recorder;
    if (self->phase == RESTING) {
        struct tracer_setup setup = tracer_setup_of(recorder);
        setup.is_beside_perf = true;
        self->halvings = halvings_due(self);
        setup.period_ns <<= self->halvings;
        self->phase = TRACING;
        self->tracer.complete_until = monotonic_ns();
        channel_await(recorder->channel, self->tracer.complete_until);
        TRY(connection_send(&self->tracer, &(char){REQUEST_EPISODE}, 1));
        TRY(connection_send(&self->tracer, &setup, sizeof setup));
    }
    process->state = TRACED;
    process->is_worth_tracing = true;
    process->user_sampled_ns = process->kernel_sampled_ns = 0;
    TRY(connection_send(&self->tracer, &(char){REQUEST_ATTACH}, 1));
    return connection_send(&self->tracer, &process->pid, sizeof process->pid);
}

static sp_error *check_untraced(struct source *source, struct metered *process)
{
    struct kernel_time *self = source->state;
    struct task_status status;
    int64_t used = process->cpu_ns - process->start_ns, unexplained = used - process->explained_ns,
            error = source->recorder->sampling.period_ns,
            notable = MAX(NOTABLE_NS, (int64_t)(NOTABLE_SHARE * (double)used)) + 2 * error;
    /* Short threads go unsampled too, so the kernel must confirm it. */
    if (process->is_worth_tracing)
        notable = INT64_MIN; /* it was traced until the episode ended */
    if (unexplained < notable || self->phase == LEAVING ||
        !task_status_read(process->pid, 0, &status) ||
        status.own.system_ns + SYSTEM_TIME_ERROR_NS < notable)
        return NULL;
    if (!has_unguarded_children(source->recorder, process))
        return trace_process(source, process);
    process->state = REFUSED;
    return recorder_note(source->recorder, "kernel-untraced",
                         "the kernel time of %s was not traced: it has threads, and children whose "
                         "exit could end a call early",
                         status.name);
}

static sp_error *check_process(struct source *source, struct metered *process)
{
    struct kernel_time *self = source->state;
    int64_t before = process->cpu_ns;
    process_cpu_time(process->pid, &process->cpu_ns);
    int64_t since_review = process->user_sampled_ns + process->kernel_sampled_ns;
    if (process->state == UNTRACED && process->cpu_ns > before) {
        self->is_eager |=
            process->cpu_ns - process->start_ns < 4 * NOTABLE_NS || process->is_worth_tracing;
        return check_untraced(source, process);
    }
    if (process->state != TRACED)
        return NULL;
    process->explained_ns += process->cpu_ns - before;
    if (since_review < REVIEW_NS)
        return NULL;
    process->is_worth_tracing =
        (double)process->kernel_sampled_ns >= NOTABLE_SHARE / 2 * (double)since_review;
    process->user_sampled_ns = process->kernel_sampled_ns = 0;
    return NULL;
}

static sp_error *end_episode_if_due(struct source *source)
{
    struct kernel_time *self = source->state;
    bool is_needed = false, is_safe = !self->must_leave;
    self->must_leave = false;
    vec_each (process, &self->processes)
        if (process->state == TRACED) {
            is_needed |= process->is_worth_tracing;
            is_safe &= !has_unguarded_children(source->recorder, process);
        }
    if (is_needed && is_safe && self->halvings == halvings_due(self))
        return NULL;
    vec_each (process, &self->processes)
        process->state = process->state == TRACED ? UNTRACED : process->state;
    self->phase = LEAVING;
    self->is_eager = is_needed;
    keyed_free(&self->strings);
    return connection_send(&self->tracer, &(char){REQUEST_DETACH}, 1);
}

static sp_error *act(struct source *source, int64_t now)
{
    struct kernel_time *self = source->state;
    size_t count = self->processes.count;
    if (self->tracer.has_closed ||
        now < self->checked_at + (self->is_eager ? EAGER_CHECK_NS : CHECK_NS))
        return NULL;
    self->checked_at = now;
    self->is_eager = false;
    for (size_t i = 0; i < MIN(count, (size_t)CHECKS_PER_ROUND); i++)
        TRY(check_process(source, &self->processes.items[self->next_to_check++ % count]));
    if (self->phase == TRACING)
        TRY(end_episode_if_due(source));
    id_vec *traced = &source->recorder->traced_processes;
    traced->count = 0;
    vec_each (process, &self->processes)
        if (process->state == TRACED)
            TRY(vec_push(traced, process->pid));
    return NULL;
}

static sp_error *stop(struct source *source)
{
    struct kernel_time *self = source->state;
    if (self->phase != RESTING) {
        TRY(connection_request(&self->tracer, &(char){REQUEST_DETACH}, self->phase == TRACING));
        connection_await_exit(&self->tracer);
    }
    channel_await(source->recorder->channel, INT64_MAX);
    return NULL;
}

static void release(struct source *source)
{
    struct kernel_time *self = source->state;
    connection_close(&self->tracer);
    keyed_free(&self->processes);
    keyed_free(&self->strings);
}

const struct source_kind kernel_time_source = {"kernel time", sizeof(struct kernel_time),
                                               prepare,       NULL,
                                               deadline,      collect,
                                               observe,       act,
                                               .stop = stop,  .free = release};
