/*
 * Finishes a system call that was interrupted only because its thread is traced.
 *
 * The thread's pc is moved back to the call instruction, with the arguments of a follow-up call
 * (followup.h). When that returns, the original arguments and the accumulated result are restored,
 * and the call is checked again. A signal that the program does not ignore ends the resumption with
 * the result that it would have caused anyway. A call with a timeout (timeouts.h) is interrupted
 * once more at its original deadline, and returns its timeout result.
 *
 * While a follow-up's arguments differ from the call's, only the tracer can restore them; otherwise
 * the program would transfer some bytes twice. So the tracer outlives the recorder, and if it is
 * killed at such a moment, the kernel kills the program too (PTRACE_O_EXITKILL).
 */
#pragma once

#include "timeouts.h"

#include <sys/ptrace.h>

enum {
    TRACER_OPTIONS = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                     PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD
};

/* A follow-up is issued when the registers are set for it, and entered at its entry stop. */
enum resumption_phase { RESUMPTION_NONE, RESUMPTION_ISSUED, RESUMPTION_ENTERED };

/* A side effect that the program can observe despite the resumption. */
enum harm {
    HARM_NONE,
    HARM_EARLY_RETURN,
    HARM_LATE_TIMEOUT,
    HARM_LOST_ERROR, /* a follow-up consumed a socket error meant for the next call */
};

/* What the tracer observed of the call that has just returned. */
struct call_record {
    int64_t began_at;       /* approximate if the call was untraced */
    int64_t blocked_at;     /* when its last sleep was first seen, or 0 */
    bool predates_attach;   /* the call was in progress at attach, so its start is unknown */
    uint64_t known_filters; /* the number of seccomp filters that the tracer also has */
};

/* All zeros when no call is being resumed. */
struct resumption {
    enum resumption_phase phase;
    struct partial_call partial;
    struct followup followup;
    bool has_other_arguments;
    unsigned queried, querying; /* bit sets of the socket options read through the thread */
    struct call_record record;
    int64_t progressed_at;
    int64_t deadline;   /* 0 for none */
    bool may_be_late;   /* if the call times out */
    bool drops_sigpipe; /* the last follow-up raised one that the original call would not */
};

/* For a thread that is returning from a call whose result may be short. */
enum harm resumption_begin(struct resumption *resumption, struct stopped *thread,
                           struct call_record record);
/* At a follow-up's exit stop. `was_interrupted`: tracing may have interrupted that call too. */
enum harm resumption_continue(struct resumption *resumption, struct stopped *thread,
                              int64_t blocked_at, bool was_interrupted);
/* Returns the result so far to the program. Not while a follow-up is in the kernel. */
void resumption_end(struct resumption *resumption, struct stopped *thread);
/* False if the call would finish correctly without the tracer. */
bool resumption_needs_tracer(const struct resumption *resumption);
