/* Decodes what a blocked thread waits for, from its system call and the memory it points to. */
#pragma once

#include "futexes.h"

#include "libsample/record/syscalls/pipes.h"

/* Call while the thread is blocked. */
MUST_USE sp_error *wait_decode(struct futexes *futexes, uint32_t pid, uint32_t tid,
                               const struct system_call *call, struct wait_target *wait_target);
/* Adds what a read or a write waits for. This is slower, and may come after the wait. */
MUST_USE sp_error *wait_decode_transfer(struct pipes *pipes, const struct operands *operands,
                                        struct wait_target *wait_target);
