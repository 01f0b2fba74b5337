/*
 * Job control on behalf of the command, whose shell sees only the recorder. Ctrl-Z reaches both,
 * but the recorder stops only when the command does. So a program that ignores SIGTSTP keeps
 * running, and one that stops itself returns the terminal to the shell.
 */
#pragma once

#include "command.h"

#include <sys/signalfd.h>

/* Adds the signals that are meant for the command and do not end a recording. */
void job_control_add_signals(sigset_t *signals);
/* Handles one of those signals; false for any other. */
bool job_control_take_signal(struct command *command, const struct signalfd_siginfo *signal);
/* Call after SIGCHLD. If the command stopped, returns once the job is continued. */
void job_control_follow_stop(struct command *command);
