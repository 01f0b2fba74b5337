/* Each of perf's events gets a metric of its own, whether it comes from perf.data or from text. */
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

/* All zeros is an empty set. */
struct event_metrics {
    VEC(struct event_metric) list;
    struct interner spellings, names, kinds;
};

/*
 * Adds an event, such as "cycles:ppp", to the end of `list`. The first of its kind gets the plain
 * name. `clock` is "cpu-clock" or "task-clock" where that is known by other means, or else NULL.
 */
MUST_USE sp_error *event_metrics_add(struct event_metrics *metrics, const char *event,
                                     const char *clock);
/* Gives it a column, unless it has one. */
MUST_USE sp_error *event_metric_use(struct event_metric *event, sp_profile *profile);
/* Warns where one metric might be taken for all of its kind. */
MUST_USE sp_error *event_metrics_warn(const struct event_metrics *metrics, sp_profile *profile,
                                      const char *run);
void event_metrics_free(struct event_metrics *metrics);
