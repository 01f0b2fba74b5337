/* The calling thread's registers and stack, for the recorder to unwind. */
#pragma once

#include "libsample/record/heap/lanes.h"

#include <stddef.h>

/* Gives the size of the copy. */
size_t stack_capture(struct noted_stack *stack, size_t most);
