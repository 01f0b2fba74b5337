/* Decides when a recording ends: on a signal, after its duration, or when no target remains. */
#pragma once

#include "session.h"

/* Zero-initialize, and set `signals`. */
struct ending {
    int signals;                                 /* a signalfd for stop_signals() and job control */
    int64_t first_request_ns;                    /* time of the first stop request, or 0 */
    int64_t next_reading_ns, command_seen_at_ns; /* next poll of the targets; command last alive */
    int64_t busy_at_ns, busy_usage_ns; /* when its children last used CPU time, and their total */
    bool found_none;                   /* the last poll found none of the command's processes */
};

/* The signals that ask a recording to stop. */
sigset_t stop_signals(void);
/* A download_watcher callback, for any thread: false once the user has asked to stop waiting. */
bool ending_allows_download(void *session, const struct download *download);
MUST_USE sp_error *ending_check(struct ending *ending, struct session *session, bool *is_over);
