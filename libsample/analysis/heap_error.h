/* The sampling error of a heap's metrics, where a sample's weight depends on its block's size. */
#pragma once

#include "stacks.h"

/* Sets `heap_rate` if the metric is one of a heap that was recorded here; else does nothing. */
void heap_measure(struct stacks *stacks);
