/* Machine-readable rows: the same fields as a JSON array of objects, or as CSV. */
#pragma once

#include "libsample/analysis/select/warnings.h"

#include <stdio.h>

struct records {
    FILE *stream;
    bool is_json;
    const char *keys, *next_key; /* "a,b,c" */
    size_t row_count;
};

/* In JSON this opens the member "rows". Values then follow in the order of the keys. */
struct records records_begin(FILE *stream, bool is_json, const char *keys);
void record_text(struct records *records, const char *text);
void record_integer(struct records *records, int64_t value);
/* A value that is not finite becomes null in JSON, and an empty field in CSV. */
void record_real(struct records *records, double value);

/* Opens the top-level object, with the members "metric" and "unit". */
void json_begin(FILE *stream, sp_metric metric);
/* Write `prefix`, then a member. A NULL text, or a value that is not finite, becomes null. */
void json_text(FILE *stream, const char *prefix, const char *key, const char *text);
void json_number(FILE *stream, const char *prefix, const char *key, double value);
/* Closes "rows", writes the member "warnings", and closes the top-level object. */
void json_finish(FILE *stream, const struct warnings *warnings);
