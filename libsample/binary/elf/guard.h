/*
 * Recovers from a crash while a file is being read: SIGBUS from a truncated mapping, or a fault or
 * abort() in a library given malformed input. Crashes outside a guard remain fatal.
 *
 * Recovery is a longjmp, so no cleanup runs. The caller must abandon, without freeing, whatever the
 * work was modifying.
 */
#pragma once

#include "libsample/base/common.h"

#include <pthread.h>

/* Process-wide and idempotent. Call it before starting threads; guards catch nothing until then. */
void guard_install_handlers(void);

typedef sp_error *guarded_work(void *context);

/* *crash is the signal that ended the work, or 0. A crash is not an error. Guards may nest. */
MUST_USE sp_error *guard_run(guarded_work *work, void *context, int *crash);

/* Locks that a crash releases. Hold at most four, and unlock them in reverse order. */
void guard_lock(pthread_mutex_t *lock);
void guard_unlock(pthread_mutex_t *lock);
