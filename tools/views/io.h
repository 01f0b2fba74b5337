#pragma once

#include "report.h"

/* Adds the costliest system calls, if they took much of the time in `view`. */
MUST_USE sp_error *mention_top_calls(struct report *report, const struct view *view);
