/*
 * One process's breakpoints as perf events, which record each hit without stopping the thread.
 *
 * Only new threads inherit them. A child process gets its own, so that moving or closing one
 * process's breakpoints never affects another's.
 */
#pragma once

#include "exit_choice.h"

#include "libsample/record/perf/stream.h"
#include "libsample/record/ptrace/debug_registers.h"

struct perf_breakpoints {
    /* The entries, and then the exits. A slot has an event for each thread on each CPU. */
    struct breakpoint_slot {
        uint64_t address;
        VEC(int) events;
    } slots[BREAKPOINT_SLOTS];
    size_t entry_count;
    uint64_t read_format;
    struct exit_choice choice;
};

/* For an address of 0, the event is off. */
struct perf_event_attr breakpoint_attributes(uint64_t address);
/* Turns a sample from those events into an EVENT_BREAKPOINT, which is yet to be classified. */
void breakpoint_from_sample(struct event *event);

/* Needs `choice` started. Leaves `spare` of the processor's slots for the tracer. */
MUST_USE sp_error *perf_breakpoints_open(struct perf_breakpoints *breakpoints,
                                         struct stream *stream, uint32_t pid, size_t spare);
/* Moves the exits, if the choice is outdated. */
void perf_breakpoints_review(struct perf_breakpoints *breakpoints);
/* Keeps `choice`. Returns how many records the events have lost, as far as the kernel tells. */
int64_t perf_breakpoints_close(struct perf_breakpoints *breakpoints);
