/* Pairs a breakpoint's hits with the calls in progress on its thread, by the stack pointer. */
#pragma once

#include "libsample/trace/events/event.h"

struct call_frame {
    uint64_t slot; /* the address of the return address */
    uint64_t return_address;
};

enum call_fate {
    FATE_CONTINUES,
    FATE_LOOPS, /* the hit is a jump to the call's own first instruction, and no new call */
    FATE_RETURNS,
    FATE_IS_GONE, /* it ended unseen, as by an exception or a longjmp */
};

static inline struct call_frame call_frame_at_entry(const struct breakpoint_event *hit)
{
    return (struct call_frame){hit->sp, hit->top};
}

/* Apply it to the innermost call, until one continues or loops. */
static inline enum call_fate call_fate(struct call_frame frame, const struct breakpoint_event *hit)
{
    bool is_at_frame = hit->sp == frame.slot && hit->top == frame.return_address;
    if (hit->sp < frame.slot)
        return FATE_CONTINUES;
    if (hit->is_entry)
        return is_at_frame && hit->may_be_loop ? FATE_LOOPS : FATE_IS_GONE;
    if (is_at_frame)
        return hit->is_return_instruction ? FATE_RETURNS : FATE_CONTINUES;
    return hit->sp == frame.slot + WORD_SIZE && hit->pc == frame.return_address ? FATE_RETURNS
                                                                                : FATE_IS_GONE;
}
