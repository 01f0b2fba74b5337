/* Runs a command: fork, wait at a gate so that an engine can attach, exec, and reap. */
#pragma once

#include "usage.h"

#include "libsample/base/hash.h"

#include <signal.h>
#include <sys/resource.h>

enum { CANNOT_RUN = 126, NOT_FOUND = 127, KILLED_BY_SIGNAL = 128 }; /* a shell's exit statuses */

/* The state from before the process was prepared for recording. The command gets it back. */
struct inheritance {
    sigset_t blocked;
    struct sigaction on_child;
    struct rlimit open_files;
};

struct invocation {
    char *const *argv;
    bool discards_output;
    const struct inheritance *inheritance;
};

/* Separates this run's children from those that earlier runs left behind. */
struct child_accounting {
    bool has_leftovers;
    struct int_map own;    /* with leftovers: the processes and threads of this run */
    struct usage excluded; /* of reaped children that are not this run's */
    /* Peak RSS: of earlier runs, of our forked copy before its exec, and of this run. */
    long earlier_peak_kib, inherited_peak_kib, peak_kib;
};

struct command {
    const char *name;
    pid_t pid;    /* 0 if there is no command */
    int gate;     /* the child runs once this is written to */
    int report;   /* closes on exec, or delivers errno */
    pid_t tracer; /* set before the fork, if one is to attach */
    int start_error;
    bool has_started, has_exited;
    bool children_remain;
    bool has_pending_stop; /* by Ctrl-Z, but not stopped yet */
    int exit_status;       /* as a shell reports it */
    int signal;            /* that killed it, or 0 */
    struct child_accounting children;
};

#define NO_COMMAND ((struct command){.gate = -1, .report = -1})

/* The child waits for command_release(). `environment` has NAME=VALUE overrides. Calls
 * malloc_trim() first, so that our free memory does not count towards the command's peak RSS. */
MUST_USE sp_error *command_fork(struct command *command, const struct invocation *invocation,
                                const string_vec *environment);
void command_release(struct command *command);
/* Checks, without blocking, whether the exec has succeeded or failed. */
void command_check_start(struct command *command);
MUST_USE sp_error *command_add_task(struct command *command, uint32_t tid);
/* Reaps every child that has exited. */
void command_reap(struct command *command);
/* The command and its descendants that still exist. */
MUST_USE sp_error *command_list_processes(const struct command *command, id_vec *pids);
struct usage command_reaped_usage(const struct command *command);
/* Peak RSS of the largest reaped process, in bytes; 0 if unknown. */
uint64_t command_max_rss(const struct command *command);
/* A command that was never released exits without running. */
void command_close(struct command *command);
/* The ELF file that the command will run, or NULL. */
struct elf_file *command_open_binary(const char *name);
