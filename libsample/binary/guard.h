/*
 * Surviving a crash while a file is read: SIGBUS from a mapping whose file has shrunk, or a fault
 * or abort() in a library that met bytes it did not expect. Any other crash takes its usual course.
 *
 * The work is left where it stood. No cleanup runs, so all that it was changing must be given up,
 * and not even freed.
 */
#pragma once

#include "libsample/base/common.h"

#include <pthread.h>

typedef sp_error *guarded_work(void *context);

/* *crash becomes the signal that ended the work, or 0; a crash is no error. Guards may nest. */
MUST_USE sp_error *guard_run(guarded_work *work, void *context, int *crash);

/* For a lock that guarded work may take: a crash releases it. At most four, unlocked in reverse. */
void guard_lock(pthread_mutex_t *lock);
void guard_unlock(pthread_mutex_t *lock);

/* "SIGSEGV" and so on. */
const char *crash_name(int crash);
