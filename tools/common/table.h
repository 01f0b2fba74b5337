/* Aligned text tables that fit the terminal. */
#pragma once

#include "terminal.h"

#include "libsample/analysis/select/stacks.h"

enum { DEFAULT_ROWS = 25 }; /* about one screen */

enum column_kind {
    COLUMN_NUMBER,
    COLUMN_SECONDARY, /* a number that is dropped if names would be unreadable */
    COLUMN_DETAIL,    /* a number that is dropped on a narrow terminal */
    COLUMN_WORD,
    COLUMN_NAME,     /* shortened to fit, but never so that two names look alike */
    COLUMN_COMMAND,  /* a name that loses its most common words first */
    COLUMN_CODE,     /* cut at its end */
    COLUMN_OPTIONAL, /* dropped when the names need its room */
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
void table_cell(struct table *table, const char *format, ...) PRINTF_LIKE(2);
/* Tabs become spaces. */
void table_code(struct table *table, const char *code);
void table_name(struct table *table, size_t indent, const char *name);
/* Two cells: a value, and its share of the total. Both are empty for 0. */
void table_share(struct table *table, const struct stacks *stacks, int64_t value);
/* "file.c:12", or else the library. */
void table_place(struct table *table, const char *file, int64_t line, const char *library);

MUST_USE sp_error *table_print(struct table *table, const struct terminal *terminal);
MUST_USE sp_error *table_print_markdown(struct table *table, FILE *stream);
void table_free(struct table *table);
