/*
 * On AArch64 a function that calls no other keeps its return address in a register, which /proc
 * does not show. The entry of a traced call does. A thread that waits in an untraced call is
 * stopped once for it, and then goes back to its wait as a traced call.
 */
#pragma once

#include "stopped.h"

#include "libsample/record/offcpu/look.h"

/* Follows the code from `pc` to where the function shows whether it has saved the register. */
bool link_register_is_needed(uint32_t tid, uint64_t pc);
/* Whether a thread that is blocked in it has made no progress that a stop could cut off. */
bool link_register_may_stop(const struct system_call *call);
/* Adds it, and the frame pointer, to a look's registers. False if they are of another place. */
bool link_register_complete(const struct stopped *thread, struct registers *look);
