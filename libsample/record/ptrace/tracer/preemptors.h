/*
 * A thread that is interrupted from another CPU usually reaches its next system call before the
 * interrupt arrives, which biases samples toward calls. A preemptor is a timer thread, pinned to
 * one CPU and woken at each tick by that CPU's own timer. It preempts the tracee at an unbiased
 * instruction, and holds the CPU until the tracer has requested the stop. The tracee's affinity is
 * never changed.
 */
#pragma once

#include "libsample/base/vec.h"
#include "libsample/record/clock.h"
#include "libsample/record/schedule.h"

#include <pthread.h>

struct preemptor {
    struct preemptors *all;
    pthread_t thread;
    int cpu;
    bool is_started;
    bool has_failed;            /* atomic: pinning was denied */
    uint32_t wakeups;           /* atomic: a futex, incremented to wake the thread */
    int64_t wanted_at, holding; /* atomic: tick numbers */
    int64_t tick_on_cpu;        /* atomic: see preemptors_tick_on_cpu() */
    bool is_prompt;             /* atomic: the hold began within the typical timer latency */
};

struct preemptors {
    const struct schedule *schedule;
    int home;                               /* the tracer's own CPU, which needs no preemptor */
    int64_t home_wanted_at, away_wanted_at; /* the last ticks with a tracee there, and elsewhere */
    int64_t woke_at;                        /* when the tracer began this tick */
    bool home_is_prompt, woke_at_kernel_tick;
    int64_t kernel_tick_ns;
    int home_scheduling_fd;
    int64_t tick_at_home;
    int64_t stamps_until; /* atomic: the tick until which those times are wanted */
    int64_t latency_ns;   /* the tracer's typical timer latency */
    int64_t last_hold_ns; /* how long the previous tick kept tracees from running */
    struct preemptor *by_cpu;
    size_t cpu_count;
    int64_t released; /* atomic: the last tick that the tracer has finished */
    bool is_stopping; /* atomic */
};

/* Pins the calling thread to its current CPU, if threads will be sampled. */
MUST_USE sp_error *preemptors_start(struct preemptors *preemptors, const struct schedule *schedule,
                                    bool samples);
/* How long before a tick the tracer should wake, so that no held CPU has to wait for it. */
int64_t preemptors_lead(const struct preemptors *preemptors, int64_t tick);
void preemptors_note_wakeup(struct preemptors *preemptors, int64_t tick);
/* Spins until the tick is due and, briefly, until the CPUs that tracees recently used are held. */
void preemptors_await(struct preemptors *preemptors, int64_t tick);
/*
 * Whether a CPU is held at this tick. Also requests holds for the following ticks. On a contended
 * CPU the scheduler may delay a preemptor until the next system call, so the hold `must_be_prompt`.
 * Elsewhere a late hold only means that the tracee was in the kernel at the tick.
 */
bool preemptors_hold(struct preemptors *preemptors, uint32_t cpu, int64_t tick,
                     bool must_be_prompt);
/* Just before when the tick was due, on a held CPU's own clock (struct scheduling); else 0. Reading
 * that clock is slow, so it is known only in the ticks after a call. */
int64_t preemptors_tick_on_cpu(struct preemptors *preemptors, uint32_t cpu, int64_t tick);
void preemptors_release(struct preemptors *preemptors, int64_t tick);
void preemptors_stop(struct preemptors *preemptors);
