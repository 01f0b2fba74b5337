/*
 * Finishing a system call that was interrupted only because its thread is traced.
 *
 * The thread is set back to the instruction that made the call, with the arguments of what is left
 * (remainder.h). When that piece returns, the original arguments and the sum so far go back into
 * the registers, and the call is judged afresh. A signal that the program heeds ends this at once,
 * with the result that it would have caused by itself. A call that has a timeout (timeouts.h) is
 * interrupted once more when the original one is due, and made to say that it timed out.
 *
 * While a piece has other arguments than the call, only the tracer can put them right, and without
 * it the program would move some bytes twice. That is why the tracer outlives the recorder. Should
 * the tracer itself be killed just then, the kernel kills the program too (PTRACE_O_EXITKILL).
 */
#pragma once

#include "timeouts.h"

#include <sys/ptrace.h>

enum {
    TRACER_OPTIONS = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                     PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD
};

enum resumption_phase { RESUMPTION_NONE, RESUMPTION_ISSUED, RESUMPTION_ENTERED };

/* What the program has noticed all the same. */
enum harm {
    HARM_NONE,
    HARM_CUT_SHORT,
    HARM_LATE_TIMEOUT,
    HARM_LOST_ERROR, /* a piece has taken a socket's error, which the next call should have got */
};

/* What the tracer knows of the call, or the piece, that has just returned. */
struct call_record {
    int64_t began_at;       /* or soon before */
    int64_t blocked_at;     /* when its last sleep was first seen, or 0 */
    bool is_older;          /* it may have begun long before, as we attached during it */
    uint64_t known_filters; /* so many of its seccomp filters are the tracer's too */
};

/* All zeros resumes nothing. */
struct resumption {
    enum resumption_phase phase;
    struct cut_call cut;
    struct piece piece;
    bool has_other_arguments;
    unsigned asked, asking; /* socket options that the thread was made to read; a bit for each */
    struct call_record record;
    int64_t progressed_at;
    int64_t deadline;   /* 0 for none */
    bool may_be_late;   /* if it ends by its timeout */
    bool drops_sigpipe; /* the last piece has raised one that the whole call would not have */
};

/* For a thread on its way out of a call whose result may be cut. */
enum harm resumption_begin(struct resumption *resumption, struct stopped *thread,
                           struct call_record record);
/* At the exit of a piece. `was_interrupted` if that too may have been our doing. */
enum harm resumption_continue(struct resumption *resumption, struct stopped *thread,
                              int64_t blocked_at, bool was_interrupted);
/* For a signal that the program heeds, before the piece is entered. */
void resumption_abandon(struct resumption *resumption, struct stopped *thread);
/* False if the call would end as it should without the tracer. */
bool resumption_needs_tracer(const struct resumption *resumption);
