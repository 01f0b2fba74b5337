/*
 * On AArch64 a function that calls no other keeps its return address in a register, which /proc
 * does not show. A thread that waits in one is stopped once for it, and then goes back to its wait.
 */
#pragma once

#include "stopped.h"

#include "libsample/record/waits/look.h"

/* All zeros knows nothing. */
struct link_register {
    struct event *held_look;  /* owned; it is posted when the stop comes */
    struct wait_position was; /* of the latest such stop; its pc is 0 once the thread has gone on */
    bool is_asked;            /* the stop that we await is for this, and no sample */
    int64_t slices;           /* that the thread had had by then */
};

/* Follows the code from `pc` to where the function shows whether it has saved the register. */
bool link_register_is_needed(uint32_t tid, uint64_t pc);
