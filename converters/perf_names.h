#pragma once

#include "libsample/base/text.h"

/* The metric for an event as perf spells it, such as "cycles:ppp". `name` holds the result's. */
sp_metric perf_event_metric(const char *event, struct text *name);
