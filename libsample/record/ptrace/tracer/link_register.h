/*
 * On AArch64 a leaf function keeps its return address in the link register, which /proc omits. A
 * traced call's entry stop shows it. A thread that is blocked in an untraced call is interrupted
 * once to read it, and then re-enters its wait as a traced call.
 */
#pragma once

#include "stopped.h"

#include "libsample/record/offcpu/sampler.h"

/* Scans forward from `pc` until the code shows whether the function has saved the register. */
bool link_register_is_needed(uint32_t tid, uint64_t pc);
/* Whether a thread blocked in this call has made no progress that a stop could cut short. */
bool link_register_may_stop(const struct system_call *call);
/* Adds the link register and frame pointer to `sampled`. False if the thread has moved since. */
bool link_register_complete(const struct stopped *thread, struct registers *sampled);
