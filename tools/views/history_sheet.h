/* What the parts of --history share. */
#pragma once

#include "report.h"

#include "libsample/analysis/history/changes.h"
#include "libsample/analysis/history/ramps.h"

struct history_sheet {
    struct report *report;
    const struct cost_history *history;
    struct cost_history own_history; /* unless the report brings one */
    struct bins bins;
    history_change_vec changes;
    VEC(bool) is_shown;  /* by change */
    VEC(bool) is_wanted; /* by function; empty without a pattern */
    struct memory_log memory;
    ramp_vec ramps;
    struct clock_range extent;
    int64_t origin_ns;
};

/* A function that lives as long as the sheet. */
const struct row *kept_function(struct history_sheet *own, uint32_t id);
MUST_USE sp_error *add_history_chart(struct history_sheet *own);
