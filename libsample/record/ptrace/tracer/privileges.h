/* Detects, at exec, programs that behave differently under ptrace. */
#pragma once

#include "stopped.h"

enum exec_verdict {
    EXEC_NORMAL,
    EXEC_LOST_PRIVILEGES, /* from set-user-id, set-group-id or file capabilities */
    EXEC_UNREADABLE,      /* so lost privileges cannot be detected */
};

enum exec_verdict exec_check(uint32_t pid);
/* Makes a thread that is stopped in exec repeat that exec once detached, so that the program gets
 * its privileges. None of the program's code runs before that. */
bool exec_arrange_repeat(struct stopped *thread);

/* A program's own use of ptrace, inferred from its dynamic symbols. */
struct ptrace_use {
    bool is_debugger;
    bool checks_for_leaks; /* LeakSanitizer attaches to its own process at exit, or fails */
    bool is_native;        /* the file is readable, and a 64-bit program */
};

struct ptrace_use exec_ptrace_use(uint32_t pid);

/* Warnings for the command, whose LSAN_OPTIONS the recorder sets, and for other processes. */
#define LEAK_CHECK_DISABLED "had LeakSanitizer turned off, because it cannot run under ptrace"
#define LEAK_CHECK_FAILS "uses LeakSanitizer, which will fail if the process exits under ptrace"
