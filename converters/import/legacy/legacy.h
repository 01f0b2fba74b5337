/*
 * The text profiles that came before pprof's protobuf, and jemalloc's variant of them. Each is a
 * heading, then records of numbers and return addresses, and usually a memory map.
 *
 *   read.c         finds the form, and runs its reader between the shared steps
 *   heap.c         heaps and heap growth of gperftools, Go and jemalloc
 *   contention.c   time spent waiting for locks
 *   threads.c      snapshots of threads and goroutines
 *   java.c         a JVM's heap and contention, which end in a table of names instead of a map
 *   records.c      a record's stack, from its addresses (addresses.h) or from Go's comments
 */
#pragma once

#include "addresses.h"

#include "converters/import/text_lines.h"

struct legacy_reader {
    struct conversion *conversion;
    sp_profile *profile;
    struct text_lines lines; /* those before the memory map */
    bool has_map, may_be_empty;
    bool has_name_table; /* the addresses are keys of that table, not return addresses */
    struct addresses addresses;
    sp_header header;
    size_t depth_limit;   /* the producer's, if some stack has reached it; or 0 */
    struct int_map roots; /* the outermost addresses of the stacks that have not */

    /* The current record: */
    id_vec stack;
    VEC(sp_label) labels;
    bool is_from_go;
};

/* Each reads from the heading on. */
MUST_USE sp_error *read_heap(struct legacy_reader *reader);
MUST_USE sp_error *read_jemalloc(struct legacy_reader *reader);
MUST_USE sp_error *read_contention(struct legacy_reader *reader);
MUST_USE sp_error *read_counts(struct legacy_reader *reader);
MUST_USE sp_error *read_threads(struct legacy_reader *reader);
MUST_USE sp_error *read_java(struct legacy_reader *reader);

/* Sets `depth_limit` and `roots`. */
MUST_USE sp_error *find_depth_limit(struct legacy_reader *reader);
/* The next line that is not a comment; NULL after the last. */
char *take_record(struct legacy_reader *reader);
/* Takes the next record that has this form (see match_form()) and then addresses, and returns the
 * addresses; NULL after the last. Other lines are counted as unreadable. */
const char *take_addresses_after(struct legacy_reader *reader, const char *form, int64_t *numbers);
/* Consumes "0xADDRESS" and the blanks after it. */
bool take_address(const char **text, uint64_t *address);
/* Whether the text is a list of addresses, which may be empty. */
bool is_address_list(const char *text);
MUST_USE sp_error *push_location(struct legacy_reader *reader, sp_location_id id);
/* Begins a record with this list of addresses, and takes any comments of Go's that follow it. */
MUST_USE sp_error *begin_record(struct legacy_reader *reader, const char *addresses);
/* Adds a sample with the record's stack and labels, and these labels too. */
MUST_USE sp_error *add_record(struct legacy_reader *reader, const int64_t *values,
                              const sp_label *labels, size_t label_count);
/* Warns if the records do not add up to what the heading says. */
MUST_USE sp_error *check_stated_total(struct legacy_reader *reader, int64_t sum, int64_t stated);
