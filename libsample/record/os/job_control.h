/*
 * Standing in for the command towards its shell, which sees only the recorder.
 *
 * Ctrl-Z reaches both. The recorder does not stop for it, but when the command does: so a program
 * that ignores it runs on, and one that stops itself gives the terminal back.
 */
#pragma once

#include "command.h"

#include <sys/signalfd.h>

/* Adds those that are meant for the command, and do not end a recording. */
void job_control_add_signals(sigset_t *signals);
/* False if the signal is none of those. */
bool job_control_take_signal(struct command *command, const struct signalfd_siginfo *signal);
/* After a SIGCHLD. It returns once the job has been continued. */
void job_control_follow_stop(struct command *command);
