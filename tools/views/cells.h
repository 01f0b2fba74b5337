/* Formats the cells of a sheet's tables. */
#pragma once

#include "sheet.h"

const char *field_text(const struct field *field, const struct entry *row);
int64_t field_integer(const struct field *field, const struct entry *row);
/* For integer fields too. */
double field_real(const struct field *field, const struct entry *row);

/* Appends "file.c:12", or else the library. */
void add_place(struct text *text, const char *file, int64_t line, const char *library);
/* The result may be in `buffer`, whose contents it replaces. It is not escaped. */
const char *cell_text(const struct sheet_table *table, const struct sheet_column *column,
                      const struct entry *row, struct text *buffer);
/* NULL if the column is left out. */
const char *column_heading(const struct sheet_table *table, const struct sheet_column *column);

/* Some rows of a sheet's table, to be laid out for a terminal. */
struct grid {
    const struct sheet_table *source;
    struct column columns[MAX_COLUMNS];
    struct table table;
    size_t skipped_code; /* columns by which code is scrolled sideways */
    uint32_t outdent;    /* and by which indented names are */
};

void grid_start(struct grid *grid, const struct sheet_table *source);
/* Adds the rows from `first` up to `end`. */
void grid_add_rows(struct grid *grid, size_t first, size_t end);
void grid_free(struct grid *grid);
