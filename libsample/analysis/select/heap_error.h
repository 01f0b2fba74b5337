/* The sampling error of a heap's metrics, where a sample's weight depends on its block's size. */
#pragma once

#include "stacks.h"

/* Sets the kind and precision of a metric of METRIC_KIND_HEAP, and leaves any other alone. */
void heap_measure(struct stacks *stacks);
