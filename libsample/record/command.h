/* Starting a command so that an engine can attach first, and seeing it to its end. */
#pragma once

#include "record.h"

struct command {
    const char *name;
    pid_t pid;  /* 0 if there is no command */
    int gate;   /* the child runs once this is written to */
    int report; /* closes on exec, or delivers errno */
    int start_error;
    bool has_started, has_exited;
    bool children_remain;
    int exit_status;
};

#define NO_COMMAND ((struct command){.gate = -1, .report = -1})

/* The child waits for command_release(). */
MUST_USE sp_error *command_fork(struct command *command, const struct record_options *options);
void command_release(struct command *command);
/* Notices, without waiting, whether exec has worked or failed. */
void command_check_start(struct command *command);
/* Passes on what wait(2) said about any child. */
void command_note_status(struct command *command, pid_t pid, int status);
/* Collects every child that has ended. */
void command_reap(struct command *command);
/* A command that was never released ends without running. */
void command_close(struct command *command);
/* The ELF file that the command will run, or NULL. */
struct elf_file *command_open_binary(const char *name);
