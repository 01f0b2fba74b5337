/*
 * Where the kernel adjusts the period of a software event, a sample carries the distance to the
 * next one, and not from the last (perf_swevent_set_period()). Taken as it is, the last period of
 * each counter would count events that never happened.
 */
#pragma once

#include "libsample/base/hash.h"
#include "libsample/trace/events/event.h"

/* All zeros has seen no sample. */
struct coming_periods {
    struct int_map by_counter;
    int64_t sum; /* the most that can have happened since each counter's last sample */
};

/* Gives a sample the period that its counter's previous one carried. */
void coming_periods_weigh(struct coming_periods *periods, struct sample_event *sample);
