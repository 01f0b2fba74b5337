/*
 * The intervals of a continuous recording, and where they lie on the clock.
 *
 * A file of one interval has the comment INTERVAL_COMMENT, and its header says when it was. A merge
 * replaces that by one comment for each interval, with its run, start and duration. The intervals
 * of a recording share a run, and all such runs share one axis: their moments count from the
 * origin, which is the first interval's start. Other runs count from their own start.
 */
#pragma once

#include "runs.h"

#define INTERVAL_COMMENT "#sp.interval"
#define INCIDENT_COMMENT "#sp.incident="

struct clock_span {
    int64_t start_ns, end_ns; /* in Unix time */
    uint32_t run;             /* in `runs` */
};

struct intervals {
    VEC(struct clock_span) list; /* in order of their starts */
    struct interner runs;        /* "" stands for the samples without a run label */
    int64_t origin_ns;
};

MUST_USE sp_error *intervals_find(const sp_profile *profile, struct intervals *intervals);
/* The same, but a profile of one ordinary run with a known start counts as one interval. */
MUST_USE sp_error *intervals_find_or_run(const sp_profile *profile, struct intervals *intervals);
void intervals_free(struct intervals *intervals);

static inline bool intervals_have_run(const struct intervals *intervals, const char *run)
{
    return interner_find(&intervals->runs, run, strlen(run)) != NO_ID;
}

/* The part of a range that some interval covers. All are 0 if there is none. */
struct coverage {
    int64_t start_ns, end_ns, covered_ns;
} intervals_cover(const struct intervals *intervals, int64_t from_ns, int64_t to_ns);

size_t count_intervals(const sp_profile *profile);
/* Whether the profile is a single interval that has not been merged. */
bool is_one_interval(const sp_profile *profile);
/* Puts a profile of one run on the clock. Any other stays as it is. */
MUST_USE sp_error *mark_as_interval(sp_profile *profile);
/* The form of a merged profile. An interval of no length only moves the origin. */
MUST_USE sp_error *interval_add(sp_profile *profile, const char *run, int64_t start_ns,
                                int64_t end_ns);
/* Moves the origin of the sum back to that of intervals that were left out. 0 changes nothing. */
MUST_USE sp_error *merger_set_origin(sp_merger *merger, int64_t origin_ns);
/* Makes one entry of all runs, if all are on the clock: restarts and hosts are not repeats. */
MUST_USE sp_error *runs_join_intervals(const sp_profile *profile, struct runs *runs);

/* A warning that a history places in time: it concerns the interval that `profile` covers. */
struct incident {
    int64_t start_ns, end_ns;
    const char *code; /* not NUL-terminated, but followed by a space */
    const char *message;
};

MUST_USE sp_error *incident_add(sp_profile *profile, const char *code, const char *message);
bool incident_parse(const char *comment, struct incident *incident);

/* A file's name has its start in milliseconds, and so gives the origin without being read. */
static inline int64_t origin_for(int64_t first_start_ns)
{
    return first_start_ns - first_start_ns % NS_PER_MS;
}
