/* The relative timeouts that begin anew when a call is restarted. The kernel keeps all others. */
#pragma once

#include "remainder.h"

struct timeout {
    int64_t length_ns; /* 0 if there is none, or if it is not known */
    bool is_unknown;
    bool is_per_wait; /* progress starts it anew */
    int64_t result;   /* of a call that has made no progress by then */
};

/* A socket's is looked up only if it `matters`, which may take the thread's help. */
struct timeout timeout_of(const struct stopped *thread, struct cut_call *cut, bool matters);
/* Whether its result at a timeout can look as if a signal had ended it. */
bool timeout_is_ambiguous(const struct system_call *call);
