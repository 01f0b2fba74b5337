/* The runs that are summed in a profile, and their names. */
#pragma once

#include "facts.h"

#define LABEL_RUN "run"
/* The name prefix of a folded run, which represents the samples without a run label. */
#define FOLDED_RUN_PREFIX "sum-"

enum { RUN_NAME_SIZE = 96 };

struct run_name {
    char text[RUN_NAME_SIZE];
};

struct run_name run_name_from(uint64_t digest);
MUST_USE sp_error *profile_add_run_label(sp_profile *profile, const char *run, sp_labels_id *id);

/* All samples without a run label form one entry, named "". */
struct runs {
    struct interner names;
    VEC(int64_t) counts;     /* how many actual runs each entry represents */
    VEC(struct facts) facts; /* by entry */
    id_vec of_labels;        /* the entry for each label set that a sample uses */
};

MUST_USE sp_error *runs_find(const sp_profile *profile, struct runs *runs);
/* The entry of one of that profile's facts. */
uint32_t runs_entry_of(const struct runs *runs, const struct fact *fact);
int64_t runs_total(const struct runs *runs);
void runs_free(struct runs *runs);
MUST_USE sp_error *count_runs(const sp_profile *profile, int64_t *count);
