/*
 * The tracer's part in timing calls (record/calls/).
 *
 * A process is *held* at its first stop, at an exec, and at the dynamic loader's hook, until the
 * recorder answers with a placement. Each thread's debug registers then follow that placement at
 * its stops: the function's entries, the hook, and the return addresses of its calls in progress.
 * Beside perf, a placement has only the hook.
 *
 * A hit raises SIGTRAP, and the kernel keeps a thread's debug registers when its tracer leaves. So
 * the tracer stays until all are off, and no such signal is pending.
 */
#pragma once

#include "tracer.h"

/* Call after reading the thread's times. Takes a breakpoint's signal out of the stop. */
MUST_USE sp_error *breakpoints_handle_stop(struct tracer *tracer, struct tracee *tracee,
                                           struct stop *stop);
/* If the process needs a placement, requests it. The thread must then not be resumed. */
MUST_USE sp_error *breakpoints_hold(struct tracer *tracer, struct tracee *tracee,
                                    const struct stop *stop);
/* Resumes the process's held threads, and has the others stop if their registers must change. */
void breakpoints_place(struct tracer *tracer, const struct placement *placement);
MUST_USE sp_error *breakpoints_end_overdue_holds(struct tracer *tracer, int64_t now);
/* Before detaching. */
void breakpoints_withdraw(struct tracer *tracer);

static inline bool breakpoints_need_tracer(const struct tracee *tracee)
{
    return tracee->state != TRACEE_EXITING &&
           (tracee->breakpoints.registers.control || tracee->breakpoints.has_pending_trap);
}
