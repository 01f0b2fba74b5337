#pragma once

#include "report.h"

/* Adds a sentence about the longest burst, if a reader of the totals should know of it. */
MUST_USE sp_error *mention_large_burst(struct report *report, const struct stacks *stacks);
