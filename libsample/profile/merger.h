/*
 * A merge in progress. Every way of combining two values here (sum, least, greatest, "various")
 * is associative, and the result is sorted at the end; so grouping cannot show in it.
 */
#pragma once

#include "build.h"
#include "conventions.h"
#include "model.h"
#include "runs.h"

struct merged_mapping {
    struct mapping_entry entry; /* `limit` holds the size */
    bool is_program;
};

struct merged_fact {
    uint32_t run, key; /* in fact_strings; the run "" is the folded one */
    bool is_number;    /* or else text */
    uint32_t text;
    uint64_t number;
};

struct sp_merger {
    unsigned flags;
    bool is_spent;
    size_t input_count;
    sp_profile *sum;     /* its addresses are relative to their mappings */
    VEC(bool) is_shared; /* by metric */
    size_t default_metric;
    struct interner mapping_keys;
    VEC(struct merged_mapping) mappings;

    struct interner fact_strings;
    struct int_map fact_of_key;
    VEC(struct merged_fact) facts;
    uint64_t folded_digest;
    struct int_map seen_runs;
    size_t repeated_runs;
};

/* merge_facts.c */
MUST_USE sp_error *merge_comment(sp_merger *merger, const char *comment);
MUST_USE sp_error *merge_comments(sp_merger *merger, const sp_profile *profile);
MUST_USE sp_error *write_merged_comments(const sp_merger *merger, sp_profile *result);

/* merge_order.c: moves the sum into `result`, in an order that depends on its contents alone. */
MUST_USE sp_error *write_merged_entries(sp_merger *merger, sp_profile *result);
