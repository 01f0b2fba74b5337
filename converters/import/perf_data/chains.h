/*
 * perf has several ways to store a sample's callers. Each becomes the one kind of chain that the
 * trace follows: the kernel's frames and then the user's, in this machine's byte order.
 */
#pragma once

#include "libsample/base/hash.h"
#include "libsample/trace/events/perf_record.h"

/* What tells a chain that met a limit from one that is only long. */
struct chain_history {
    size_t deepest;
    struct int_map outermost; /* the last addresses of chains that met no limit */
};

/* All zeros is ready. An event borrows its chain until the next call. */
struct chains {
    address_vec kernel, user, joined;
    struct chain_history by_kernel, by_branches, by_deferred;
    uint32_t branch_limit; /* the size of the processor's branch record, if known */
    struct interner deferred;
    struct int_map deferred_of_key;
    uint64_t full_branch_records, lost_user_parts;
};

MUST_USE sp_error *chains_rebuild(struct chains *chains, const struct perf_layout *layout,
                                  const struct perf_extras *extras, struct event *sample);
/* Makes a sample's stack one kernel address. */
MUST_USE sp_error *chains_replace(struct chains *chains, uint64_t address, struct event *sample);
void chains_free(struct chains *chains);

/*
 * With perf record --call-graph fp,defer the user's frames come in a later record, as the thread
 * leaves the kernel. *key stands for it until chains_forget_deferred().
 */
MUST_USE sp_error *chains_keep_deferred(struct chains *chains, const struct event *record,
                                        uint64_t cookie, uint64_t *key);
void chains_forget_deferred(struct chains *chains, uint64_t key);
/* For an event that chains_rebuild() has seen, or one that is no sample. */
bool chains_await_deferred(const struct chains *chains, const struct event *event);
MUST_USE sp_error *chains_join_deferred(struct chains *chains, struct event *event);
