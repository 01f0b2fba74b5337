/*
 * Records one run of a command, running processes or the whole machine, with two threads.
 *
 * The sampling thread (supervisor.c) selects the sources, starts the command and runs the rounds
 * that recorder.h describes, until ending.c stops it. targets.c supplies the measured CPU total
 * that closes each interval. The calling thread (record.c) applies the events to a trace, calls the
 * hooks, and has summary.c build each checkpoint and profile.
 *
 * Events flow one way, through the channel; session.h states which thread owns the other state.
 */
#pragma once

#include "libsample/record/options.h"

struct recording {
    sp_profile *profile;
    int exit_status;  /* as a shell reports it; 126 or 127, with an error, if exec failed */
    int signal;       /* that killed the command, or 0 */
    bool interrupted; /* the recorder received a stop signal */
    bool died_of_ctrl_c;
    bool timed_out;
    bool is_left_running; /* the command survived SIGTERM after the duration */
    int64_t samples;
    int64_t elapsed_ns, user_ns, system_ns;
    uint32_t pid; /* the command's */
};

/* Fails for an unknown name. *is_event is false for the names of CPU time. */
MUST_USE sp_error *record_check_event(const char *name, bool *is_event);
/* The signals that record() reads from signalfds. */
sigset_t record_signals(void);
/*
 * The caller must block record_signals() in all threads and leave SIGCHLD at its default action. To
 * follow a command's orphans, the process must be a child subreaper. The options `event` and
 * `whole_machine` cannot be combined with `wall` or with the ptrace engine.
 */
MUST_USE sp_error *record(const struct record_options *options, struct recording *recording);
