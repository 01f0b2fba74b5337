/*
 * Samples a traced thread's waits. Without switch records, a wait that a tick finds stands for the
 * time around that tick, and lasts until a tick finds that the thread has run.
 *
 * The tick's own timer disturbs short waits on its CPU. It ends a sleep that is nearly due. And a
 * kernel that does not preempt gives the tracer the CPU only once a busy call has blocked. So the
 * state after a tick does not show the state at the tick. The scheduler's clock does: a thread was
 * running if it left its CPU after the tick was due.
 */
#pragma once

#include "tracer.h"

/* Call once at each tick. */
void waits_note_punctuality(struct tracer *tracer);
/* Call at each tick, after reading the thread's times. */
void waits_note_tick(const struct tracer *tracer, struct tracee *tracee);
/* Call while the CPUs are held, for a thread that has run since the previous tick. */
enum activity_at_tick waits_judge_activity(struct tracer *tracer, struct tracee *tracee);
/* For a thread that is blocked, or has just woken. Clears *is_read if it had left the wait. */
MUST_USE sp_error *waits_sample(struct tracer *tracer, struct tracee *tracee, bool is_prompt,
                                bool *is_read);
/* For a thread that was waiting at the tick, and has now stopped on its way out of that call. */
MUST_USE sp_error *waits_sample_ended(struct tracer *tracer, struct tracee *tracee,
                                      const struct stopped *thread);
/* Beside perf, for a thread that had no CPU at the tick, and has now stopped in the kernel. */
MUST_USE sp_error *waits_report_off_cpu(struct tracer *tracer, struct tracee *tracee,
                                        const struct stopped *thread, bool was_queued);
/* Renames the resource of an open wait, if that is due. */
MUST_USE sp_error *waits_rename(struct tracer *tracer, struct tracee *tracee);
/* Call when the thread has run since the reading `before`. Ends any open wait. */
MUST_USE sp_error *waits_end(struct tracer *tracer, struct tracee *tracee, struct run_times before);
