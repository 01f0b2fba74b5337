#include "cells.h"

#include "libsample/analysis/select/units.h"

#include <math.h>

static const void *member_of(const struct entry *row, const struct field *field)
{
    return (const char *)row + field->offset;
}

const char *field_text(const struct field *field, const struct entry *row)
{
    if (field->type == FIELD_LIBRARY)
        return row->function ? base_name(row->function->library) : "";
    if (field->type == FIELD_DATA_NAME)
        return row->function ? row_data_name(row->function) : row->name ?: "";
    return *(const char *const *)member_of(row, field) ?: "";
}

int64_t field_integer(const struct field *field, const struct entry *row)
{
    return *(const int64_t *)member_of(row, field);
}

double field_real(const struct field *field, const struct entry *row)
{
    return field->type == FIELD_REAL ? *(const double *)member_of(row, field)
                                     : (double)field_integer(field, row);
}

void add_place(struct text *text, const char *file, int64_t line, const char *library)
{
    text_add(text, base_name(*file ? file : library));
    if (*file && line > 0)
        text_printf(text, ":%" PRId64, line);
}

static bool is_empty(const struct sheet_column *column, const struct entry *row)
{
    if (column->format == AS_PLACE)
        return !*field_text(&column->field, row) && !(row->function && *row->function->library);
    if (column->format == AS_TEXT)
        return !*field_text(&column->field, row);
    double value = field_real(&column->field, row);
    return isnan(value) || (value == 0 && column->format <= AS_ROW_SHARE) ||
           (column->format == AS_ROW_SHARE && !row->self);
}

static void add_number(struct text *text, const struct sheet_table *table, enum cell_format format,
                       double value, const struct entry *row)
{
    switch (format) {
    case AS_COUNT:
        return text_printf(text, "%.0f", value);
    case AS_SHARE:
        return text_printf(text, "%.1f%%", table->whole != 0 ? 100 * value / table->whole : 0);
    case AS_ROW_SHARE:
        return text_printf(text, "%.1f%%", 100 * value / (double)row->self);
    case AS_CHANGE:
        return text_add(text, format_change(value, table->metric.unit).text);
    case AS_POINTS:
        return text_printf(text, "%.1f", value);
    case AS_DURATION:
        return text_add(text, format_value(value, "nanoseconds").text);
    case AS_SECONDS:
        return text_printf(text, "%.3f s", value / NS_PER_S);
    default:
        return text_add(text, format_value(value, table->metric.unit).text);
    }
}

const char *cell_text(const struct sheet_table *table, const struct sheet_column *column,
                      const struct entry *row, struct text *buffer)
{
    if (is_empty(column, row))
        return "";
    if (column->format == AS_TEXT)
        return field_text(&column->field, row);
    text_truncate(buffer, 0);
    if (column->format == AS_PLACE)
        add_place(buffer, row->file ?: "", row->line, row->function ? row->function->library : "");
    else
        add_number(buffer, table, column->format, field_real(&column->field, row), row);
    return text_string(buffer);
}

const char *column_heading(const struct sheet_table *table, const struct sheet_column *column)
{
    size_t empty = 0, count = table_row_count(table);
    while (column->needs_values && empty < count && is_empty(column, table_row_at(table, empty)))
        empty++;
    return column->needs_values && empty == count ? NULL : column->heading ?: table->subject;
}

void grid_start(struct grid *grid, const struct sheet_table *source)
{
    grid->source = source;
    grid->table = (struct table){grid->columns, .column_count = source->columns.count};
    for (size_t i = 0; i < source->columns.count; i++) {
        const struct sheet_column *column = &source->columns.items[i];
        grid->columns[i] = (struct column){column_heading(source, column), column->kind};
    }
}

static void add_code(struct grid *grid, const char *code, const struct entry *row)
{
    SCOPED_TEXT line = {0};
    text_printf(&line, "%*s%s", (int)row->indent, "", code);
    if (row->callee)
        text_printf(&line, "  -> %s", row->callee->name);
    grid->table.failed |= line.failed;
    table_code(&grid->table, text_string(&line), grid->skipped_code);
}

static void add_name(struct grid *grid, const char *name, const struct entry *row)
{
    SCOPED_TEXT marked = {0};
    text_printf(&marked, "%s%s", row->mark ?: "", name);
    grid->table.failed |= marked.failed;
    table_cell(&grid->table, row->indent - MIN(row->indent, grid->outdent), text_string(&marked));
}

void grid_add_rows(struct grid *grid, size_t first, size_t end)
{
    SCOPED_TEXT buffer = {0};
    for (size_t i = first; i < end; i++) {
        const struct entry *row = table_row_at(grid->source, i);
        table_row(&grid->table, row->style);
        vec_each (column, &grid->source->columns) {
            const char *text = cell_text(grid->source, column, row, &buffer);
            if (column->kind == COLUMN_CODE)
                add_code(grid, text, row);
            else if (column->kind == COLUMN_NAME)
                add_name(grid, text, row);
            else
                table_cell(&grid->table, 0, text);
        }
    }
    grid->table.failed |= buffer.failed;
}

void grid_free(struct grid *grid)
{
    table_free(&grid->table);
}
