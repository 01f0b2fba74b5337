/*
 * libsample: build, read, walk, total, merge and write pprof-compatible profiles.
 *
 * - A function that can fail returns an sp_error, which the caller frees, or NULL on success.
 *   The library never prints, exits or aborts.
 * - Strings passed in are copied, and NULL means "". Strings and arrays returned are borrowed
 *   until sp_profile_free(), unless a comment says otherwise. Strings are never NULL.
 * - Metrics, mappings, functions, locations, label sets, samples, comments and sources are each
 *   numbered from 0. Passing a getter an index beyond the matching count is undefined.
 * - Several threads may read one profile at once; a change needs exclusive access.
 * - The structs here never change layout, except sp_limits, which includes its size.
 */
#ifndef LIBSAMPLE_SAMPLE_H
#define LIBSAMPLE_SAMPLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SP_CHECKED __attribute__((warn_unused_result))

/* The library's release, such as "1.0.0". */
const char *sp_version(void);

/* Errors */

typedef struct sp_error sp_error;

typedef enum sp_error_kind {
    SP_ERROR_MEMORY = 1,   /* an allocation failed */
    SP_ERROR_SYSTEM = 2,   /* a system call failed */
    SP_ERROR_FORMAT = 3,   /* the input is damaged, or in another format */
    SP_ERROR_LIMIT = 4,    /* the input exceeds a limit, or a sum overflows 64 bits */
    SP_ERROR_ARGUMENT = 5, /* an argument is invalid, or the request cannot be met */
} sp_error_kind;

/* Never returns NULL: if allocation fails, the result is an SP_ERROR_MEMORY. */
sp_error *sp_error_new(sp_error_kind kind, const char *format, ...)
    __attribute__((format(printf, 2, 3), returns_nonnull));
sp_error_kind sp_error_kind_of(const sp_error *error);
/* Borrowed until sp_error_free(). */
const char *sp_error_message(const sp_error *error);
/* Accepts NULL. */
void sp_error_free(sp_error *error);

/* The parts of a profile */

typedef struct sp_profile sp_profile;

typedef uint32_t sp_mapping_id;
typedef uint32_t sp_function_id;
typedef uint32_t sp_location_id;
typedef uint32_t sp_labels_id;

#define SP_NONE UINT32_MAX /* no mapping */
#define SP_NO_LABELS 0u    /* the empty label set, which every profile has */

typedef struct sp_header {
    int64_t time_ns; /* when recording began, in Unix time; 0 if unknown */
    int64_t duration_ns;
    int64_t period; /* the sampling interval, in period_unit of period_type */
    const char *period_type;
    const char *period_unit;
    const char *default_metric;
    const char *drop_frames; /* a regex: reports drop these frames and their callees... */
    const char *keep_frames; /* ...unless they match this one */
    const char *doc_url;
} sp_header;

typedef struct sp_metric {
    const char *name;
    const char *unit;
} sp_metric;

enum {
    SP_HAS_FUNCTIONS = 1,
    SP_HAS_FILES = 2,
    SP_HAS_LINES = 4,
    SP_HAS_INLINES = 8,
};

typedef struct sp_mapping {
    uint64_t start;
    uint64_t limit;  /* exclusive */
    uint64_t offset; /* in the file, of the byte at start */
    const char *file;
    const char *build_id;
    uint32_t flags; /* SP_HAS_... */
} sp_mapping;

typedef struct sp_function {
    const char *name;        /* demangled */
    const char *system_name; /* the linkage (mangled) name */
    const char *file;
    int64_t start_line;
} sp_function;

typedef struct sp_line {
    sp_function_id function;
    int64_t line;
    int64_t column;
} sp_line;

typedef struct sp_location {
    sp_mapping_id mapping; /* or SP_NONE */
    uint64_t address;
    const sp_line *lines; /* innermost inlined call first; none if the address has no name */
    size_t line_count;
    bool folded;
} sp_location;

typedef struct sp_label {
    const char *key;
    const char *text; /* "" in a numeric label */
    int64_t number;
    const char *unit;
} sp_label;

typedef struct sp_sample {
    const sp_location_id *stack; /* innermost frame first */
    size_t depth;
    const int64_t *values; /* one for each metric; borrowed until the profile next changes */
    sp_labels_id labels;
} sp_sample;

