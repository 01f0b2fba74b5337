#include "table.h"

#include "shorten.h"

enum { GAP = 2, MIN_NAME_WIDTH = 8 };
/* In this order, each kind of column is dropped if names have less room than the given width. */
static const struct {
    enum column_kind kind;
    size_t name_width;
} droppable[] = {{COLUMN_OPTIONAL, 36}, {COLUMN_DETAIL, 22}, {COLUMN_SECONDARY, 16}};
/* A pipe gets whole names. A longer one overflows its column, and does not widen the other rows. */
enum { MAX_PADDED_WIDTH = 60 };
enum { MAX_MARKDOWN_WIDTH = 100 }; /* of a name, so that a table fits a web page */
enum { MAX_MARKDOWN_CODE_WIDTH = 200 };

void table_cell(struct table *table, size_t indent, const char *text)
{
    SCOPED_TEXT plain = {0};
    text_add_escaped(&plain, text, ESCAPE_PLAIN);
    struct table_cell cell = {arena_string(&table->arena, text_string(&plain)),
                              (uint16_t)MIN(indent, (size_t)UINT16_MAX)};
    table->failed |= plain.failed || !cell.text || !succeeded(vec_push(&table->cells, cell));
}

static void finish_row(struct table *table)
{
    while (!table->failed && table->cells.count < table->styles.count * table->column_count)
        table_cell(table, 0, "");
}

void table_row(struct table *table, enum style style)
{
    if (!table->styles.count) {
        table->failed |= !succeeded(vec_push(&table->styles, STYLE_BOLD));
        for (size_t i = 0; i < table->column_count; i++)
            table_cell(table, 0, table->columns[i].heading ? table->columns[i].heading : "");
    }
    finish_row(table);
    table->failed |= !succeeded(vec_push(&table->styles, style));
}

void table_code(struct table *table, const char *code, size_t skipped)
{
    SCOPED_TEXT expanded = {0};
    size_t column = 0;
    for (const char *end = code; *code; code = end) {
        size_t count = utf8_next(&end) == '\t' ? TAB_STOP - column % TAB_STOP : 1;
        for (; count; count--)
            if (column++ >= skipped)
                text_add_bytes(&expanded, *code == '\t' ? " " : code, (size_t)(end - code));
    }
    table->failed |= expanded.failed;
    table_cell(table, 0, text_string(&expanded));
}

static void drop_columns(const struct table *table, enum column_kind kind, size_t *widths)
{
    for (size_t i = 0; i < table->column_count; i++)
        widths[i] = table->columns[i].kind == kind ? 0 : widths[i];
}

static size_t room_for(const struct table *table, size_t flexible, const size_t *widths,
                       size_t limit)
{
    size_t used = 0;
    for (size_t i = 0; i < table->column_count; i++)
        used += i != flexible && widths[i] ? widths[i] + GAP : 0;
    return limit - MIN(limit, used);
}

/* A width of 0 leaves a column out. Returns the column that gives way, or SIZE_MAX. */
static size_t choose_widths(const struct table *table, size_t limit, size_t *widths)
{
    size_t flexible = SIZE_MAX;
    for (size_t i = 0; i < table->cells.count; i++) {
        size_t column = i % table->column_count;
        if (table->columns[column].heading)
            widths[column] = MAX(widths[column], table->cells.items[i].indent +
                                                     display_width(table->cells.items[i].text));
        enum column_kind kind = table->columns[column].kind;
        if (kind == COLUMN_NAME || kind == COLUMN_COMMAND || kind == COLUMN_CODE)
            flexible = column;
    }
    if (flexible == SIZE_MAX)
        return SIZE_MAX;
    if (limit == SIZE_MAX) {
        widths[flexible] = MIN(widths[flexible], (size_t)MAX_PADDED_WIDTH);
        return SIZE_MAX;
    }
    for (size_t i = 0; i < COUNT_OF(droppable); i++)
        if (room_for(table, flexible, widths, limit) <
            MIN(widths[flexible], droppable[i].name_width))
            drop_columns(table, droppable[i].kind, widths);
    widths[flexible] = MIN(widths[flexible],
                           MAX(room_for(table, flexible, widths, limit), (size_t)MIN_NAME_WIDTH));
    return flexible;
}

