/* Metadata about a run. Each fact is stored as a comment, sp.RUN.KEY=VALUE (specs/format.md). */
#pragma once

#include "build.h"

#include "libsample/base/hash.h"

/* A new fact needs an id here and a row in facts.c. Reports list facts in this order. */
enum fact_id {
    FACT_COMMAND,
    FACT_STATUS,
    FACT_SIGNAL,
    FACT_STOPPED,
    FACT_STOPPED_BY,
    FACT_ENGINE,
    FACT_RATE_ASKED,
    FACT_RATE_DELIVERED,
    FACT_ELAPSED,
    FACT_USER,
    FACT_SYSTEM,
    FACT_BLOCKED,
    FACT_QUOTA,
    FACT_MAX_RSS,
    FACT_HEAP_RATE,
    FACT_HEAP_THINNED,
    FACT_CALLS_FUNCTION,
    FACT_CALLS_COST,
    FACT_CALLS_PAUSED,
    FACT_CALLS_LOST,
    FACT_LOST,
    FACT_THROTTLED,
    FACT_TRUNCATED,
    FACT_UNNAMED,
    FACT_ASSUMED,
    FACT_FOLLOWED,
    FACT_TAIL_CALLS,
    FACT_INFERRED,
    FACT_KERNEL_TRACED,
    FACT_PATH_JUDGED,
    FACT_PATH_AGREED,
    FACT_GRAIN,
    FACT_EXACT,
    FACT_RUNS,
    FACT_OTHER, /* a warning, or a later release's fact; also the count of those above */
};

/* The values of FACT_STOPPED_BY. */
#define STOPPED_BY_DURATION "duration"
#define STOPPED_BY_USER "user"

/* Shares of a run that deserve a warning, and the words for the second. */
#define NOTABLE_THROTTLING 0.05
#define NOTABLE_OFF_CPU 0.5
#define WAITING_MESSAGE \
    "the program was off the CPU for %.0f%% of the run, which this profile leaves out"

#define FACT_VARIOUS "various"

/* How the values of several runs are combined. */
enum fact_rule {
    FACT_MERGE_EQUAL, /* values that differ become FACT_VARIOUS */
    FACT_MERGE_SUM,
    FACT_MERGE_MAX,
};

struct fact_kind {
    const char *key;
    const char *unit; /* of an integer, spelled as in a metric; NULL for text */
    enum fact_rule rule;
};

const struct fact_kind *fact_kind_of(enum fact_id id);

MUST_USE sp_error *comment_add(sp_profile *profile, const char *format, ...) PRINTF_LIKE(2);
MUST_USE sp_error *fact_set_text(sp_profile *profile, const char *run, enum fact_id id,
                                 const char *text);
MUST_USE sp_error *fact_set_number(sp_profile *profile, const char *run, enum fact_id id,
                                   uint64_t number);

#define FACT_WARNING_PREFIX "warning."
/* Stores a warning, which every later report on the profile shows. */
MUST_USE sp_error *warning_add(sp_profile *profile, const char *run, const char *code,
                               const char *format, ...) PRINTF_LIKE(4);

/* A parsed comment. The pointers are borrowed from the comment. */
struct fact {
    const char *run, *key, *value;
    size_t run_size, key_size;
    enum fact_id id;
};

bool fact_parse(const char *comment, struct fact *fact);
/* The code of a stored warning, not NUL-terminated; NULL for any other fact. */
const char *fact_warning_code(const struct fact *fact, size_t *size);

struct fact_value {
    const char *text; /* the first value stored; NULL if the fact is absent */
    double number;    /* combined by the rule (FACT_MERGE_EQUAL keeps the first); 0 for text */
};

/* The facts of one run, or of several combined. All zeros is empty. The profile owns the texts. */
struct facts {
    struct fact_value of[FACT_OTHER];
};

void facts_include(struct facts *facts, const struct fact *fact);
/* Combined over all of a profile's runs. For those of each run, see runs.h. */
struct facts facts_of_profile(const sp_profile *profile);
/* Adds each distinct value that the profile's runs have for a fact. */
MUST_USE sp_error *fact_variants(const sp_profile *profile, enum fact_id id,
                                 struct interner *values);
