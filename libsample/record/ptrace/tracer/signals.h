/*
 * Signals that a program ignores. The kernel discards them unless the thread is traced: then it
 * queues them for the tracer to see, and they interrupt a system call as any other signal does.
 */
#pragma once

#include "libsample/base/common.h"

bool is_stop_signal(int signal);
/* Whether the program would not notice it, by its disposition or by default. */
bool signal_is_ignored(uint32_t tid, int signal);
bool signal_is_blocked(uint32_t tid, int signal);
/* Whether it can have interrupted a call only because the thread is traced. */
bool signal_is_spurious(uint32_t tid, int signal);
/* For a stopped thread: whether such a signal waits for it. */
bool spurious_signal_is_pending(uint32_t tid);
/* Whether the thread has stopped for such a signal, and that stop is yet to be handled. */
bool spurious_signal_is_held_by(uint32_t tid);
/* Whether any thread has a stop that is yet to be handled. */
bool any_stop_is_waiting(void);
