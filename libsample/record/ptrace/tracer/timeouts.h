/* The relative timeouts that start over when a call is restarted. The kernel preserves others. */
#pragma once

#include "followup.h"

struct timeout {
    int64_t length_ns; /* 0 if absent or unknown */
    bool is_unknown;
    bool is_per_wait; /* progress restarts the timeout */
    int64_t result;   /* of a call that times out without progress */
};

/* A descriptor's timeout is read only if it `matters`, as that can need a call in the thread. */
struct timeout timeout_of(const struct stopped *thread, struct partial_call *partial, bool matters);
/* Whether the call's result at a timeout can look like an interruption by a signal. */
bool timeout_is_ambiguous(const struct system_call *call);
