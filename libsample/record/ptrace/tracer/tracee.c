#include "tracee.h"

#include "link_register.h"

#include "libsample/base/path.h"
#include "libsample/record/synthesize.h"
#include "libsample/record/syscalls/resources.h"

#include <unistd.h>

/* Only a sleep this long justifies the extra reads of /proc that complete `struct seen_sleep`. */
#define LONG_WAIT_NS (5 * NS_PER_MS)
/* With unbiased samples, `unsampled_ns` is a random walk, clamped to this many periods around 0. It
 * then spends about 3% of its time at the lower bound, and only if the thread often sleeps. */
enum { BALANCE_PERIODS = 8 };

static bool parse_times(const char *text, struct run_times *times)
{
    char *at;
    times->on_cpu_ns = strtoll(text, &at, 10);
    times->runnable_ns = strtoll(at, &at, 10);
    times->slices = strtoll(at, &at, 10);
    return true;
}

bool run_times_read(int fd, struct run_times *times)
{
    char text[96];
    return read_again(fd, text, sizeof text) && parse_times(text, times);
}

void tracee_close(struct tracee *tracee)
{
    release_fd(&tracee->status_fd);
    release_fd(&tracee->times_fd);
    release_fd(&tracee->scheduling_fd);
    text_free(&tracee->call_labels);
    vec_free(&tracee->breakpoints.calls);
    free(TAKE(tracee->deferred_sample));
}

static bool read_file(const struct tracee *tracee, int fd, const char *name, char *text,
                      size_t size)
{
    return fd >= 0 ? read_again(fd, text, size)
                   : task_read(tracee->pid, tracee->tid, name, text, size);
}

bool tracee_read_times(struct tracee *tracee)
{
    char text[96];
    struct run_times before = tracee->latest, *now = &tracee->latest;
    return !tracee->is_replaced &&
           read_file(tracee, tracee->times_fd, "schedstat", text, sizeof text) &&
           parse_times(text, now) &&
           (now->on_cpu_ns != before.on_cpu_ns || now->slices != before.slices);
}

bool tracee_has_run(const struct tracee *tracee)
{
    struct tracee copy = *tracee;
    return tracee_read_times(&copy);
}

bool tracee_read_status(struct tracee *tracee)
{
    char text[1024];
    return read_file(tracee, tracee->status_fd, "stat", text, sizeof text) &&
           task_status_parse(text, &tracee->status);
}

/* Its descriptor is kept for the threads whose status is. */
bool tracee_read_scheduling(struct tracee *tracee, struct scheduling *scheduling)
{
    if (tracee->scheduling_fd < 0)
        tracee->scheduling_fd = task_open(tracee->pid, tracee->tid, "sched");
    bool is_read = scheduling_read(tracee->scheduling_fd, scheduling);
    if (tracee->status_fd < 0) {
        release_fd(&tracee->scheduling_fd);
        tracee->scheduling_fd = -1;
    }
    return is_read;
}

int64_t tracee_active_since(const struct tracee *tracee, struct run_times then)
{
    return tracee->latest.on_cpu_ns - then.on_cpu_ns + tracee->latest.runnable_ns -
           then.runnable_ns;
}

void tracee_resume(const struct tracee *tracee, int signal)
{
    ptrace(tracee->tracing.position == CALLS_UNTRACED ? PTRACE_CONT : PTRACE_SYSCALL, tracee->tid,
           0, signal);
}

/* The kernel applies the same access check to this link as to memory and descriptors. */
bool tracee_may_interrupt(const struct tracee *tracee)
{
    char path[PATH_MAX], first;
    return tracee->tracing.position != CALLS_UNTRACED ||
           (path_format(path, "/proc/%u/root", tracee->tid) && readlink(path, &first, 1) > 0);
}

bool tracee_interrupt(struct tracee *tracee, enum interrupt purpose)
{
    tracee->interrupt = ptrace(PTRACE_INTERRUPT, tracee->tid, 0, 0) == 0 ? purpose : INTERRUPT_NONE;
    return tracee->interrupt != INTERRUPT_NONE;
}

bool tracee_retrace(struct tracee *tracee)
{
    return tracee_may_interrupt(tracee) && tracee_interrupt(tracee, INTERRUPT_RETRACE);
}

bool tracee_sleeps_since_attaching(const struct tracee *tracee)
{
    return tracee->attached_at && tracee->blocked.at == tracee->attached_at &&
           tracee->latest.slices == tracee->blocked.slices;
}

int64_t tracee_times_blocked(const struct tracee *tracee)
{
    return (int64_t)task_status_field(tracee->tid, "voluntary_ctxt_switches", 10);
}

void tracee_note_still_blocked(struct tracee *tracee, int64_t now)
{
    if (!tracee->blocked.at || tracee->blocked.switches ||
        now - tracee->blocked.at < LONG_WAIT_NS || tracee->latest.slices != tracee->blocked.slices)
        return;
    int64_t count = tracee_times_blocked(tracee);
    struct system_call call = tracee_read_call(tracee);
    tracee->blocked.may_time_out = timeout_is_ambiguous(&call);
    tracee->blocked.cpu_ns = tracee->latest.on_cpu_ns;
    tracee->blocked.switches = tracee_has_run(tracee) ? 0 : count;
}

