/*
 * Signals that a program ignores. The kernel normally discards them. For a traced thread it queues
 * them for the tracer, so they interrupt system calls like any other signal.
 */
#pragma once

#include "libsample/base/common.h"

bool is_stop_signal(int signal);
/* Whether the signal is ignored, explicitly or by default. */
bool signal_is_ignored(uint32_t tid, int signal);
bool signal_is_blocked(uint32_t tid, int signal);
/* Whether the signal can interrupt a call only because the thread is traced. */
bool signal_is_spurious(uint32_t tid, int signal);
/* For these two, the thread must be stopped. */
bool shared_signal_is_pending(uint32_t tid);
bool spurious_signal_is_pending(uint32_t tid);
/* Whether the thread is in a stop for such a signal, which the tracer has not yet handled. */
bool is_stopped_for_spurious_signal(uint32_t tid);
/* Whether any thread is in a stop that the tracer has not yet handled. */
bool any_stop_is_pending(void);
/* For a thread that is stopped with SIGTRAP. */
bool is_breakpoint_signal(uint32_t tid);
bool breakpoint_signal_is_pending(uint32_t tid);
