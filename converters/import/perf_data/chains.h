/*
 * Normalizes perf's several encodings of a call chain to the one that the trace accepts: kernel
 * frames, then user frames, in host byte order.
 */
#pragma once

#include "libsample/base/hash.h"
#include "libsample/trace/events/perf_record.h"

/* Evidence for distinguishing a truncated chain from one that is merely deep. */
struct chain_history {
    size_t max_depth;
    struct int_map roots; /* the root addresses of chains below the limit */
};

/* Zero-initialize before use. An event borrows its chain until the next call. */
struct chains {
    address_vec kernel, user, joined;
    struct chain_history by_kernel, by_branches, by_deferred;
    uint32_t branch_limit; /* the depth of the processor's LBR, if known */
    struct interner deferred;
    struct int_map deferred_of_key;
    uint64_t lbr_overflows, lost_deferred;
};

MUST_USE sp_error *chains_rebuild(struct chains *chains, const struct perf_layout *layout,
                                  const struct perf_extras *extras, struct event *sample);
/* Replaces a sample's stack with a single kernel address. */
MUST_USE sp_error *chains_replace(struct chains *chains, uint64_t address, struct event *sample);
void chains_free(struct chains *chains);

/* With perf record --call-graph fp,defer, the user frames arrive in a later record, when the thread
 * leaves the kernel. *key identifies the stored frames until chains_forget_deferred(). */
MUST_USE sp_error *chains_keep_deferred(struct chains *chains, const struct event *record,
                                        uint64_t cookie, uint64_t *key);
void chains_forget_deferred(struct chains *chains, uint64_t key);
/* A sample must have been through chains_rebuild() first. */
bool chains_is_incomplete(const struct chains *chains, const struct event *event);
MUST_USE sp_error *chains_join_deferred(struct chains *chains, struct event *event);
