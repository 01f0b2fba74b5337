/* Aligned text tables that fit the terminal. */
#pragma once

#include "terminal.h"

#include "libsample/base/arena.h"

enum { MAX_COLUMNS = 16 };

enum column_kind {
    COLUMN_NUMBER,
    COLUMN_SECONDARY, /* a number that is dropped if names would be unreadable */
    COLUMN_DETAIL,    /* a number that is dropped on a narrow terminal */
    COLUMN_WORD,
    COLUMN_NAME,     /* shortened to fit, but never so that two names look alike */
    COLUMN_COMMAND,  /* a name that loses its most common words first */
    COLUMN_CODE,     /* cut at its end */
    COLUMN_OPTIONAL, /* dropped when the names need its room */
    COLUMN_STRIP,    /* the last column of a chart: one character for each cell of time */
};

struct column {
    const char *heading; /* NULL leaves the column out */
    enum column_kind kind;
};

struct table_cell {
    const char *text;
    uint16_t indent;
};

/* Like a text, a table records a failed allocation and reports it when printed. */
struct table {
    const struct column *columns;
    size_t column_count;
    VEC(struct table_cell) cells;
    VEC(enum style) styles;
    struct arena arena;
    bool failed;
};

#define SCOPED_TABLE(name, column_array) \
    SCOPED(table_free)                   \
    struct table name = {.columns = (column_array), .column_count = COUNT_OF(column_array)}

/* Starts a row; cells that are not added stay empty. */
void table_row(struct table *table, enum style style);
void table_cell(struct table *table, size_t indent, const char *text);
/* Tabs become spaces, and the first `skipped` columns are left out. */
void table_code(struct table *table, const char *code, size_t skipped);

struct table_line {
    const char *text;
    enum style style;
    size_t strip; /* where a chart's strip starts in `text`; else the length of `text` */
};

typedef VEC(struct table_line) table_line_vec;

/* One line for the headings and one for each row, or none without rows. They borrow from `table`.
 */
MUST_USE sp_error *table_lay_out(struct table *table, size_t width, table_line_vec *lines);
MUST_USE sp_error *table_print_markdown(struct table *table, FILE *stream);
void table_free(struct table *table);
