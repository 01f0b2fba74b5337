/* The labels of lock waits and lock holds. */
#pragma once

#include "libsample/trace/address_space/processes.h"

/* Adds the label `holds`, unless the set already has it for this lock. */
MUST_USE sp_error *hold_label_add(struct processes *processes, uint32_t pid, uint64_t lock,
                                  uint32_t *labels);
/* Adds the lock labels that follow from the sample event alone. */
MUST_USE sp_error *lock_labels_add(struct processes *processes, const struct event *event,
                                   uint32_t *labels);