/* A preemption on the way to the stop adds a slice, but no voluntary switch. */
bool tracee_was_seen_waiting(const struct tracee *tracee)
{
    return tracee->blocked.at && (tracee->latest.slices == tracee->blocked.slices + 1 ||
                                  (tracee->blocked.switches &&
                                   tracee_times_blocked(tracee) == tracee->blocked.switches + 1));
}

static void add_unsampled(const struct recorder *recorder, struct tracee *tracee, int64_t amount)
{
    int64_t bound = BALANCE_PERIODS * recorder->sampling.period_ns;
    tracee->unsampled_ns = MAX(MIN(tracee->unsampled_ns + amount, bound), -bound);
}

int64_t tracee_unsampled_ns(const struct tracee *tracee)
{
    return tracee->unsampled_ns + tracee->latest.on_cpu_ns - tracee->posted.on_cpu_ns;
}

bool tracee_is_oversampled(const struct recorder *recorder, const struct tracee *tracee)
{
    return tracee_unsampled_ns(tracee) < (1 - BALANCE_PERIODS) * recorder->sampling.period_ns;
}

sp_error *tracee_post_times(struct recorder *recorder, struct tracee *tracee)
{
    struct event event = event_about(EVENT_TIMES, tracee->pid, tracee->tid, monotonic_ns());
    event.times = (struct times_event){tracee->latest.on_cpu_ns - tracee->posted.on_cpu_ns,
                                       tracee->latest.runnable_ns - tracee->posted.runnable_ns +
                                           tracee->stopped_ns,
                                       tracee->cause, tracee->state == TRACEE_EXITING};
    tracee->unsampled_ns += event.times.on_cpu_ns;
    tracee->posted = tracee->latest;
    tracee->stopped_ns = 0;
    tracee->cause = UNSAMPLED_UNEXPLAINED;
    return recorder_post(recorder, &event);
}

void tracee_add_held_lock(struct tracee *tracee, const struct contended_lock *lock)
{
    struct held_lock *held = tracee->held_locks;
    for (size_t i = 0; i < COUNT_OF(tracee->held_locks); i++)
        if (!held[i].pid || held[i].address == lock->wait_target.lock) {
            held[i] = (struct held_lock){lock->wait_target.lock, lock->pid};
            return;
        }
}

sp_error *tracee_post_sample(struct recorder *recorder, struct tracee *tracee, struct event *event)
{
    TRY(tracee_post_times(recorder, tracee));
    bool is_running = event->sample.state == STATE_RUNNING;
    if (is_running)
        add_unsampled(recorder, tracee, -event->sample.weight);
    event->kind = EVENT_SAMPLE;
    event->pid = tracee->pid;
    event->tid = tracee->tid;
    event->time = (uint64_t)monotonic_ns();
    event->sample.metric =
        is_running ? recorder->sampling.metric_id : recorder->sampling.wall_metric_id;
    event->sample.is_estimate = true;
    event->sample.cpu = tracee->status.cpu;
    event->text = (struct bytes){0};
    if (event->capture.source != STACK_MISSING) {
        memcpy(event->sample.held, tracee->held_locks, sizeof tracee->held_locks);
        event->text = label_bytes(&tracee->call_labels);
    }
    return recorder_post(recorder, event);
}

sp_error *tracee_post_runnable(struct recorder *recorder, struct tracee *tracee, int64_t length)
{
    struct event event = {.sample = {.weight = length, .state = STATE_RUNNABLE},
                          .capture = {.source = STACK_REPEATED}};
    return length > 0 ? tracee_post_sample(recorder, tracee, &event) : NULL;
}

sp_error *tracee_post_offcpu(struct recorder *recorder, struct tracee *tracee, struct event *sample)
{
    sample->sample.age = monotonic_ns() - tracee->wait.since;
    return tracee_post_sample(recorder, tracee, sample);
}

sp_error *tracee_post_deferred(struct recorder *recorder, struct tracee *tracee,
                               const struct stopped *thread)
{
    SCOPED_MEMORY struct event *sample = TAKE(tracee->deferred_sample);
    if (!sample)
        return NULL;
    if (thread)
        link_register_complete(thread, &sample->capture.registers);
    return tracee_post_offcpu(recorder, tracee, sample);
}

sp_error *tracee_flush_wait(struct recorder *recorder, struct tracee *tracee)
{
    struct open_wait *wait = &tracee->wait;
    TRY(tracee_post_deferred(recorder, tracee, NULL));
    if (!wait->is_open || wait->until <= wait->since)
        return NULL;
    int64_t period = recorder->sampling.period_ns;
    struct event event = {.sample = {.count = (wait->until - wait->since + period / 2) / period,
                                     .weight = wait->until - wait->since,
                                     .age = monotonic_ns() - wait->until,
                                     .state = wait->state},
                          .capture = {.source = wait->source, .cause = wait->cause},
                          .wait = {.wait_target = wait->wait_target, .count = wait->count}};
    wait->count = 0;
    tracee->stopped_ns += wait->state == STATE_RUNNABLE ? event.sample.weight : 0;
    wait->since = wait->until;
    return tracee_post_sample(recorder, tracee, &event);
}

struct system_call tracee_read_call(const struct tracee *tracee)
{
    char text[256];
    return system_call_parse(
        task_read(tracee->pid, tracee->tid, "syscall", text, sizeof text) ? text : "-1");
}
