#include "table.h"

#include "shorten.h"

#include "libsample/analysis/select/units.h"

enum { GAP = 2, MAX_COLUMNS = 16, MIN_NAME_WIDTH = 8 };
/* In this order, each kind of column is dropped if names have less room than the given width. */
static const struct {
    enum column_kind kind;
    size_t name_width;
} droppable[] = {{COLUMN_OPTIONAL, 36}, {COLUMN_DETAIL, 22}, {COLUMN_SECONDARY, 16}};
/* A pipe gets whole names. A longer one overflows its column, and does not widen the other rows. */
enum { MAX_PADDED_WIDTH = 60 };

void table_name(struct table *table, size_t indent, const char *name)
{
    SCOPED_TEXT plain = {0};
    text_add_escaped(&plain, name, ESCAPE_PLAIN);
    struct table_cell cell = {arena_string(&table->arena, text_string(&plain)),
                              (uint16_t)MIN(indent, (size_t)UINT16_MAX)};
    table->failed |= plain.failed || !cell.text || !succeeded(vec_push(&table->cells, cell));
}

static void finish_row(struct table *table)
{
    while (!table->failed && table->cells.count < table->styles.count * table->column_count)
        table_name(table, 0, "");
}

void table_row(struct table *table, enum style style)
{
    if (!table->styles.count) {
        table->failed |= !succeeded(vec_push(&table->styles, STYLE_BOLD));
        for (size_t i = 0; i < table->column_count; i++)
            table_name(table, 0, table->columns[i].heading ? table->columns[i].heading : "");
    }
    finish_row(table);
    table->failed |= !succeeded(vec_push(&table->styles, style));
}

void table_cell(struct table *table, const char *format, ...)
{
    SCOPED_TEXT text = {0};
    TEXT_ADD_ARGUMENTS(&text, format);
    table->failed |= text.failed;
    table_name(table, 0, text_string(&text));
}

void table_code(struct table *table, const char *code)
{
    SCOPED_TEXT expanded = {0};
    for (; *code; code++)
        text_add_bytes(&expanded, *code == '\t' ? "        " : code,
                       *code == '\t' ? TAB_STOP - expanded.chars.count % TAB_STOP : 1);
    table->failed |= expanded.failed;
    table_name(table, 0, text_string(&expanded));
}

void table_share(struct table *table, const struct stacks *stacks, int64_t value)
{
    table_cell(table, "%s", value ? format_value((double)value, stacks->type.unit).text : "");
    if (value)
        table_cell(table, "%.1f%%", stacks_percent(stacks, value));
    else
        table_name(table, 0, "");
}

void table_place(struct table *table, const char *file, int64_t line, const char *library)
{
    if (*file && line > 0)
        table_cell(table, "%s:%" PRId64, base_name(file), line);
    else
        table_cell(table, "%s", base_name(*file ? file : library));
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
                       size_t width)
{
    int padding = (int)(width - MIN(width, cell.indent + display_width(cell.text)));
    bool to_right = kind <= COLUMN_DETAIL;
    text_printf(line, "%*s%s%*s", cell.indent + (to_right ? padding : 0), "", cell.text,
                (to_right ? 0 : padding) + GAP, "");
}

sp_error *table_print(struct table *table, const struct terminal *terminal)
{
    finish_row(table);
    if (table->failed)
        return error_memory();
    size_t widths[MAX_COLUMNS] = {0};
    size_t flexible = choose_widths(table, terminal->width, widths);
    SCOPED_VEC(struct table_cell) cells = {0};
    SCOPED_TEXT line = {0};
    TRY(vec_append(&cells, table->cells.items, table->cells.count));
    if (flexible != SIZE_MAX)
        TRY(fit_column(table, cells.items, flexible, widths[flexible]));
    for (size_t row = 0; row < table->styles.count; row++) {
        text_truncate(&line, 0);
        for (size_t i = 0; i < table->column_count; i++)
            if (widths[i])
                add_padded(&line, cells.items[row * table->column_count + i],
                           table->columns[i].kind, widths[i]);
        TRY(text_check(&line));
        size_t size = bytes_within(text_string(&line), terminal->width);
        while (size && line.chars.items[size - 1] == ' ')
            size--;
        set_style(terminal, table->styles.items[row]);
        fwrite(text_string(&line), 1, size, terminal->stream);
        set_style(terminal, STYLE_NONE);
        fputc('\n', terminal->stream);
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
    for (size_t row = 0; row < table->styles.count; row++) {
        for (size_t i = 0; i < table->column_count; i++) {
            fputs(i ? " " : "| ", stream);
            put_escaped(stream, table->cells.items[row * table->column_count + i].text,
                        ESCAPE_MARKDOWN);
            fputs(" |", stream);
        }
        for (size_t i = 0; row == 0 && i < table->column_count; i++)
            fprintf(stream, "%s---%s|", i ? "" : "\n|",
                    table->columns[i].kind <= COLUMN_DETAIL ? ":" : "");
        fputs(row + 1 < table->styles.count ? "\n" : "\n\n", stream);
    }
    return NULL;
}
