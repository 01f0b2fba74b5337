/* What sprep's views share. */
#pragma once

#include "libsample/analysis/totals.h"
#include "tools/common/load.h"
#include "tools/common/records.h"
#include "tools/common/table.h"

/* Every view's rows start with these fields. */
#define ROW_KEYS "name,file,library,self,inclusive"

struct report {
    const struct load_options *load;
    struct stacks stacks;
    struct warnings warnings;
    struct terminal terminal;
    int format;
    uint64_t rows;
    int64_t runs;
};

/* Starts the output. A view calls it once nothing can be wrong with the request any more. */
void report_begin(const struct report *report);
/* How many rows to show: -n, or else `usual` in text and all otherwise. */
size_t report_limit(const struct report *report, size_t usual);
struct records report_records(const struct report *report, const char *keys);
void record_row(struct records *records, const struct row *row, const char *file, int64_t self,
                int64_t inclusive);

MUST_USE sp_error *show_flat(struct report *report, bool by_inclusive, int granularity);
/* With no pattern, the hottest functions. */
MUST_USE sp_error *show_source(struct report *report, const char *pattern);
