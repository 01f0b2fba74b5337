/*
 * Samples waits that are too short for a tick, at their start.
 *
 * A tick's read takes as long as many such waits, and on the thread's own CPU the tick's timer ends
 * a sleep that is nearly due. So each CPU that has short waits gets a *reader* thread. At random
 * times the reader arms itself, and it samples the first wait that begins on its CPU after that.
 *
 * - An armed reader sleeps on a *bell*, a ring that wakes it when a recorded thread gets the CPU.
 * It then has the policy SCHED_BATCH, so it queues behind that thread, and its short slice gets it
 *   the CPU the moment the thread blocks. It must never queue behind another program: a thread of
 *   ours that wakes could then not preempt that.
 * - A wait is *selected* if such a time lies in the gap since the previous wait began, of its
 * thread or on its CPU, whichever is later. So its chance is known from the switch records, and
 * does not depend on its own length. All readers share the times, as arming may move a thread
 * elsewhere.
 * - A queued reader makes its CPU look busier than it is, so it runs only while short waits matter.
 */
#pragma once

#include "sampler.h"

#include "libsample/record/perf/stream.h"
#include "libsample/record/schedule.h"

enum { READ_THREADS = 1024 };

struct read_wait {
    struct read_wait *next;
    struct event *event;
    struct operands operands;
};

struct cpu_reader {
    /* Owned by the sampling thread: */
    pthread_t thread;
    bool is_started;
    int64_t blocked_at;         /* when the latest wait began on this CPU */
    int64_t missed_ns, aged_at; /* a leaky bucket of the time in waits that ticks missed */

    /* Owned by the reader: */
    struct short_waits *all;
    struct ring switches, bell;
    bool is_armed;
    struct wait_reader reader;
    struct seen_status {
        uint64_t pc, descriptor;
        struct task_status status;
        unsigned uses_left;
    } statuses[8]; /* by a hash of the first two */

    /* Atomic: */
    uint32_t mode;         /* an enum reader_mode; a futex */
    int64_t reading_since; /* INT64_MAX unless it may yet deliver an event from before now */
};

/* All zeros has no readers. */
struct short_waits {
    struct stream bells;
    const struct stream *switches;
    struct cpu_reader *by_cpu;
    struct schedule arming; /* the owner draws it before the first wait */
    int end_signal;
    bool has_ended;
    /* Atomic, by tid: the start of its latest read wait. Spares a second read if it moves. */
    int64_t read_at[READ_THREADS];
    struct read_wait *ready; /* atomic */
};

/* Succeeds without readers if their rings or descriptors are not to be had. */
MUST_USE sp_error *short_waits_open(struct short_waits *waits, const struct stream *switches,
                                    const id_vec *threads);
struct wait_draw {
    float chance; /* to be selected; 0 without an active reader */
    bool is_selected;
};

/* Call for each wait's start, in time order, with that of the thread's previous wait or 0. */
struct wait_draw short_waits_note_start(struct short_waits *waits, uint32_t cpu, int64_t previous,
                                        int64_t time);
/* Call at the end of each wait that no tick has sampled. `cpu` is where it began. */
void short_waits_note_miss(struct short_waits *waits, uint32_t cpu, int64_t length);
/* Starts and pauses readers. */
void short_waits_adjust(struct short_waits *waits, int64_t now);
/* Posts the readers' samples, whose `wait.chance` is CHANCE_BY_READER. */
MUST_USE sp_error *short_waits_collect(struct short_waits *waits, struct offcpu_sampler *sampler);
void short_waits_stop(struct short_waits *waits);
void short_waits_free(struct short_waits *waits);

#define CHANCE_BY_READER (-1.0f)
