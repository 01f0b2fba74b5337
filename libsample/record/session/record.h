/* Recording one run of a command, running processes or the whole machine. */
#pragma once

#include "libsample/record/options.h"

struct recording {
    sp_profile *profile;
    int exit_status;  /* as a shell reports it; 126 or 127 with the error if it could not run */
    int signal;       /* that killed the command, or 0 */
    bool interrupted; /* the recorder was told to stop */
    bool died_of_ctrl_c;
    bool timed_out;
    bool is_left_running; /* the command did not end on SIGTERM when the time was up */
    int64_t samples;
    int64_t elapsed_ns, user_ns, system_ns;
    uint32_t pid; /* the command's */
};

/* Fails for an unknown name. *is_event is false for the names of CPU time. */
MUST_USE sp_error *record_check_event(const char *name, bool *is_event);
/* The signals that record() reads from signalfds. */
sigset_t record_signals(void);
void record_prepare_process(struct inheritance *inheritance);
/*
 * The caller must block record_signals() in all threads and leave SIGCHLD at its default action. To
 * follow a command's orphans, the process must be a child subreaper. An event or the whole machine
 * cannot be combined with `wall` or with the ptrace engine.
 */
MUST_USE sp_error *record(const struct record_options *options, struct recording *recording);
