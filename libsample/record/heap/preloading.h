/*
 * The environment that makes a command load the library, and lets the library find the recorder.
 *
 * LD_PRELOAD names FOLDER/$PLATFORM. glibc's loader substitutes the processor's name and finds a
 * link to the library, or an empty library in a 32-bit process, so that it prints no error. musl's
 * loader takes the name literally, finds nothing, and continues silently.
 */
#pragma once

#include "libsample/record/recorder.h"

/* May set *folder to a descriptor that must stay open for the whole recording. */
MUST_USE sp_error *preloading_prepare(struct recorder *recorder, int control_fd, int *folder);
