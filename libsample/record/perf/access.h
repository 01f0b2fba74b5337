/* Opening a perf event, and what to say when that fails. */
#pragma once

#include "libsample/record/options.h"

#include <linux/perf_event.h>

/* An event that counts nothing, on the clock and with the identifying fields that all ours have. */
struct perf_event_attr dummy_event(void);
/* With `adapts`, gives up what an older kernel lacks, and kernel samples if they are not allowed.
 */
int event_open(struct perf_event_attr *attributes, uint32_t tid, uint32_t cpu, bool adapts);
/* From errno. *denied is set where another engine might do. */
sp_error *explain_open_failure(const struct record_options *options,
                               const struct perf_event_attr *attributes, uint32_t tid,
                               bool *denied);
/* What to add to the time in a record, which ignores time namespaces. */
int64_t record_clock_offset(void);
