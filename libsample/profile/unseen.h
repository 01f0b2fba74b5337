/* Why no sample saw some time. It is the label `cause` of a sample that ends in [unsampled]. */
#pragma once

#define LABEL_CAUSE "cause"

enum unseen_cause {
    UNSEEN_UNEXPLAINED,  /* it has no label */
    UNSEEN_LOST,         /* records were dropped before the recorder could take them */
    UNSEEN_THROTTLED,    /* the kernel paused sampling */
    UNSEEN_MULTIPLEXED,  /* other events had the hardware's counters */
    UNSEEN_SHORT_LIVED,  /* before a thread's first sample could come, or after its last */
    UNSEEN_PRIVILEGED,   /* in a set-user-id or unreadable program */
    UNSEEN_BUSY,         /* the recorder did not get a CPU in time */
    UNSEEN_MANY_THREADS, /* one of many idle threads started to run, and was noticed late */
    UNSEEN_PREEMPTED,    /* waiting for a CPU, at a place that no sample shows */
    UNSEEN_SHORT_WAITS,  /* waits that were over before their stack could be read */
    UNSEEN_DENIED,       /* waits whose stack the user may not read */
    UNSEEN_SWITCHING,    /* in the kernel, between threads, where their clocks stand still */
    UNSEEN_TRACING,      /* in the ptrace engine's stops at system calls */
    UNSEEN_STOLEN, /* by a hypervisor, from a total that had to be counted by the sampling clock */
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
