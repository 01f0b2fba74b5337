/* Adds the records of a sampled heap, scaled up to estimate all of it. */
#pragma once

#include "legacy.h"

struct heap_form {
    int64_t rate; /* the mean bytes between samples; 1 if every block was counted */
    bool has_allocations;
    /* pprof drops each record's fraction, and jeprof sums them. */
    bool sums_fractions;
    double fractions[4];
};

MUST_USE sp_error *begin_heap(struct legacy_reader *reader, const struct heap_form *form);
/* `numbers` are the objects and bytes in use, and then those allocated. */
MUST_USE sp_error *add_heap_record(struct legacy_reader *reader, struct heap_form *form,
                                   const int64_t numbers[4], const char *addresses);
