#pragma once

#include "report.h"

/* A sentence for each function whose calls were timed. */
MUST_USE sp_error *mention_timed_calls(struct sheet *sheet, const struct stacks *stacks);
