/* One recording, as its two threads share it. */
#pragma once

#include "engine.h"
#include "usage.h"

#include "libsample/profile/conventions.h"
#include "libsample/profile/runs.h"
#include "libsample/trace/trace.h"

enum session_flag {
    SESSION_STARTED = 1,
    SESSION_WANTS_CHECKPOINT = 2,
    SESSION_LINGERS = 4,   /* the command has ended, but its children work on */
    SESSION_ABANDONED = 8, /* the receiving thread has failed */
};

struct session {
    const struct record_options *options;
    struct run_name run;
    struct command command;
    struct channel channel;
    struct engine engine;
    struct trace *trace;
    unsigned flags;                            /* atomic */
    int64_t written_elapsed_ns, written_total; /* up to the last checkpoint */

    /* Set by the sampling thread before SESSION_STARTED: */
    sp_error *fallback_cause; /* why the perf engine was not used */
    int64_t start_ns, start_unix_ns;
    struct usage usage_at_start;

    /* The sampling thread's, until it ends: */
    sp_error *error;
    int64_t end_ns;
    struct usage usage;
    bool interrupted, timed_out, left_children;
};

static inline void session_raise(struct session *session, enum session_flag flag)
{
    __atomic_or_fetch(&session->flags, flag, __ATOMIC_RELEASE);
}

static inline bool session_has(const struct session *session, enum session_flag flag)
{
    return __atomic_load_n(&session->flags, __ATOMIC_ACQUIRE) & flag;
}

/* The CPU time of the recording itself, once the sampling thread has ended. */
static inline struct usage session_used(const struct session *session)
{
    return (struct usage){MAX(session->usage.user_ns - session->usage_at_start.user_ns, 0),
                          MAX(session->usage.system_ns - session->usage_at_start.system_ns, 0)};
}

/* sampling.c: the sampling thread. It closes the channel when it is done. */
void *session_sample(void *session);

enum profile_extent {
    EXTENT_CHANGES, /* since the last profile */
    EXTENT_SO_FAR,
    EXTENT_FINAL, /* with the time that no sample saw */
};

/* summary.c */
MUST_USE sp_error *session_profile(struct session *session, enum profile_extent extent,
                                   sp_profile **profile);
