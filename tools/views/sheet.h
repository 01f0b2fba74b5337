/*
 * A sheet is what a view shows, in a form that every front end can render: sentences and tables.
 *
 * A row is a struct of the view's own, which starts with a `struct entry`. Two lists describe it:
 * a table's columns, for people, and the sheet's keys, for JSON and CSV. Cells are formatted only
 * when they are shown (cells.h), so a long table costs little.
 *
 * A sheet copies the text that it is given, but borrows functions. Like a text, it records a failed
 * allocation, which sheet_check() reports.
 */
#pragma once

#include "libsample/analysis/select/stacks.h"
#include "tools/common/table.h"

/* The start of every row. A NULL text is empty. */
struct entry {
    const struct row *function; /* what the row is about, or NULL */
    const char *name;           /* defaults to the function's */
    const char *file;           /* with `line`: the place to show, and to open in an editor */
    int64_t line, self, inclusive;
    enum style style;
    uint32_t indent;  /* of the name or the code */
    const char *mark; /* a string literal to put before the name */

    /* For front ends in which a row can be chosen: */
    bool is_line;             /* it is about its place, and not the whole function */
    const struct row *callee; /* where a line of code leads */
    const char *time, *match; /* the --time and the --tagfocus that select the row's samples */
    bool is_range;            /* `match` is a range of numbers */
};

static inline struct entry entry_for(const struct row *function, int64_t self, int64_t inclusive)
{
    return (struct entry){function, .file = function->file, .line = function->line, .self = self,
                          .inclusive = inclusive};
}

enum field_type { FIELD_TEXT, FIELD_INTEGER, FIELD_REAL, FIELD_DATA_NAME, FIELD_LIBRARY };

/* A member of a row. Its name is its key in JSON and CSV. */
struct field {
    const char *name;
    size_t offset;
    enum field_type type;
};

/* clang-format off */
#define NAMED_FIELD(name, row_type, member)                                                  \
    {name, offsetof(struct row_type, member),                                                \
     _Generic(((struct row_type *)0)->member, const char *: FIELD_TEXT, int64_t: FIELD_INTEGER, \
              double: FIELD_REAL)}
#define FIELD(row_type, member) NAMED_FIELD(#member, row_type, member)
#define NAME_KEY {"name", 0, FIELD_DATA_NAME}
#define LIBRARY_KEY {"library", 0, FIELD_LIBRARY}
/* Every view's keys start with these. */
#define ENTRY_KEYS NAME_KEY, FIELD(entry, file), LIBRARY_KEY, FIELD(entry, self), FIELD(entry, inclusive)
/* clang-format on */

enum cell_format {
    AS_TEXT,
    AS_PLACE,     /* the entry's "file.c:12", or else its library */
    AS_COUNT,     /* empty for 0, like the next three */
    AS_AMOUNT,    /* in the table's unit */
    AS_SHARE,     /* a percentage of the table's whole */
    AS_ROW_SHARE, /* a percentage of the entry's `self` */
    AS_TOTAL,     /* an amount that may be 0 */
    AS_CHANGE,    /* an amount with its sign */
    AS_POINTS,    /* percentage points; empty for NAN */
    AS_DURATION,  /* of nanoseconds, like the next */
    AS_SECONDS,
};

struct sheet_column {
    const char *heading; /* NULL for the table's subject */
    enum column_kind kind;
    enum cell_format format;
    struct field field;
    bool needs_values; /* left out if all its cells are empty */
};

struct column_list {
    const struct sheet_column *items;
    size_t count;
};

/* clang-format off */
#define COLUMNS(array) {array, COUNT_OF(array)}
/* Two columns: an amount, and its share. */
#define COST_COLUMNS(heading, kind, share_kind, member) \
    {heading, kind, AS_AMOUNT, .field = FIELD(entry, member)}, \
    {"share", share_kind, AS_SHARE, .field = FIELD(entry, member)}
#define NAME_COLUMN(heading) {heading, COLUMN_NAME, AS_TEXT, .field = FIELD(entry, name)}
#define PLACE_COLUMN(heading, kind) {heading, kind, AS_PLACE, .field = FIELD(entry, file)}
/* clang-format on */

