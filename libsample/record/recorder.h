/*
 * The state that the event sources of one recording share. Only the sampling thread uses it.
 *
 * A source (source.h) turns what the system reports into events. One is the engine, perf/ or
 * ptrace/; offcpu/, calls/, heap/ and crashes.h may run beside it. session/ drives them in rounds:
 *
 *   1. Sleep until a `watched` descriptor is readable, or a source's deadline passes.
 *   2. Each source posts its events to `queue`. synthesize.h adds those that only /proc has.
 *   3. Events up to `complete_until` leave the queue in time order. task_table.h and every source
 *      observe each one, and channel.h carries it to the thread that unwinds.
 *   4. Each source acts on what it has observed.
 *
 * The sampling thread never unwinds or loads symbols, and never waits for the thread that does.
 */
#pragma once

#include "options.h"

#include "libsample/base/arena.h"
#include "libsample/base/path.h"
#include "libsample/profile/conventions.h"
#include "libsample/record/python/pythons.h"
#include "libsample/trace/events/event_queue.h"
#include "libsample/trace/trace.h"

#include <poll.h>

struct note {
    const char *code, *message;
    size_t alerts; /* number of occurrences, if it is an alert */
};

/* Set by the engine before the recording starts. */
struct sampling {
    const char *engine;
    sp_metric metric;
    uint32_t metric_id, wall_metric_id; /* the latter only with `options->wall` */
    int64_t period_ns;                  /* 0 if an event is sampled instead of time */
    bool sees_kernel;
    bool reports_mappings; /* every mmap of code produces an event */
    bool stops_threads;    /* to sample them */
    bool counts_by_clock;  /* its count includes stolen time, and excludes context switches */
    bool counts_minor_faults, counts_major_faults; /* which getrusage() counts too */
    bool wakes_with_program;                 /* rounds correlate with the program's activity */
    size_t switch_ring_size, call_ring_size; /* the locked memory left for those records */
};

struct recorder {
    const struct record_options *options;
    uint32_t pid;        /* of the process that the user started to record */
    struct trace *trace; /* only for setup, before the recording starts */
    struct command *command;
    const struct task_table *task_table;
    struct connection *tracer; /* while one follows every recorded thread; else NULL */
    id_vec processes;          /* to attach to; empty for a command */
    id_vec excluded;           /* older descendants of those, and the recorder itself */
    id_vec traced_processes;   /* beside perf; the tracer samples their short waits */
    struct pythons pythons;
    struct event_queue queue;
    struct channel *channel;
    int64_t complete_until;     /* lowered by a source with earlier events still to post */
    int64_t awaited_at;         /* a thread waits until the events up to here are dispatched */
    VEC(struct pollfd) watched; /* a round starts when one of them is readable */
    bool has_frequent_signals;  /* a source gets many, so the user's may wait for the next round */
    struct sampling sampling;
    string_vec command_environment; /* NAME=VALUE overrides */

    /* Read at the end of each profile: */
    int64_t counted;            /* the engine's own total of the sampled metric */
    bool has_unwaited_children; /* the kernel's total omits those */
    VEC(struct note) notes;
    sp_error *failure; /* of a part that the recording went on without */
    struct arena arena;
};

void recorder_free(struct recorder *recorder);

/* Copies an event into the queue. A time of 0 means now. */
MUST_USE sp_error *recorder_post(struct recorder *recorder, const struct event *event);
/* *slot receives its index in `watched`. */
MUST_USE sp_error *recorder_watch(struct recorder *recorder, int fd, size_t *slot);
struct note *recorder_find_note(const struct recorder *recorder, const char *code);
/* Adds a warning to the profile. Only the first with each code is kept. */
MUST_USE sp_error *recorder_note(struct recorder *recorder, const char *code, const char *format,
                                 ...) PRINTF_LIKE(3);
/* Warns that recording changed the program. The first of each code is also shown at once. */
MUST_USE sp_error *recorder_alert(struct recorder *recorder, const char *code, const char *message);
MUST_USE sp_error *recorder_post_note(struct recorder *recorder, const char *code,
                                      const char *message, bool is_alert);

static inline bool recorder_follows_command(const struct recorder *recorder)
{
    return !recorder->options->pids.count && !recorder->options->whole_machine;
}

#define CPU_METRIC ((sp_metric){METRIC_CPU, "nanoseconds"})
#define WALL_METRIC ((sp_metric){METRIC_WALL, "nanoseconds"})

/* The path of a helper program or library, which is installed beside this library. */
void path_beside_library(char path[PATH_MAX], const char *name);
