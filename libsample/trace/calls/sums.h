/* The ended calls, in bounded memory: the slowest one by one, and the rest summed by class. */
#pragma once

#include "libsample/profile/moment_log.h"
#include "libsample/trace/accounting/call_tags.h"
#include "libsample/trace/events/event.h"
#include "libsample/trace/events/label_sets.h"

/* Calls with equal keys are summed. */
struct call_key {
    uint32_t stack, thread_labels;
    uint32_t own_class, elapsed_class; /* both CLASS_UNTIMED if its length is unknown */
    uint32_t is_recursive;
    uint32_t is_estimated; /* from its samples, as its end was not seen */
};

struct call_sum {
    struct call_key key;
    int64_t calls;
    struct call_times times;
    int64_t started_at, ended_at; /* of a single call */
};

struct call_sums {
    VEC(struct call_sum) singles, classes;
    struct interner keys;  /* parallel to `classes` */
    struct moment_log log; /* the starts of the calls; a moment's `sample` indexes `classes` */
    int64_t single_ns;     /* a call with no more own time than this is not kept singly */
};

/* Fills in the call's classes, if it `is_timed`. */
MUST_USE sp_error *call_sums_add(struct call_sums *sums, struct call_sum *call, bool is_timed);
void call_sums_free(struct call_sums *sums);
