/* Events that no kernel record brings, made up from what /proc shows. */
#pragma once

#include "channel.h"

/* Takes the result of read_code_mappings(). */
MUST_USE sp_error *send_mappings(struct channel *channel, uint32_t pid, char *lines);
MUST_USE sp_error *send_name(struct channel *channel, uint32_t pid, uint32_t tid, const char *name,
                             bool drops_mappings);
/* Sends the names and mappings of a process that was running before the recording. */
MUST_USE sp_error *send_process(struct channel *channel, uint32_t pid);
MUST_USE sp_error *send_kernel_mappings(struct channel *channel);
