/*
 * Marks what was sampled inside a timed call with that call's own time, which is known only later.
 *
 * A tag first names the call, and from its end on resolves to a *class*: its own time, rounded.
 * Entries of one class share an aggregate, so the profile does not grow with the number of calls.
 */
#pragma once

#include "libsample/base/vec.h"

enum { NO_CALL_TAG, CLASS_UNTIMED, FIRST_CALL_TAG = 2048 };

struct call_tags {
    id_vec classes; /* by tag, from FIRST_CALL_TAG on; the tag itself while the call lasts */
};

/* Rounds to `digits` significant digits, at most two, and to at least 100 ns. */
uint32_t call_class_of(int64_t time_ns, int digits);
/* For a class from call_class_of(). */
int64_t call_class_time(uint32_t class);

static inline bool call_class_is_timed(uint32_t class)
{
    return class > CLASS_UNTIMED && class < FIRST_CALL_TAG;
}

MUST_USE sp_error *call_tags_open(struct call_tags *tags, uint32_t *tag);
void call_tags_close(struct call_tags *tags, uint32_t tag, uint32_t class);

static inline uint32_t call_tags_resolve(const struct call_tags *tags, uint32_t tag)
{
    return tag < FIRST_CALL_TAG ? tag : tags->classes.items[tag - FIRST_CALL_TAG];
}
