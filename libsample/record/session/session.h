/* The state that the two threads of a recording share. */
#pragma once

#include "targets.h"

#include "libsample/profile/runs.h"
#include "libsample/record/channel.h"
#include "libsample/record/os/quota.h"

enum session_flag {
    SESSION_STARTED = 1,
    SESSION_WANTS_CHECKPOINT = 2,
    SESSION_LINGERS = 4,   /* the command has exited, but its children are busy */
    SESSION_ABANDONED = 8, /* the receiving thread has failed */
    SESSION_SAMPLING_ENDED = 16,
    SESSION_SKIPS_DOWNLOADS = 32,
};

/* The part of a recording that one profile covers. */
struct interval {
    int64_t start_ns;
    int64_t clock_step_ns; /* by which the date has been set since the recording began */
    int64_t written_ns;    /* length covered by the last checkpoint */
    bool is_first;
    /* Once it has ended: */
    int64_t end_ns;
    struct usage used;
    int64_t throttled_ns;
    struct text notes; /* each one's code and message, NUL-terminated; not in the last interval */
};

/* Why a recording was stopped early. */
struct stop_cause {
    bool interrupted, saw_ctrl_c, timed_out;
};

struct session {
    const struct record_options *options;
    struct run_name run;
    struct channel channel;
    unsigned flags;                   /* atomic */
    int64_t skip_downloads_before_ns; /* atomic: downloads begun earlier are cancelled */
    struct search_paths paths;        /* from the options, plus our download watcher */

    /* Owned by the receiving thread, from SESSION_STARTED on: */
    struct trace *trace;
    struct interval interval;

    /* Set by the sampling thread before SESSION_STARTED, with `recorder.sampling`: */
    sp_error *fallback_cause; /* why the perf engine was not used */
    int64_t start_ns, start_unix_ns;

    /* Owned by the sampling thread, until it ends: */
    struct command command;
    struct recorder recorder;
    struct targets targets;
    sp_error *error;
    int64_t end_ns;
    struct quota quota;
    double runnable_share; /* share of the run in which a thread was running or runnable */
    struct stop_cause stop;
};

/* A continuous recording must be cheap, and needs no finer times than a part of its interval. */
static inline int64_t least_poll_interval(const struct record_options *options)
{
    enum { POLLS_PER_INTERVAL = 16 };
    return MIN(options->every_ns / POLLS_PER_INTERVAL, 2 * NS_PER_S);
}

static inline void session_set(struct session *session, enum session_flag flag)
{
    __atomic_or_fetch(&session->flags, flag, __ATOMIC_RELEASE);
}

/* Returns whether the flag was set. */
static inline bool session_clear(struct session *session, enum session_flag flag)
{
    return __atomic_fetch_and(&session->flags, ~(unsigned)flag, __ATOMIC_ACQ_REL) & flag;
}

static inline bool session_has(const struct session *session, enum session_flag flag)
{
    return __atomic_load_n(&session->flags, __ATOMIC_ACQUIRE) & flag;
}
