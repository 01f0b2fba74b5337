/*
 * Completes and bounds the labels `syscall` and `resource`.
 *
 * A resource's weight is known only in the end, so the trace keeps thousands of names, and a write
 * folds each call's light ones (profile/resources.h). A sample that its source could not label
 * gets its call from its kernel frames, if it has any.
 */
#pragma once

#include "libsample/profile/resources.h"
#include "libsample/trace/accounting/ledger.h"
#include "libsample/trace/events/label_sets.h"

/* Replaces *set with one that has a sample's labels too. Once `admitted` is full, a new resource is
 * replaced by a group. */
MUST_USE sp_error *call_labels_add(struct interner *admitted, struct label_sets *sets,
                                   struct bytes pairs, uint32_t *set);

/* The folded resources of each call. All zeros is empty. */
struct call_resources {
    struct interner calls;
    VEC(struct resource_set) by_call;
};

MUST_USE sp_error *call_resources_fold(struct call_resources *resources,
                                       const struct aggregates *aggregates,
                                       const struct label_sets *sets);
/* Replaces the resource among an aggregate's labels. */
void call_resources_apply(const struct call_resources *resources, label_vec *labels);
void call_resources_free(struct call_resources *resources);

/* The system call or page fault that a symbolized stack's kernel frames are in, or NULL. */
const char *call_in_kernel_frames(const struct stack_table *stacks, uint32_t stack);
