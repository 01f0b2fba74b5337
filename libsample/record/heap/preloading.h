/*
 * The environment that makes a command load the library, and tells that where the recorder is.
 *
 * LD_PRELOAD names FOLDER/$PLATFORM. glibc's loader puts the processor's name there, and finds a
 * link to the library, or in a 32-bit process an empty library, so that it prints no error. musl's
 * loader takes the name as it stands, finds nothing, and goes on in silence.
 */
#pragma once

#include "libsample/record/recorder.h"

/* *folder is a descriptor that must stay open meanwhile, or -1. */
MUST_USE sp_error *preloading_prepare(struct recorder *recorder, int control_fd, int *folder);
