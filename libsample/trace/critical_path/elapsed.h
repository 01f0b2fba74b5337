/*
 * The metric `elapsed`: the ledger's entries that lie on the critical path. Its weights add up to
 * the exact length of the run, with unsampled time in brackets. See specs/sampling.md.
 *
 * While recording, history.h stores each thread's waits and CPU slices. An *activity* is the time
 * that a thread is awake between two waits. At the end:
 *
 *   1. work.h assigns the ledger's samples to threads.
 *   2. wakers.h finds the thread that ended each wait, from evidence or by inference.h.
 *   3. slack.h chooses each activity's predecessor: the waker's activity or the thread's own.
 *   4. path.h walks back from the last thread to exit, giving a list of *spans*. goroutines.h moves
 *      the path with a goroutine, and run_queues.h to the thread that has its CPU.
 *   5. gains.h replays the run to find functions whose speed-up another path would limit.
 *   6. elapsed.c charges the samples in each span against the span's exact length.
 *
 * Spans never overlap, and each is marked as known or guessed. Time that has no path to follow is
 * shared among the threads that are awake (sharing.h).
 */
#pragma once

#include "history.h"

#include "libsample/trace/accounting/ledger.h"
#include "libsample/trace/events/label_sets.h"

struct elapsed {
    struct ledger *ledger;
    struct label_sets *label_sets;
    uint32_t metric; /* 0 if `elapsed` is not recorded */
    bool has_end;    /* the recording waits for a command to exit */
    struct history history;
    int64_t start, charged_until;
    int64_t judged_ns, agreed_ns; /* see struct path */
};

/* Call for each event, after ledger_apply(). */
MUST_USE sp_error *elapsed_apply(struct elapsed *elapsed, const struct event *event,
                                 struct aggregate_key key);
/* Call after the ledger's EVENT_END. `awaited_pid` is the command's if it has exited, or 0. */
MUST_USE sp_error *elapsed_close(struct elapsed *elapsed, int64_t end, uint32_t awaited_pid);
