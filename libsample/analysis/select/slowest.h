/* The filter for the slowest timed calls, and for what was sampled inside them. */
#pragma once

#include "warnings.h"

/* The functions whose calls the profile has timed. The profile owns the names. */
MUST_USE sp_error *list_timed_functions(const sp_profile *profile, string_vec *names);
/* Fails if there is none. */
MUST_USE sp_error *check_has_timed_calls(const sp_profile *profile);

/* Calls with one rounded own time (specs/format.md). */
struct call_class {
    int64_t time_ns, calls;
};

typedef VEC(struct call_class) call_class_vec;

/* Sorts the classes, slowest first, and sums equal ones. */
void call_classes_sort(call_class_vec *classes);
/* The own time from which on calls are the slowest `percent`, as nearly as whole classes allow.
 * That is at least one class, so the sorted `classes` must not be empty. */
int64_t slowest_threshold(const call_class_vec *classes, double percent);

/* Narrows `passes_labels`. Calls are ranked for each function, within the filters so far. */
MUST_USE sp_error *slowest_apply(double percent, struct warnings *warnings,
                                 struct selection *selection);
