/* The labels of a wait for a lock. */
#pragma once

#include "processes.h"

/* Adds none unless the event is of such a wait. */
MUST_USE sp_error *lock_labels_add(struct processes *processes, const struct event *event,
                                   uint32_t *labels);
