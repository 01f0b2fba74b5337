/* Opens perf events, and explains failures. */
#pragma once

#include "libsample/record/options.h"

#include <linux/perf_event.h>

/* An event that counts nothing, with the clock and sample ids that all our events share. */
struct perf_event_attr dummy_event(void);
/* Whether this user may open events, but none that sample the kernel. */
bool perf_sees_only_user_space(void);
/* With `adapts`, drops features that the kernel lacks, and kernel samples if forbidden. */
int event_open(struct perf_event_attr *attributes, uint32_t tid, uint32_t cpu, bool adapts);
/* Builds an error from errno. Sets *denied if another engine might work. */
sp_error *explain_open_failure(const struct record_options *options,
                               const struct perf_event_attr *attributes, uint32_t tid,
                               bool *denied);
/* The offset to add to record timestamps, which ignore time namespaces. */
int64_t record_clock_offset(void);
