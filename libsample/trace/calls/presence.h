/* What a sample's stack shows about a call that has begun, and has not been seen to end. */
#pragma once

#include "frames.h"

#include "libsample/trace/address_space/stacks.h"

enum presence {
    PRESENCE_UNKNOWN,   /* the stack's copy does not reach the call's frame */
    PRESENCE_PROVEN,    /* the sample is inside the call */
    PRESENCE_DOUBTFUL,  /* the return address is there, but may be another function's by now */
    PRESENCE_ELSEWHERE, /* the thread is above the frame, perhaps on another stack for a while */
    PRESENCE_GONE,
};

enum { CALL_FUNCTION, CALL_CALLER, CALL_SITES };

/* The sample has registers, and `stack` is its unwound stack. */
MUST_USE sp_error *find_presence(const struct stack_table *stacks, struct call_frame frame,
                                 const uint32_t sites[CALL_SITES], const struct event *sample,
                                 uint32_t stack, enum presence *presence);
