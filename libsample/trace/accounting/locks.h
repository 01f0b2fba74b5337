/* The labels of a wait for a lock, and of what its holder does. */
#pragma once

#include "libsample/trace/address_space/processes.h"

/* Adds `holds`, unless the set has it for this lock. */
MUST_USE sp_error *hold_label_add(struct processes *processes, uint32_t pid, uint64_t lock,
                                  uint32_t *labels);
/* Those that a sample or a look itself tells of. */
MUST_USE sp_error *lock_labels_add(struct processes *processes, const struct event *event,
                                   uint32_t *labels);
