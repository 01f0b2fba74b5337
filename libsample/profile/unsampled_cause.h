/* Why some time was not sampled. It is stored in the label `cause` of an [unsampled] sample. */
#pragma once

#define LABEL_CAUSE "cause"

enum unsampled_cause {
    UNSAMPLED_UNEXPLAINED,   /* stored without a label */
    UNSAMPLED_LOST,          /* records were dropped before the recorder read them */
    UNSAMPLED_THROTTLED,     /* the kernel paused sampling */
    UNSAMPLED_MULTIPLEXED,   /* other events occupied the hardware counters */
    UNSAMPLED_SHORT_LIVED,   /* before a thread's first sample, or after its last */
    UNSAMPLED_PRIVILEGED,    /* in a set-user-id or unreadable program */
    UNSAMPLED_BUSY,          /* the recorder did not get a CPU in time */
    UNSAMPLED_MANY_THREADS,  /* one of many idle threads started to run, and was detected late */
    UNSAMPLED_PREEMPTED,     /* waiting for a CPU, with no sample of the stack */
    UNSAMPLED_SHORT_WAITS,   /* waits that ended before their stack could be read */
    UNSAMPLED_DENIED,        /* waits whose stack the user may not read */
    UNSAMPLED_SWITCHING,     /* in context switches, where neither thread's clock runs */
    UNSAMPLED_TRACING,       /* in the ptrace engine's stops at system calls */
    UNSAMPLED_STOLEN,        /* by a hypervisor, where the sampling clock measured the total */
    UNSAMPLED_BREAKPOINTS,   /* in the hits that time calls */
    UNSAMPLED_KERNEL_WORKER, /* in a thread that never leaves the kernel, such as io_uring's */
    UNSAMPLED_CAUSE_COUNT,
};

static inline const char *unsampled_cause_name(enum unsampled_cause cause)
{
    static const char *const names[UNSAMPLED_CAUSE_COUNT] = {
        "",        "lost",         "throttled",   "multiplexed",  "short-lived", "privileged",
        "busy",    "many-threads", "preempted",   "short-waits",  "denied",      "switching",
        "tracing", "stolen",       "breakpoints", "kernel-worker"};
    return names[cause];
}
