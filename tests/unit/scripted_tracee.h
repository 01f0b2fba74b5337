/* A tracer of the test's own thread (own_thread.h), whose times and state the test writes. */
#pragma once

#include "own_thread.h"

#include "libsample/record/ptrace/tracer/tracer.h"

#include <stdio.h>
#include <sys/mman.h>

#define PERIOD_NS NS_PER_MS
/* No process or thread has an id from here on. */
enum { NO_SUCH_ID = 1 << 23 };
enum { CPU_ID = 3, WALL_ID = 5, FIRST_TICK = 1000 };

static struct record_options options;
static struct recorder recorder;
static struct tracer tracer;
static struct tracee *tracee;

/* The events posted since the last take_posted(). */
struct posted {
    struct times_event times; /* summed */
    struct event samples[4];
    size_t sample_count, counts[EVENT_END];
    char note[32];
};

static inline struct posted take_posted(void)
{
    struct posted posted = {0};
    for (struct event *event; (event = event_queue_pop(&recorder.queue, UINT64_MAX)); free(event)) {
        posted.counts[event->kind]++;
        if (event->kind == EVENT_WARNING)
            snprintf(posted.note, sizeof posted.note, "%s", warning_event_code(event));
        if (event->kind == EVENT_SAMPLE && posted.sample_count < COUNT_OF(posted.samples))
            posted.samples[posted.sample_count++] = *event;
        if (event->kind != EVENT_TIMES)
            continue;
        posted.times.on_cpu_ns += event->times.on_cpu_ns;
        posted.times.runnable_ns += event->times.runnable_ns;
        posted.times.cause = event->times.cause ?: posted.times.cause;
        posted.times.has_exited = event->times.has_exited;
    }
    return posted;
}

static inline void script(int *fd, const char *text)
{
    release_fd(fd);
    *fd = memfd_create("scripted", 0);
    cr_assert_gt(write(*fd, text, strlen(text)), 0);
}

static inline void script_times(int64_t on_cpu_ns, int64_t runnable_ns, int64_t slices)
{
    char text[96];
    snprintf(text, sizeof text, "%ld %ld %ld\n", on_cpu_ns, runnable_ns, slices);
    script(&tracee->times_fd, text);
}

static inline struct traced_process *own_process(void)
{
    return keyed_find(&tracer.processes, (uint32_t)getpid());
}

/* Every tick that a test runs is already in the past. */
static inline void start_tracer(void)
{
    options = (struct record_options){.wall = true, .stack_size = 4096};
    recorder = (struct recorder){.options = &options,
                                 .task_table = &tracer.task_table,
                                 .sampling = {.metric_id = CPU_ID, .period_ns = PERIOD_NS}};
    tracer = (struct tracer){.recorder = &recorder,
                             .task_table.recorder = &recorder,
                             .random = {1},
                             .tick = FIRST_TICK,
                             .timeout_at = INT64_MAX,
                             .bucket = token_bucket_full(),
                             .is_sampling = true,
                             .inherited_filters =
                                 task_status_field((uint32_t)gettid(), "Seccomp_filters", 10)};
    tracer.schedule =
        (struct schedule){monotonic_ns() - 2 * FIRST_TICK * PERIOD_NS, PERIOD_NS, PERIOD_NS / 4};
    tracer.preemptors.schedule = &tracer.schedule;
    tracer.preemptors.kernel_tick_ns = 4 * NS_PER_MS;
    recorder.sampling.wall_metric_id = WALL_ID;
    assert_ok(offcpu_sampler_start(&tracer.offcpu_sampler, &recorder));
    assert_ok(tracer_add(&tracer, (uint32_t)gettid(), true, &tracee));
    script_times(0, 0, 0);
    take_posted();
}

/* Adds another thread, or a child process if `pid` is NO_SUCH_ID. Updates `tracee`. */
static inline struct tracee *add_relative(uint32_t pid)
{
    assert_ok(
        keyed_add(&tracer.tracees, NO_SUCH_ID,
                  (struct tracee){pid, NO_SUCH_ID, -1, -1, .status.parent = (uint32_t)getpid()}));
    tracee = tracer.tracees.items;
    return vec_last(&tracer.tracees);
}
