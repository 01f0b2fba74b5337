#pragma once

#include "report.h"

/* Adds the most contended lock and its main waiter and holder, if it cost much of the wall time. */
MUST_USE sp_error *mention_top_lock(struct report *report, const struct view *wall);
