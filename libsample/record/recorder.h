/* What the sources of one recording share. It belongs to the sampling thread. */
#pragma once

#include "libsample/profile/conventions.h"
#include "options.h"

#include "libsample/base/arena.h"
#include "libsample/trace/events/event_queue.h"
#include "libsample/trace/trace.h"

#include <poll.h>

struct note {
    const char *code, *message;
    size_t alerts; /* how often it has happened, if it is one */
};

/* Set by the engine before the recording starts. */
struct sampling {
    const char *engine;
    sp_metric metric;
    uint32_t metric_id;
    int64_t period_ns; /* 0 if an event is sampled, and not time */
    bool sees_kernel;
    bool reports_mappings; /* every mmap of code produces an event */
    bool stops_threads;    /* to sample them */
    bool counts_by_clock;  /* its count includes stolen time, and excludes context switches */
    bool counts_minor_faults, counts_major_faults; /* of which the kernel keeps a count too */
    bool wakes_with_program; /* so its rounds are no fair moments to ask whether that runs */
    size_t switch_ring_size; /* what the perf engine has left for waits */
};

struct recorder {
    const struct record_options *options;
    struct trace *trace; /* for trace_add_metric() alone */
    struct command *command;
    const struct roster *roster;
    id_vec processes; /* those to attach to; none for a command */
    struct event_queue queue;
    const size_t *backlog;      /* atomic: the bytes of events that wait to be unwound */
    int64_t complete_until;     /* in this round; a source lowers it if it has events yet to post */
    VEC(struct pollfd) watched; /* a round starts when one of them is readable */
    struct sampling sampling;
    string_vec command_environment; /* NAME=VALUE, in place of our own */

    /* Where a profile ends: */
    int64_t counted;            /* the sampled metric's total by the engine's own count */
    bool has_unwaited_children; /* the kernel keeps no total of those */
    VEC(struct note) notes;
    struct arena arena;
};

void recorder_free(struct recorder *recorder);

/* Copies an event into the queue. One without a time happens now. */
MUST_USE sp_error *recorder_post(struct recorder *recorder, const struct event *event);
/* *slot is its place in `watched`. */
MUST_USE sp_error *recorder_watch(struct recorder *recorder, int fd, size_t *slot);
struct note *recorder_find_note(const struct recorder *recorder, const char *code);
/* A warning for the profile. */
MUST_USE sp_error *recorder_note(struct recorder *recorder, const char *code, const char *format,
                                 ...) PRINTF_LIKE(3);
/* A warning that the program was changed. The first with each code also reaches the user at once.
 */
MUST_USE sp_error *recorder_alert(struct recorder *recorder, const char *code, const char *message);
MUST_USE sp_error *recorder_post_note(struct recorder *recorder, const char *code,
                                      const char *message, bool is_alert);

static inline bool recorder_follows_command(const struct recorder *recorder)
{
    return !recorder->options->pids.count && !recorder->options->whole_machine;
}

#define CPU_METRIC ((sp_metric){METRIC_CPU, "nanoseconds"})
#define WALL_METRIC ((sp_metric){METRIC_WALL, "nanoseconds"})
