/* The environment that makes a command load the library, and tells that where the lanes are. */
#pragma once

#include "libsample/record/recorder.h"

/* *library is a descriptor that must stay open meanwhile, or -1. */
MUST_USE sp_error *preloading_prepare(struct recorder *recorder, int lanes, int *library);
