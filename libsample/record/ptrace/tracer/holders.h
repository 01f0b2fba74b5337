/*
 * A thread that is interrupted from another CPU usually reaches its next system call before the
 * interrupt reaches it, so samples pile up there. A holder is a thread of ours, pinned to one CPU
 * and woken by that CPU's own timer at each tick. It takes the CPU from the target at an unbiased
 * instruction, and keeps it until the tracer has asked for the stop. The target's affinity is
 * never touched.
 */
#pragma once

#include "libsample/base/vec.h"
#include "libsample/record/clock.h"
#include "libsample/record/schedule.h"

#include <pthread.h>

struct holder {
    struct holders *all;
    pthread_t thread;
    int cpu;
    bool is_started;
    bool has_failed;            /* atomic: it may not run on its CPU */
    uint32_t call;              /* atomic, and a futex: it changes when the holder should wake */
    int64_t wanted_at, holding; /* atomic: tick numbers */
    bool is_prompt;             /* atomic: the hold began about as soon as most do */
};

struct holders {
    struct schedule schedule;
    int home;                               /* the tracer's own CPU, which it holds itself */
    int64_t home_wanted_at, away_wanted_at; /* the last ticks with a target there, and elsewhere */
    int64_t woke_at;                        /* for this tick */
    bool home_is_prompt, woke_at_kernel_tick;
    int64_t kernel_tick_ns;
    int64_t usual_delay_ns;
    int64_t last_hold_ns; /* for which no target could run, after the tick before */
    struct holder *by_cpu;
    size_t cpu_count;
    int64_t released; /* atomic: the latest tick that the tracer is done with */
    bool is_stopping; /* atomic */
};

/* Pins the calling thread. */
MUST_USE sp_error *holders_start(struct holders *holders, int64_t period_ns);
/* How long before a tick the tracer should wake, so that no held CPU has to wait for it. */
int64_t holders_lead(const struct holders *holders, int64_t tick);
void holders_note_waking(struct holders *holders, int64_t tick);
/* Waits, briefly, until the tick has come and the CPUs that targets have lately run on are held. */
void holders_gather(struct holders *holders, int64_t tick);
/*
 * Whether a CPU is held at this tick. Asking gets it held at the next ones. Where threads vie for
 * the CPU, the scheduler may put a holder off until the next system call, so it `must_be_prompt`.
 * Elsewhere a late hold only means that the target was in the kernel at the tick.
 */
bool holders_hold(struct holders *holders, uint32_t cpu, int64_t tick, bool must_be_prompt);
void holders_release(struct holders *holders, int64_t tick);
void holders_stop(struct holders *holders);
