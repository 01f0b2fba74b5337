/*
 * What this toolchain puts on top of pprof's format (specs/format.md): named frames and labels,
 * and facts about runs.
 */
#pragma once

#include "scoped.h"

#include "libsample/base/hash.h"

#define FORMAT_COMMENT "sp.format=1"

#define FRAME_TRUNCATED "[truncated]"
#define FRAME_KERNEL "[kernel]"
#define FRAME_UNSAMPLED "[unsampled]"
#define FRAME_UNKNOWN "[unknown]"

#define LABEL_RUN "run"
/* Starts the name of a run that stands for the samples without a run label. */
#define FOLDED_RUN_PREFIX "sum-"
#define FACT_RUNS "runs"
#define FACT_WARNING_PREFIX "warning."

enum { RUN_NAME_SIZE = 32 };

struct run_name {
    char text[RUN_NAME_SIZE];
};

struct run_name run_name_from(uint64_t digest);

/* A comment of the form sp.RUN.KEY=VALUE. */
struct fact {
    const char *run, *key, *value;
    size_t run_size, key_size;
};

bool fact_parse(const char *comment, struct fact *fact);
bool fact_has_key(const struct fact *fact, const char *key);
MUST_USE sp_error *fact_add(sp_profile *profile, const char *run, const char *key,
                            const char *format, ...) PRINTF_LIKE(4);
/* A warning that every later report on the profile repeats. */
#define warning_add(profile, run, code, ...) \
    fact_add(profile, run, FACT_WARNING_PREFIX code, __VA_ARGS__)
/* The first run's value for a key, or NULL. */
const char *fact_first(const sp_profile *profile, const char *key);
/* Appends each distinct value of a key. */
MUST_USE sp_error *fact_values(const sp_profile *profile, const char *key, struct interner *values);
/* The sum of a numeric fact over all runs. */
double fact_sum(const sp_profile *profile, const char *key);

/* The first label with this key; its `key` is NULL if there is none. */
sp_label label_find(const sp_profile *profile, sp_labels_id labels, const char *key);

/* The runs that a profile sums. All the samples without a run label make one entry, named "". */
struct runs {
    struct interner names;
    VEC(int64_t) counts; /* how many real runs each entry stands for */
    id_vec of_labels;    /* the entry for each label set that a sample uses */
};

MUST_USE sp_error *runs_find(const sp_profile *profile, struct runs *runs);
int64_t runs_total(const struct runs *runs);
void runs_free(struct runs *runs);
MUST_USE sp_error *count_runs(const sp_profile *profile, int64_t *count);

/* Starts a profile of this toolchain's own: the format comment and the `samples` metric. */
MUST_USE sp_error *profile_begin(sp_profile **profile);
/* A location that is only a name, such as [truncated]. */
MUST_USE sp_error *profile_add_named_location(sp_profile *profile, const char *name,
                                              sp_location_id *id);
MUST_USE sp_error *profile_add_run_label(sp_profile *profile, const char *run, sp_labels_id *id);

/* "#sp.source=DIGEST:PATH": a source file as it was when recorded. pprof hides "#" comments. */
#define SOURCE_COMMENT "#sp.source="
/* In place of the digest: the file had already changed since the build. */
#define SOURCE_STALE "stale"
enum { MAX_SOURCE_SIZE = 64 << 20 };

/* Drops a byte-order mark and the CR of each CRLF, in place, and digests what is left. */
uint64_t source_normalize(char *text, size_t *size);

struct unit_scale {
    enum { UNIT_OTHER, UNIT_TIME, UNIT_SIZE } kind;
    int64_t factor; /* to nanoseconds or bytes */
};

struct unit_scale unit_scale_of(const char *unit);
/* The same name, in units that convert into each other. */
bool same_metric(sp_metric a, sp_metric b);
