/*
 * When the kernel adjusts a software event's period, a sample carries the distance to the next
 * sample, not from the previous one (perf_swevent_set_period()). Used as is, each counter's last
 * period would count events that never happened.
 */
#pragma once

#include "libsample/base/hash.h"
#include "libsample/trace/events/event.h"

struct next_periods {
    struct int_map by_counter;
    int64_t sum; /* upper bound on the events since each counter's last sample */
};

/* Sets a sample's weight to the period that its counter's previous sample carried. */
void next_periods_weigh(struct next_periods *periods, struct sample_event *sample);
