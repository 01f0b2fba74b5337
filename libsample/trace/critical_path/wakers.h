/* Finds the thread that ended a wait: from the kernel's wake-up events, from what was waited for,
 * or else by inference. specs/sampling.md lists the cases. */
#pragma once

#include "inference.h"

/* Unless `uses_kernel` is set, ignores the wakers that the kernel reported. */
MUST_USE sp_error *waker_find(struct inference *inference, uint32_t thread, uint32_t wait,
                              bool uses_kernel, struct waker *waker);
/* The activity that created a thread. */
struct waker waker_of_creation(const struct thread_index *index, uint32_t thread);