/* Fits one column's cells to `width`. A deep indent gives up to half of the width to the name. */
static sp_error *fit_column(struct table *table, struct table_cell *cells, size_t column,
                            size_t width)
{
    enum column_kind kind = table->columns[column].kind;
    size_t count = table->styles.count;
    SCOPED_MEMORY string_vec names = {0};
    SCOPED_VEC(size_t) widths = {0};
    for (size_t row = 0; row < count; row++) {
        struct table_cell *cell = &cells[row * table->column_count + column];
        if (kind == COLUMN_CODE) {
            int size = (int)bytes_within(cell->text, width);
            TRY(allocated(cell->text = arena_printf(&table->arena, "%.*s", size, cell->text)));
            continue;
        }
        size_t spare = width - MIN(width, display_width(cell->text));
        cell->indent = (uint16_t)MIN((size_t)cell->indent, MAX(width / 2, spare));
        TRY(vec_push(&names, cell->text));
        TRY(vec_push(&widths, width - cell->indent));
    }
    if (kind == COLUMN_COMMAND)
        TRY(shorten_commands(names.items, names.count, width, &table->arena));
    TRY(shorten_names(names.items, widths.items, names.count, &table->arena));
    for (size_t row = 0; row < names.count; row++)
        cells[row * table->column_count + column].text = names.items[row];
    return NULL;
}

static void add_padded(struct text *line, struct table_cell cell, enum column_kind kind,
                       size_t width, int gap)
{
    int padding = (int)(width - MIN(width, cell.indent + display_width(cell.text)));
    bool to_right = kind <= COLUMN_DETAIL;
    text_printf(line, "%*s%s%*s", cell.indent + (to_right ? padding : 0), "", cell.text,
                (to_right ? 0 : padding) + gap, "");
}

sp_error *table_lay_out(struct table *table, size_t width, table_line_vec *lines)
{
    finish_row(table);
    if (table->failed)
        return error_memory();
    size_t widths[MAX_COLUMNS] = {0};
    size_t flexible = choose_widths(table, width, widths);
    bool is_chart = table->columns[table->column_count - 1].kind == COLUMN_STRIP;
    SCOPED_VEC(struct table_cell) cells = {0};
    SCOPED_TEXT line = {0};
    TRY(vec_append(&cells, table->cells.items, table->cells.count));
    if (flexible != SIZE_MAX)
        TRY(fit_column(table, cells.items, flexible, widths[flexible]));
    for (size_t row = 0; row < table->styles.count; row++) {
        size_t last_cell = 0;
        text_truncate(&line, 0);
        for (size_t i = 0; i < table->column_count; i++) {
            last_cell = line.chars.count;
            if (widths[i])
                add_padded(&line, cells.items[row * table->column_count + i],
                           table->columns[i].kind, widths[i], is_chart ? 1 : GAP);
        }
        TRY(text_check(&line));
        size_t size = bytes_within(text_string(&line), width);
        while (size && line.chars.items[size - 1] == ' ')
            size--;
        const char *text = arena_copy(&table->arena, text_string(&line), size);
        TRY(allocated(text));
        TRY(vec_push(lines, (struct table_line){text, table->styles.items[row],
                                                is_chart && row ? MIN(last_cell, size) : size}));
    }
    return NULL;
}

void table_free(struct table *table)
{
    vec_free(&table->cells);
    vec_free(&table->styles);
    arena_free(&table->arena);
}

sp_error *table_print_markdown(struct table *table, FILE *stream)
{
    finish_row(table);
    if (table->failed)
        return error_memory();
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].kind == COLUMN_NAME || table->columns[i].kind == COLUMN_COMMAND)
            TRY(fit_column(table, table->cells.items, i, MAX_MARKDOWN_WIDTH));
        else if (table->columns[i].kind == COLUMN_CODE)
            TRY(fit_column(table, table->cells.items, i, MAX_MARKDOWN_CODE_WIDTH));
    for (size_t row = 0; row < table->styles.count; row++) {
        fputc('|', stream);
        for (size_t i = 0; i < table->column_count; i++) {
            if (!table->columns[i].heading)
                continue;
            fputc(' ', stream);
            put_escaped(stream, table->cells.items[row * table->column_count + i].text,
                        ESCAPE_MARKDOWN);
            fputs(" |", stream);
        }
        fputs(row ? "" : "\n|", stream);
        for (size_t i = 0; row == 0 && i < table->column_count; i++)
            if (table->columns[i].heading)
                fprintf(stream, "---%s|", table->columns[i].kind <= COLUMN_DETAIL ? ":" : "");
        fputs(row + 1 < table->styles.count ? "\n" : "\n\n", stream);
    }
    return NULL;
}
