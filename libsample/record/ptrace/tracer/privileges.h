/* Programs that do not run as they should while they are traced, as seen when they start. */
#pragma once

#include "stopped.h"

enum exec_verdict {
    EXEC_AS_USUAL,
    EXEC_LOST_PRIVILEGES, /* of a set-user-id, set-group-id or capable file */
    EXEC_UNREADABLE,      /* so that is not known */
};

enum exec_verdict exec_judge(uint32_t pid);
/*
 * For a thread that is stopped in its exec. Once it is detached, it starts the same program anew,
 * which then gets its privileges. None of the program's code has run by then.
 */
bool exec_arrange_repeat(struct stopped *thread);

/* What its dynamic symbols tell of a program's own use of ptrace. */
struct ptrace_use {
    bool is_debugger;
    bool checks_for_leaks; /* LeakSanitizer traces its own process as that ends, or fails it */
};

struct ptrace_use exec_ptrace_use(uint32_t pid);

/* For a process whose environment was not ours to set. */
#define LEAK_CHECK_FAILS                                                                   \
    "has LeakSanitizer, which cannot run under ptrace, so it fails if it ends during the " \
    "recording"