/* Consecutive lines of a source file, embedded in the profile. */
typedef struct sp_source {
    const char *file;
    int64_t first_line;
    const char *text;
} sp_source;

/*
 * Building. Mappings, functions, locations, label sets, comments and sources are deduplicated:
 * adding an equal one returns the existing id. A failed call leaves the profile valid.
 */

SP_CHECKED sp_error *sp_profile_new(sp_profile **profile);
/* Accepts NULL. */
void sp_profile_free(sp_profile *profile);

SP_CHECKED sp_error *sp_profile_set_header(sp_profile *profile, const sp_header *header);
/* Existing samples get a value of 0. */
SP_CHECKED sp_error *sp_profile_add_metric(sp_profile *profile, const char *name, const char *unit);
/* Add the main executable's mapping first. */
SP_CHECKED sp_error *sp_profile_add_mapping(sp_profile *profile, const sp_mapping *mapping,
                                            sp_mapping_id *id);
SP_CHECKED sp_error *sp_profile_add_function(sp_profile *profile, const sp_function *function,
                                             sp_function_id *id);
SP_CHECKED sp_error *sp_profile_add_location(sp_profile *profile, const sp_location *location,
                                             sp_location_id *id);
SP_CHECKED sp_error *sp_profile_add_labels(sp_profile *profile, const sp_label *labels,
                                           size_t count, sp_labels_id *id);
/* If a sample with the same stack and labels exists, the values are added to it. */
SP_CHECKED sp_error *sp_profile_add_sample(sp_profile *profile, const sp_sample *sample);
SP_CHECKED sp_error *sp_profile_add_comment(sp_profile *profile, const char *comment);
SP_CHECKED sp_error *sp_profile_add_source(sp_profile *profile, const sp_source *source);

/* Reading and writing */

/* Set size to sizeof(sp_limits). A limit of 0 selects its default. */
typedef struct sp_limits {
    size_t size;
    /* Uncompressed bytes. Default: 2 GiB, and above 64 MiB at most 256 times the gzipped size. */
    uint64_t max_bytes;
    /* Frames in one stack, inlined ones included. Default: 65,536. */
    uint64_t max_depth;
} sp_limits;

/* Reads gzipped or plain pprof data and checks all its references. limits may be NULL. */
SP_CHECKED sp_error *sp_profile_parse(const void *data, size_t size, const sp_limits *limits,
                                      sp_profile **profile);
/* Like sp_profile_parse(), from a file; "-" is standard input. */
SP_CHECKED sp_error *sp_profile_read(const char *path, const sp_limits *limits,
                                     sp_profile **profile);
/* Checks that no sum of a metric's values can overflow. Building and reading do not check this. */
SP_CHECKED sp_error *sp_profile_validate(const sp_profile *profile);
/*
 * Writes gzipped pprof data; "-" is standard output. A regular file is replaced atomically, so a
 * failure leaves the old one intact. Equal profiles give equal bytes.
 */
SP_CHECKED sp_error *sp_profile_write(const sp_profile *profile, const char *path);
/* Like sp_profile_write(), to memory. The caller frees *data with free(). */
SP_CHECKED sp_error *sp_profile_serialize(const sp_profile *profile, void **data, size_t *size);

/* Walking */

sp_header sp_profile_header(const sp_profile *profile);

size_t sp_profile_metric_count(const sp_profile *profile);
size_t sp_profile_mapping_count(const sp_profile *profile);
size_t sp_profile_function_count(const sp_profile *profile);
size_t sp_profile_location_count(const sp_profile *profile);
size_t sp_profile_labels_count(const sp_profile *profile); /* of distinct label sets */
size_t sp_profile_sample_count(const sp_profile *profile);
size_t sp_profile_comment_count(const sp_profile *profile);
size_t sp_profile_source_count(const sp_profile *profile);

sp_metric sp_profile_metric(const sp_profile *profile, size_t index);
sp_mapping sp_profile_mapping(const sp_profile *profile, sp_mapping_id id);
sp_function sp_profile_function(const sp_profile *profile, sp_function_id id);
sp_location sp_profile_location(const sp_profile *profile, sp_location_id id);
sp_sample sp_profile_sample(const sp_profile *profile, size_t index);
const char *sp_profile_comment(const sp_profile *profile, size_t index);
sp_source sp_profile_source(const sp_profile *profile, size_t index);