struct sheet_table {
    struct column_list columns;
    size_t row_size;
    const char *subject;
    sp_metric metric; /* of its amounts; without a name if it is none of the profile's */
    double whole;     /* the amount that is 100% */
    VEC(char) rows;
};

enum block_kind {
    BLOCK_SECTION, /* starts a new part of the sheet; its text, if any, is the heading */
    BLOCK_SENTENCE,
    BLOCK_CAPTION,  /* explains the columns or symbols above it, whatever their values */
    BLOCK_OMISSION, /* says what was left out; each front end adds how to see it */
    BLOCK_TABLE,
};

/* Another view that tells more. */
struct view_link {
    const char *view, *argument, *metric; /* the last two may be NULL */
};

struct block {
    enum block_kind kind;
    enum style style;
    const char *text;
    const char *term;      /* of a sentence in a list of terms; else NULL */
    bool is_command;       /* a sentence to be pasted, and so not wrapped */
    struct view_link link; /* of a section or a sentence */
    struct sheet_table table;
};

/* What the characters of a chart's strips mean. */
struct chart {
    int64_t start_us;
    double cell_us;
    size_t width; /* 0 if the sheet has no chart */
    struct symbol_meaning {
        const struct row *function;
        enum style style;
    } symbols[128];
};

struct sheet {
    VEC(struct block) blocks;
    struct chart chart;
    bool keeps_order; /* no front end may move a sentence above its table */
    const struct field *keys;
    size_t key_count;
    /* If set, it gets each record, and the sheet keeps nothing: there may be millions. */
    void (*write_record)(void *context, const struct entry *row);
    void *context;
    struct block discarded; /* stands in for a block that is not kept */
    struct arena arena;
    bool failed;
};

/* The result is valid until the next block is added, and is never NULL. */
struct block *sheet_add(struct sheet *sheet, enum block_kind kind, enum style style,
                        const char *format, ...) PRINTF_LIKE(4);
#define sheet_heading(sheet, ...) sheet_add(sheet, BLOCK_SECTION, STYLE_BOLD, __VA_ARGS__)
#define sheet_section(sheet) sheet_heading(sheet, "%s", "")
#define sheet_sentence(sheet, ...) sheet_add(sheet, BLOCK_SENTENCE, __VA_ARGS__)
#define sheet_caption(sheet, ...) sheet_add(sheet, BLOCK_CAPTION, STYLE_DIM, __VA_ARGS__)
#define sheet_omission(sheet, ...) sheet_add(sheet, BLOCK_OMISSION, STYLE_DIM, __VA_ARGS__)
/* "3 more WHAT", unless `count` is 0. */
void sheet_more(struct sheet *sheet, size_t count, const char *what);
/* A copy that lives as long as the sheet; NULL stays NULL. */
const char *sheet_copy(struct sheet *sheet, const char *text);
const char *sheet_printf(struct sheet *sheet, const char *format, ...) PRINTF_LIKE(2);

/* Starts a table, which the next rows are added to. */
void sheet_begin_table(struct sheet *sheet, struct sheet_table table);
/* A row for people only, for scripts only, or for both. */
void sheet_show_row(struct sheet *sheet, const struct entry *row);
void sheet_record_row(struct sheet *sheet, const struct entry *row);
void sheet_add_row(struct sheet *sheet, const struct entry *row);
#define sheet_set_keys(sheet, array) ((sheet)->keys = (array), (sheet)->key_count = COUNT_OF(array))

MUST_USE sp_error *sheet_check(const struct sheet *sheet);
void sheet_free(struct sheet *sheet);

static inline size_t table_row_count(const struct sheet_table *table)
{
    return table->rows.count ? table->rows.count / table->row_size : 0;
}

static inline const struct entry *table_row_at(const struct sheet_table *table, size_t index)
{
    return (const void *)(table->rows.items + index * table->row_size);
}

static inline bool is_chart(const struct sheet_table *table)
{
    return table->columns.count && vec_last(&table->columns)->kind == COLUMN_STRIP;
}
