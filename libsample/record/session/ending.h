/* When a recording is over: by a signal, by its time, or because nobody is left. */
#pragma once

#include "session.h"

/* All zeros, with `signals` set, is a fresh one. */
struct ending {
    int signals;              /* a signalfd for stop_signals(), and job control's */
    int64_t first_request_ns; /* when we were first asked to stop, or 0 */
    int64_t next_reading_ns, command_seen_at_ns;
    int64_t busy_at_ns, busy_usage_ns;
    bool found_none; /* of the command's processes, at the last reading */
};

/* Those that ask a recording to stop. */
sigset_t stop_signals(void);
/* For a download_watcher, on any thread: false once the user has asked to stop waiting. */
bool ending_allows_download(void *session, const struct download *download);
MUST_USE sp_error *ending_check(struct ending *ending, struct session *session, bool *is_over);