/* The labels of one set. */
size_t sp_labels_size(const sp_profile *profile, sp_labels_id labels);
sp_label sp_labels_get(const sp_profile *profile, sp_labels_id labels, size_t index);

/*
 * Time. The timeline records when each sample's values occurred: they are divided among the
 * sample's moments by weight. A sample without moments has no known time.
 */

#define SP_NO_TIME INT64_C(-1)

typedef struct sp_moment {
    size_t sample;       /* the sample's index in the profile */
    int64_t start_us;    /* in microseconds from the start of the sample's run, or SP_NO_TIME */
    int64_t duration_us; /* 0 for an event that takes no time */
    int64_t weight;      /* above 0; encoded most compactly if it equals duration_us */
} sp_moment;

typedef struct sp_timeline sp_timeline;

/* Like sp_profile_add_sample(), and attaches the moments. Their `sample` field is ignored. */
SP_CHECKED sp_error *sp_profile_add_timed_sample(sp_profile *profile, const sp_sample *sample,
                                                 const sp_moment *moments, size_t count);
/* Decodes the moments, if any, in unspecified order. Fails if they are damaged. */
SP_CHECKED sp_error *sp_timeline_new(const sp_profile *profile, sp_timeline **timeline);
/* Accepts NULL. */
void sp_timeline_free(sp_timeline *timeline);
size_t sp_timeline_count(const sp_timeline *timeline);
sp_moment sp_timeline_moment(const sp_timeline *timeline, size_t index);

/*
 * Runs. A profile sums one or more recordings, and keeps what was noted about each. format.md lists
 * the keys of the facts.
 */

typedef struct sp_fact {
    const char *key;  /* such as "command", "status" or "elapsed" */
    const char *text; /* "" in a numeric fact; "various" if combined runs differ */
    int64_t number;
    const char *unit; /* "" unless the fact is numeric */
} sp_fact;

/* One that was stored with the run. Reports derive others from the facts and the samples. */
typedef struct sp_warning {
    const char *code; /* stable, unlike the message */
    const char *message;
} sp_warning;

typedef struct sp_run {
    const char *name; /* its samples' label "run"; "" for all those that have none */
    const sp_fact *facts;
    size_t fact_count;
    const sp_warning *warnings;
    size_t warning_count;
} sp_run;

typedef struct sp_runs sp_runs;

/* Finds at least one run. What it returns is borrowed until it or the profile is freed. */
SP_CHECKED sp_error *sp_runs_new(const sp_profile *profile, sp_runs **runs);
/* Accepts NULL. */
void sp_runs_free(sp_runs *runs);
size_t sp_runs_count(const sp_runs *runs);
sp_run sp_runs_get(const sp_runs *runs, size_t index);
/* NULL if the run lacks that fact. */
const sp_fact *sp_run_find_fact(const sp_run *run, const char *key);

/* Totals */

/* A name of NULL finds the default metric: the one that the header names, or else the last. */
SP_CHECKED sp_error *sp_profile_find_metric(const sp_profile *profile, const char *name,
                                            size_t *index);
SP_CHECKED sp_error *sp_profile_total(const sp_profile *profile, size_t metric, int64_t *total);

/*
 * Merging. Metrics match by name, in the first profile's order and the finest unit; a metric that
 * any profile lacks is dropped. Code matches by build id and offset, at any load address.
 * SP_MERGE_DROP_LABELS drops the timelines, and all labels but those that weight heap samples
 * or give the length of timed calls.
 * The result is byte-identical however the profiles were grouped into earlier merges.
 */

typedef struct sp_merger sp_merger;

enum { SP_MERGE_DROP_LABELS = 1 };

SP_CHECKED sp_error *sp_merger_new(unsigned flags, sp_merger **merger);
/* Accepts NULL. */
void sp_merger_free(sp_merger *merger);
/* Keeps no reference to the profile. After a failure, the merger can only be freed. */
SP_CHECKED sp_error *sp_merger_add(sp_merger *merger, const sp_profile *profile);
/* How many times a run was added again. Repeated runs are still summed. */
size_t sp_merger_repeated_runs(const sp_merger *merger);
/* Returns the sum, which the caller frees. Afterwards the merger can only be freed. */
SP_CHECKED sp_error *sp_merger_finish(sp_merger *merger, sp_profile **profile);

#ifdef __cplusplus
}
#endif

#endif
