/* Why some time was not sampled. It is stored in the label `cause` of an [unsampled] sample. */
#pragma once

#define LABEL_CAUSE "cause"

enum unseen_cause {
    UNSEEN_UNEXPLAINED,  /* stored without a label */
    UNSEEN_LOST,         /* records were dropped before the recorder read them */
    UNSEEN_THROTTLED,    /* the kernel paused sampling */
    UNSEEN_MULTIPLEXED,  /* other events occupied the hardware counters */
    UNSEEN_SHORT_LIVED,  /* before a thread's first sample, or after its last */
    UNSEEN_PRIVILEGED,   /* in a set-user-id or unreadable program */
    UNSEEN_BUSY,         /* the recorder did not get a CPU in time */
    UNSEEN_MANY_THREADS, /* one of many idle threads started to run, and was detected late */
    UNSEEN_PREEMPTED,    /* waiting for a CPU, with no sample of the stack */
    UNSEEN_SHORT_WAITS,  /* waits that ended before their stack could be read */
    UNSEEN_DENIED,       /* waits whose stack the user may not read */
    UNSEEN_SWITCHING,    /* in context switches, where neither thread's clock runs */
    UNSEEN_TRACING,      /* in the ptrace engine's stops at system calls */
    UNSEEN_STOLEN,       /* by a hypervisor, where the sampling clock measured the total */
    UNSEEN_CAUSE_COUNT,
};

static inline const char *unseen_cause_name(enum unseen_cause cause)
{
    static const char *const names[UNSEEN_CAUSE_COUNT] = {
        "",           "lost",      "throttled",    "multiplexed", "short-lived",
        "privileged", "busy",      "many-threads", "preempted",   "short-waits",
        "denied",     "switching", "tracing",      "stolen"};
    return names[cause];
}
