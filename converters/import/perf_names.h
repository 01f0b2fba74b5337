/* Names a separate metric for each perf event, for both perf.data and perf script text. */
#pragma once

#include "libsample/base/hash.h"
#include "libsample/base/text.h"

#define OFF_CPU_EVENT "offcpu-time"

struct event_metric {
    const char *event; /* as perf spells it */
    sp_metric metric;
    uint32_t kind; /* shared by events that count the same thing */
    size_t column; /* in the profile; 0 until it is used */
};

/* Zero-initialize before use. */
struct event_metrics {
    VEC(struct event_metric) list;
    struct interner spellings, names, kinds;
};

/*
 * Appends an event, such as "cycles:ppp", to `list`. The first event of a kind gets the plain name.
 * `clock` is "cpu-clock" or "task-clock" if the event's attributes show that, and otherwise NULL.
 */
MUST_USE sp_error *event_metrics_add(struct event_metrics *metrics, const char *event,
                                     const char *clock);
/* Adds the event's metric to the profile, unless it is already there. */
MUST_USE sp_error *event_metric_use(struct event_metric *event, sp_profile *profile);
/* Warns if two events are of the same kind, since a report shows only one of them. */
MUST_USE sp_error *event_metrics_warn(const struct event_metrics *metrics, sp_profile *profile,
                                      const char *run);
void event_metrics_free(struct event_metrics *metrics);
